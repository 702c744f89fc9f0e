//! Ops that combine many elements into one: reductions, products and softmax.

use super::views::{View, along, long_axes, pick};
use super::writer::{Indices, Loops, Writer, dim, tensor_type};
use crate::scalar::{Binary, Number};

impl Writer {
    /// Combines the elements along `axes`, which keep a size of one.
    pub fn reduce(&mut self, input: &View, axes: &[usize], op: Binary, neutral: Number) -> View {
        let (input, element) = (self.without_broadcasts(input), input.element);
        let (terms, kept): (Vec<_>, Vec<_>) = input.order().into_iter().partition(|axis| axes.contains(axis));
        let order = [&kept[..], &terms].concat();
        let loops = Loops { extents: pick(&input.shape, &order), parallel: kept.len() };
        let operands = [(&input, along(&order, input.shape.len()))];
        let name = self
            .generic(&loops, &operands, (element, Some(neutral)), |body, x| body.binary(op, [&x[1], &x[0]], element));
        let mut shape = input.shape.clone();
        axes.iter().for_each(|axis| shape[*axis] = 1);
        View::new(name, element, &shape, &kept)
    }

    /// A sum of products. Each factor names the loop that each of its axes follows, out of those with these `extents`.
    /// The first `rank` loops are the result's axes.
    pub fn product(&mut self, factors: &[(View, &[usize])], extents: &[i64], rank: usize) -> View {
        let (element, long_loops) = (factors[0].0.element, long_axes(extents));
        let mut trimmed = Vec::new();
        for (factor, loops) in factors {
            let mut order = factor.order();
            order.retain(|axis| factor.shape[*axis] > 1);
            let index = |own: &usize| long_loops.iter().position(|long| long == own).map_or("0".to_owned(), dim);
            trimmed.push((self.dense(factor, &order), loops.iter().map(index).collect::<Indices>()));
        }
        let operands: Vec<_> = trimmed.iter().map(|(factor, indices)| (factor, indices.clone())).collect();
        let order = long_axes(&extents[..rank]);
        let loops = Loops { extents: pick(extents, &long_loops), parallel: order.len() };
        let name = self.generic(&loops, &operands, (element, Some(0.into())), |body, x| {
            let (sum, others) = (&x[factors.len()], &x[1..factors.len()]);
            let term =
                others.iter().fold(x[0].clone(), |term, other| body.binary(Binary::Mul, [&term, other], element));
            body.binary(Binary::Add, [sum, &term], element)
        });
        View::new(name, element, &extents[..rank], &order)
    }

    /// `axis` is longer than one.
    pub fn softmax(&mut self, input: &View, axis: usize) -> View {
        let order = input.order();
        let own = order.iter().position(|other| *other == axis).expect("every long axis is in the order");
        let (source, sizes) = (self.dense(input, &order), pick(&input.shape, &order));
        let (ty, empty) = (tensor_type(&sizes, input.element), self.blank(&sizes, input.element, None));
        let text = format!("linalg.softmax dimension({own}) ins({} : {ty}) outs({empty} : {ty}) -> {ty}", source.name);
        View { name: self.op(&text), ..source }
    }

    /// The length of a reduction's loop must show in an operand.
    fn without_broadcasts(&mut self, input: &View) -> View {
        let order = input.order();
        if order.iter().all(|axis| input.axes[*axis].is_some()) { input.clone() } else { self.dense(input, &order) }
    }
}
