//! Operations that only move elements: reshapes, slices, concatenations and lookups.

use super::shape::{self, resized};
use super::{Builder, Constant, Tensor, foldable};
use crate::Outcome;
use crate::linalg::{View, long_axes, pick};
use crate::scalar::Formula;

impl Builder {
    pub fn reshape(&mut self, input: &Tensor, shape: &[i64]) -> Outcome<Tensor> {
        if shape::count(shape)? != input.count() {
            return Err(format!("that cannot reshape {:?} to {shape:?}", input.shape()));
        }
        if let Some(number) = input.uniform() {
            return Ok(Tensor::filled(input.element(), shape, number));
        }
        let long = long_axes(shape);
        let (squeezed, sizes) = (input.transposed(&long_axes(input.shape())), pick(shape, &long));
        let regrouped = match squeezed {
            _ if squeezed.shape() == sizes => squeezed,
            Tensor::Constant(own) => Tensor::Constant(Constant::from_bytes(own.element, &sizes, own.dense_bytes())),
            Tensor::Computed(view) => Tensor::Computed(self.regroup(view, &sizes)),
        };
        let axes: Vec<_> = (0..shape.len()).map(|axis| long.iter().position(|other| *other == axis)).collect();
        Ok(regrouped.rearranged(&axes))
    }

    /// Reshapes each shortest run of axes by itself, so that the others keep their layout. No size is one.
    fn regroup(&mut self, mut view: View, sizes: &[i64]) -> View {
        let count = |sizes: &[i64]| sizes.iter().product::<i64>();
        let mut start = 0;
        while start < sizes.len() {
            let (mut old_end, mut new_end) = (start + 1, start + 1);
            loop {
                match count(&view.shape[start..old_end]).cmp(&count(&sizes[start..new_end])) {
                    std::cmp::Ordering::Less => old_end += 1,
                    std::cmp::Ordering::Greater => new_end += 1,
                    std::cmp::Ordering::Equal => break,
                }
            }
            if view.shape[start..old_end] != sizes[start..new_end] {
                let shape = [&sizes[..new_end], &view.shape[old_end..]].concat();
                view = self.writer.regroup(&view, start..old_end, &shape);
            }
            start = new_end;
        }
        view
    }

    /// Takes `length` elements along `axis`, from `start` on and `step` apart. They must all exist.
    pub fn slice(&mut self, input: &Tensor, axis: usize, [start, step, length]: [i64; 3]) -> Outcome<Tensor> {
        let (shape, step) = (resized(input.shape(), axis, length), if length == 1 { 1 } else { step });
        if shape.contains(&0) {
            return Ok(Tensor::filled(input.element(), &shape, 0));
        }
        match input {
            _ if step == 1 && shape == input.shape() => Ok(input.clone()),
            Tensor::Constant(constant) => Ok(Tensor::Constant(constant.sliced(axis, start, step, length))),
            Tensor::Computed(view) if step > 0 => {
                Ok(Tensor::Computed(self.writer.slice(view, &shape, axis, [start, step])))
            }
            Tensor::Computed(_) => {
                let mut indices: Vec<_> = (0..shape.len()).map(Formula::position).collect();
                indices[axis] = &indices[axis] * step + start;
                self.look_up(input, &shape, &[], &indices)
            }
        }
    }

    /// There is at least one part.
    pub fn concat(&mut self, parts: &[&Tensor], axis: usize) -> Outcome<Tensor> {
        let (first, element) = (parts[0], parts[0].element());
        let mut filled = Vec::new();
        for part in parts {
            (Formula::operand(0, element) + Formula::operand(1, part.element())).check()?;
            if part.rank() != first.rank() || resized(part.shape(), axis, 1) != resized(first.shape(), axis, 1) {
                return Err(format!("that joins the shapes {:?} and {:?}", first.shape(), part.shape()));
            }
            if part.count() > 0 {
                filled.push((*part).clone());
            }
        }
        let shape = resized(first.shape(), axis, parts.iter().map(|part| part.shape()[axis]).sum());
        shape::count(&shape)?;
        match &filled[..] {
            [] => return Ok(Tensor::filled(element, &shape, 0)),
            [only] => return Ok(only.clone()),
            _ => {}
        }
        let Some(constants) = foldable(&filled, &shape) else {
            let views = self.views(&filled)?;
            return Ok(Tensor::Computed(self.writer.concat(&views, &shape, axis)));
        };
        let rows = shape[..axis].iter().product::<i64>() as usize;
        let (sources, mut bytes) = (Vec::from_iter(constants.iter().map(|part| part.dense_bytes())), Vec::new());
        for row in 0..rows {
            for source in &sources {
                let length = source.len() / rows;
                bytes.extend_from_slice(&source[row * length..][..length]);
            }
        }
        Ok(Tensor::Constant(Constant::from_bytes(element, &shape, bytes.into())))
    }

    /// Reads each element of a result from `table`, at `indices`, which must be in range.
    /// Their operands are `inputs`, which are broadcast to the result's shape.
    pub fn look_up(
        &mut self,
        table: &Tensor,
        shape: &[i64],
        inputs: &[Tensor],
        indices: &[Formula],
    ) -> Outcome<Tensor> {
        if shape::count(shape)? == 0 {
            return Ok(Tensor::filled(table.element(), shape, 0));
        }
        if table.count() == 0 {
            return Err("that reads from a tensor without any elements".to_owned());
        }
        let Some(constants) = foldable(inputs.iter().chain([table]), shape) else {
            let spread: Vec<_> = self.views(inputs)?.iter().map(|input| input.broadcast(shape)).collect();
            let table = self.view(table)?;
            return Ok(Tensor::Computed(self.writer.look_up(&table, shape, &spread, indices)));
        };
        let table = constants[inputs.len()];
        let spread: Vec<_> = constants[..inputs.len()].iter().map(|input| input.broadcast(shape)).collect();
        Ok(Tensor::Constant(Constant::generate(table.element, shape, |position| {
            let operands: Vec<_> = spread.iter().map(|input| input.at(position)).collect();
            let found: Vec<_> =
                indices.iter().map(|index| index.evaluate(&operands, position).integer() as i64).collect();
            table.at(&found)
        })))
    }
}
