//! Arithmetic on tensors: formulas for each element, reductions and products.

use super::shape::{self, for_each_position};
use super::{Builder, Constant, Tensor, foldable};
use crate::Outcome;
use crate::linalg::pick;
use crate::scalar::{Binary, Element, Formula, Number};

impl Builder {
    /// Computes each element of a result from those of `operands`, which are broadcast to one shape.
    pub fn apply<const N: usize>(
        &mut self,
        operands: [&Tensor; N],
        formula: impl FnOnce([Formula; N]) -> Formula,
    ) -> Outcome<Tensor> {
        let formula = formula(std::array::from_fn(|number| Formula::operand(number, operands[number].element())));
        formula.check()?;
        let shape = operands.iter().try_fold(Vec::new(), |shape, operand| shape::common(&shape, operand.shape()))?;
        if shape.contains(&0) {
            return Ok(Tensor::filled(formula.element, &shape, 0));
        }
        let spread = operands.iter().map(|operand| operand.broadcast(&shape)).collect::<Outcome<Vec<_>>>()?;
        if let Some(constants) = foldable(&spread, &shape) {
            return Ok(Tensor::Constant(fold(&constants, &shape, &formula)?));
        }
        // A weight is written as it is, and only then broadcast.
        let views = operands.iter().map(|operand| Ok(self.view(operand)?.broadcast(&shape)));
        let views = views.collect::<Outcome<Vec<_>>>()?;
        Ok(Tensor::Computed(self.writer.map(&views, &shape, &formula)))
    }

    pub fn binary(&mut self, op: Binary, left: &Tensor, right: &Tensor) -> Outcome<Tensor> {
        self.apply([left, right], |[left, right]| left.binary(op, right))
    }

    /// Changes the type of the elements. A cast to [`Element::Half`] does not round to 16 bits.
    pub fn cast(&mut self, input: &Tensor, to: Element) -> Outcome<Tensor> {
        match input {
            _ if input.element() == to => Ok(input.clone()),
            Tensor::Computed(view) if view.element.to_string() == to.to_string() => {
                let mut view = view.clone();
                view.element = to;
                Ok(Tensor::Computed(view))
            }
            _ => self.apply([input], |[x]| x.cast(to)),
        }
    }

    /// Combines the elements along `axes`, which keep a size of one, by `Add`, `Mul`, `Min` or `Max`.
    pub fn reduce(&mut self, op: Binary, input: &Tensor, axes: &[usize]) -> Outcome<Tensor> {
        let (element, mut kept) = (input.element(), input.shape().to_vec());
        axes.iter().for_each(|axis| kept[*axis] = 1);
        if kept == input.shape() {
            return Ok(input.clone());
        }
        let [least, greatest] = element.limits();
        let neutral = match op {
            Binary::Max => least,
            Binary::Min => greatest,
            Binary::Mul => element.fit(1.into()),
            _ => element.fit(0.into()),
        };
        let Some(constants) = foldable([input], input.shape()) else {
            let view = self.view(input)?;
            return Ok(Tensor::Computed(self.writer.reduce(&view, axes, op, neutral)));
        };
        let (mut totals, mut strides) = (vec![neutral; shape::count(&kept)? as usize], shape::strides(&kept));
        axes.iter().for_each(|axis| strides[*axis] = 0);
        for_each_position(input.shape(), |position| {
            let total = &mut totals[shape::offset(position, &strides) as usize];
            *total = op.evaluate(*total, constants[0].at(position), element);
        });
        Ok(Tensor::Constant(Constant::from_numbers(element, &kept, totals)))
    }

    /// Makes a call of the function fail unless all `values`, which are unsigned, are below `limit`.
    pub fn assert_below(&mut self, values: &Tensor, limit: Number, message: &str) -> Outcome<()> {
        let largest = self.reduce(Binary::Max, values, &Vec::from_iter(0..values.rank()))?;
        let largest = self.view(&largest)?;
        self.writer.assert_below(&largest, limit, message);
        Ok(())
    }

    /// A sum of products, as in Einstein's notation. Each factor has a label for each axis, and so has the result.
    /// The other labels are summed over. An axis of size one is broadcast.
    pub fn product(&mut self, factors: &[(&Tensor, Vec<usize>)], result: &[usize]) -> Outcome<Tensor> {
        let element = factors[0].0.element();
        // There is a loop for each label, first for those of the result.
        let (mut labels, mut extents, mut loops) = (result.to_vec(), vec![1; result.len()], Vec::new());
        for (factor, own_labels) in factors {
            (Formula::operand(0, element) * Formula::operand(1, factor.element())).check()?;
            let mut own_loops = Vec::new();
            for (label, size) in own_labels.iter().zip(factor.shape()) {
                let at = labels.iter().position(|other| other == label).unwrap_or(labels.len());
                if at == labels.len() {
                    labels.push(*label);
                    extents.push(1);
                }
                if extents[at] == 1 {
                    extents[at] = *size;
                } else if *size != 1 && *size != extents[at] {
                    return Err(format!("that pairs an axis of size {} with one of size {size}", extents[at]));
                }
                own_loops.push(at);
            }
            loops.push(own_loops);
        }
        let shape = &extents[..result.len()];
        shape::count(shape)?;
        if extents.contains(&0) {
            return Ok(Tensor::filled(element, shape, 0));
        }
        if let Some(constants) = foldable(factors.iter().map(|(factor, _)| *factor), &extents) {
            return Ok(Tensor::Constant(fold_product(&constants, &loops, &extents, result.len())));
        }
        let views = factors.iter().zip(&loops).map(|((factor, _), loops)| Ok((self.view(factor)?, &loops[..])));
        let views = views.collect::<Outcome<Vec<_>>>()?;
        Ok(Tensor::Computed(self.writer.product(&views, &extents, result.len())))
    }
}

/// Computes a formula on constants of one shape. Where they are all broadcast, so is the result.
fn fold(operands: &[&Constant], shape: &[i64], formula: &Formula) -> Outcome<Constant> {
    let mut varying = if formula.uses_position() { shape.to_vec() } else { Vec::new() };
    for operand in operands {
        varying = shape::common(&varying, &operand.varying_shape())?;
    }
    let mut numbers = Vec::new();
    let result = Constant::generate(formula.element, &varying, |position| {
        numbers.clear();
        numbers.extend(operands.iter().map(|operand| operand.at(position)));
        formula.evaluate(&numbers, position)
    });
    Ok(result.broadcast(shape))
}

/// Each factor's axes follow its `loops`, out of those with these `extents`. The first `rank` are the result's.
fn fold_product(factors: &[&Constant], loops: &[Vec<usize>], extents: &[i64], rank: usize) -> Constant {
    let element = factors[0].element;
    let spread: Vec<_> = factors.iter().zip(loops).map(|(factor, own)| factor.broadcast(&pick(extents, own))).collect();
    Constant::generate(element, &extents[..rank], |position| {
        let mut sum = Number::Integer(0);
        for_each_position(&extents[rank..], |inner| {
            let counters = [position, inner].concat();
            let numbers = spread.iter().zip(loops).map(|(factor, own)| factor.at(&pick(&counters, own)));
            let term = numbers.fold(1.into(), |term, number| Binary::Mul.evaluate(term, number, element));
            sum = Binary::Add.evaluate(sum, term, element);
        });
        sum
    })
}
