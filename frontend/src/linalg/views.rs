//! A model's tensors as views of MLIR's. Only an op that needs a certain layout makes a copy.

use super::body::{Body, Leaves};
use super::writer::{Indices, Loops, Writer, dim, tensor_type};
use crate::scalar::{Element, Formula};

/// A tensor of the model.
#[derive(Clone)]
pub struct View {
    /// The value that holds its elements.
    pub name: String,
    /// The sizes of that value, unless it is a scalar.
    pub sizes: Option<Vec<i64>>,
    pub element: Element,
    /// Its shape in the model.
    pub shape: Vec<i64>,
    /// For each axis in the model, that of the value. Along any other, all elements are the same.
    pub axes: Vec<Option<usize>>,
}

impl View {
    /// The view of a value that has these of the model's axes.
    pub fn new(name: String, element: Element, shape: &[i64], order: &[usize]) -> View {
        let axes = (0..shape.len()).map(|axis| order.iter().position(|other| *other == axis)).collect();
        View { name, sizes: Some(pick(shape, order)), element, shape: shape.to_vec(), axes }
    }

    /// The model's axes in the order in which they are stored, with any that are broadcast.
    pub fn order(&self) -> Vec<usize> {
        let mut order: Vec<_> =
            (0..self.shape.len()).filter(|axis| self.axes[*axis].is_some() || self.shape[*axis] > 1).collect();
        if order.iter().all(|axis| self.axes[*axis].is_some()) {
            order.sort_by_key(|axis| self.axes[*axis]);
        }
        order
    }

    /// The indices of the value, from those of the model's axes.
    pub fn stored(&self, indices: &[String]) -> Indices {
        let index = |own: usize| {
            self.axes.iter().position(|axis| *axis == Some(own)).map_or("0", |axis| &indices[axis]).to_owned()
        };
        (0..self.sizes.as_ref().map_or(0, Vec::len)).map(index).collect()
    }

    /// The same elements, with its axes of size one spread to `shape`. That may have further axes at the front.
    pub fn broadcast(&self, shape: &[i64]) -> View {
        let added = shape.len() - self.shape.len();
        let kept = |axis: usize| {
            let own = axis.checked_sub(added)?;
            if self.shape[own] == shape[axis] { self.axes[own] } else { None }
        };
        View { shape: shape.to_vec(), axes: (0..shape.len()).map(kept).collect(), ..self.clone() }
    }

    /// The same elements, with these of its axes. `None` is a new one of size one.
    pub fn rearranged(&self, axes: &[Option<usize>]) -> View {
        let shape = axes.iter().map(|axis| axis.map_or(1, |axis| self.shape[axis])).collect();
        View { shape, axes: axes.iter().map(|axis| self.axes[(*axis)?]).collect(), ..self.clone() }
    }
}

pub fn pick(shape: &[i64], axes: &[usize]) -> Vec<i64> {
    axes.iter().map(|axis| shape[*axis]).collect()
}

/// The axes whose size is not one.
pub fn long_axes(shape: &[i64]) -> Vec<usize> {
    (0..shape.len()).filter(|axis| shape[*axis] != 1).collect()
}

/// The index on each of `rank` axes, under loops that run over those in `order`.
pub fn along(order: &[usize], rank: usize) -> Indices {
    (0..rank).map(|axis| order.iter().position(|other| *other == axis).map_or("0".to_owned(), dim)).collect()
}

impl Writer {
    /// Computes each element of a result from those of `inputs`, which have its shape. It is stored like the largest.
    pub fn map(&mut self, inputs: &[View], shape: &[i64], formula: &Formula) -> View {
        let count = |view: &&View| view.sizes.as_ref().map(|sizes| sizes.iter().product::<i64>());
        let order = inputs.iter().rev().max_by_key(count).map_or_else(|| (0..shape.len()).collect(), View::order);
        self.map_in_order(inputs, (shape, &order), formula.element, |body, operands| {
            body.formula(formula, &Leaves { operands, order: &order })
        })
    }

    pub(super) fn map_in_order(
        &mut self,
        inputs: &[View],
        (shape, order): (&[i64], &[usize]),
        element: Element,
        compute: impl FnOnce(&mut Body, &[String]) -> String,
    ) -> View {
        let inputs: Vec<_> = inputs.iter().map(|input| (input, along(order, shape.len()))).collect();
        let loops = Loops { extents: pick(shape, order), parallel: order.len() };
        View::new(self.generic(&loops, &inputs, (element, None), compute), element, shape, order)
    }

    /// The same tensor in a value that has just these axes, in this order. They must include all that are longer than one.
    pub fn dense(&mut self, view: &View, order: &[usize]) -> View {
        let long: Option<Vec<_>> =
            order.iter().filter(|axis| view.shape[**axis] > 1).map(|axis| view.axes[*axis]).collect();
        let is_in_order = long.is_some_and(|long| long.is_sorted());
        let (Some(sizes), true) = (&view.sizes, is_in_order) else {
            return self.map_in_order(std::slice::from_ref(view), (&view.shape, order), view.element, |_, elements| {
                elements[0].clone()
            });
        };
        View::new(
            self.reshape(&view.name, view.element, sizes, &pick(&view.shape, order)),
            view.element,
            &view.shape,
            order,
        )
    }

    /// The same elements with other sizes: first joins axes, and then splits them.
    pub(super) fn reshape(&mut self, name: &str, element: Element, from: &[i64], to: &[i64]) -> String {
        if from == to {
            return name.to_owned();
        }
        let products =
            |sizes: &[i64]| Vec::from_iter((1..=sizes.len()).map(|count| sizes[..count].iter().product::<i64>()));
        let mut ends = products(from);
        ends.retain(|end| *end > 1 && products(to).contains(end));
        ends.dedup();
        let coarse: Vec<_> =
            ends.iter().enumerate().map(|(at, end)| end / at.checked_sub(1).map_or(1, |before| ends[before])).collect();
        let groups = |sizes: &[i64]| {
            let (products, mut groups) = (products(sizes), vec![Vec::new(); ends.len()]);
            if !ends.is_empty() {
                for (axis, product) in products.iter().enumerate() {
                    groups[ends.partition_point(|end| end < product)].push(axis);
                }
            }
            groups
        };
        let ([old, middle, new], mut name) =
            ([from, &coarse, to].map(|sizes| tensor_type(sizes, element)), name.to_owned());
        if from != coarse {
            name = self.op(&format!("tensor.collapse_shape {name} {:?} : {old} into {middle}", groups(from)));
        }
        if to != coarse {
            name = self
                .op(&format!("tensor.expand_shape {name} {:?} output_shape {to:?} : {middle} into {new}", groups(to)));
        }
        name
    }

    /// Gives the axes `old` of a tensor the sizes that `shape` has in their place.
    pub fn regroup(&mut self, view: &View, old: std::ops::Range<usize>, shape: &[i64]) -> View {
        let new = old.start..old.end + shape.len() - view.shape.len();
        let mut order = view.order();
        let at = order.iter().position(|axis| old.contains(axis)).unwrap_or(0);
        order.retain(|axis| !old.contains(axis));
        let long =
            |axes: &std::ops::Range<usize>, shape: &[i64]| Vec::from_iter(axes.clone().filter(|axis| shape[*axis] > 1));
        let source = self.dense(view, &[&order[..at], &long(&old, &view.shape), &order[at..]].concat());
        order.iter_mut().filter(|axis| **axis >= old.end).for_each(|axis| *axis = *axis + new.end - old.end);
        let order = [&order[..at], &long(&new, shape), &order[at..]].concat();
        let name = self.reshape(&source.name, view.element, &source.sizes.unwrap_or_default(), &pick(shape, &order));
        View::new(name, view.element, shape, &order)
    }
}
