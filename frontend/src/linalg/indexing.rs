//! Ops that only move elements: slices, pads, concatenations and lookups.

use super::body::{Leaves, constant};
use super::views::{View, long_axes, pick};
use super::writer::{Writer, tensor_type};
use crate::scalar::{Element, Formula, Number};

impl Writer {
    /// Takes `shape[axis]` elements along `axis`, from `start` on and a positive `step` apart.
    pub fn slice(&mut self, input: &View, shape: &[i64], axis: usize, [start, step]: [i64; 2]) -> View {
        let Some((own, sizes)) = input.axes[axis].zip(input.sizes.as_ref()) else {
            return View { shape: shape.to_vec(), ..input.clone() };
        };
        let [mut starts, mut part, mut steps] = [vec![0; sizes.len()], sizes.clone(), vec![1; sizes.len()]];
        (starts[own], part[own], steps[own]) = (start, shape[axis], step);
        let [whole, ty] = [sizes, &part].map(|sizes| tensor_type(sizes, input.element));
        let name =
            self.op(&format!("tensor.extract_slice {}{starts:?} {part:?} {steps:?} : {whole} to {ty}", input.name));
        View { name, sizes: Some(part), shape: shape.to_vec(), ..input.clone() }
    }

    /// Adds borders of `value`: for each axis, one before and one after.
    pub fn pad(&mut self, input: &View, borders: &[[i64; 2]], value: Number) -> View {
        if borders.iter().all(|border| *border == [0, 0]) {
            return input.clone();
        }
        let shape: Vec<_> = input.shape.iter().zip(borders).map(|(size, [low, high])| low + size + high).collect();
        let order = View { shape: shape.clone(), ..input.clone() }.order();
        let (source, value, element) = (self.dense(input, &order), self.scalar(value, input.element), input.element);
        let [low, high] = [0, 1].map(|side| Vec::from_iter(order.iter().map(|axis| borders[*axis][side])));
        let [old, new] = [&input.shape, &shape].map(|shape| tensor_type(&pick(shape, &order), element));
        let arguments = Vec::from_iter((0..order.len()).map(|axis| format!("%{axis}: index"))).join(", ");
        let text = format!(
            "tensor.pad {} low{low:?} high{high:?} {{\n  ^bb0({arguments}):\n    tensor.yield {value} : {element}\n  }} : {old} to {new}",
            source.name
        );
        View::new(self.op(&text), element, &shape, &order)
    }

    pub fn concat(&mut self, parts: &[View], shape: &[i64], axis: usize) -> View {
        let (order, element) = (View { shape: shape.to_vec(), ..parts[0].clone() }.order(), parts[0].element);
        let Some(own) = order.iter().position(|other| *other == axis) else { return parts[0].clone() };
        let (names, types): (Vec<_>, Vec<_>) = parts
            .iter()
            .map(|part| (self.dense(part, &order).name, tensor_type(&pick(&part.shape, &order), element)))
            .unzip();
        let ty = tensor_type(&pick(shape, &order), element);
        let text = format!("tensor.concat dim({own}) {} : ({}) -> {ty}", names.join(", "), types.join(", "));
        View::new(self.op(&text), element, shape, &order)
    }

    /// Reads each element of a result from `table`, at `indices`. Their operands are `inputs`, of the result's shape.
    pub fn look_up(&mut self, table: &View, shape: &[i64], inputs: &[View], indices: &[Formula]) -> View {
        let order = long_axes(shape);
        self.map_in_order(inputs, (shape, &order), table.element, |body, operands| {
            let Some(sizes) = &table.sizes else { return table.name.clone() };
            let leaves = Leaves { operands, order: &order };
            let index = |own: usize| match table.axes.iter().position(|axis| *axis == Some(own)) {
                Some(axis) => body.formula(&indices[axis], &leaves),
                None => body.op(constant(0.into(), Element::Index)),
            };
            let stored: Vec<_> = (0..sizes.len()).map(index).collect();
            let ty = tensor_type(sizes, table.element);
            body.op(format!("tensor.extract {}[{}] : {ty}", table.name, stored.join(", ")))
        })
    }
}
