//! Operations on a model's tensors. Each checks its operands, and then either computes its result, if they are all
//! constants, or has `linalg` write it.
//!
//! `constant` holds what is known at import, `compute` has the arithmetic, and `movement` the rest.

mod compute;
mod constant;
mod movement;
pub mod shape;

pub use constant::Constant;

use crate::Outcome;
use crate::linalg::{View, Writer, long_axes, pick};
use crate::scalar::{Element, FLAG, Formula, Number};
use std::collections::HashMap;

/// A result that takes more steps than this is left to the payload, even if its operands are constants.
const MOST_FOLDED: i64 = 1 << 27;

/// A tensor without elements is always a constant, since the payload cannot hold it.
#[derive(Clone)]
pub enum Tensor {
    Constant(Constant),
    Computed(View),
}

impl Tensor {
    /// A constant that holds one number everywhere.
    pub fn filled(element: Element, shape: &[i64], number: impl Into<Number>) -> Tensor {
        Tensor::Constant(Constant::from_numbers(element, &[], [number.into()]).broadcast(shape))
    }

    pub fn shape(&self) -> &[i64] {
        match self {
            Tensor::Constant(constant) => &constant.shape,
            Tensor::Computed(view) => &view.shape,
        }
    }

    pub fn element(&self) -> Element {
        match self {
            Tensor::Constant(constant) => constant.element,
            Tensor::Computed(view) => view.element,
        }
    }

    pub fn rank(&self) -> usize {
        self.shape().len()
    }

    pub fn count(&self) -> i64 {
        self.shape().iter().product()
    }

    pub fn constant(&self) -> Option<&Constant> {
        match self {
            Tensor::Constant(constant) => Some(constant),
            Tensor::Computed(_) => None,
        }
    }

    /// The number that a constant holds everywhere.
    pub fn uniform(&self) -> Option<Number> {
        self.constant()?.uniform()
    }

    /// The same elements, with these of its axes, which include all long ones. `None` is a new one of size one.
    pub fn rearranged(&self, axes: &[Option<usize>]) -> Tensor {
        match self {
            Tensor::Constant(constant) => Tensor::Constant(constant.rearranged(axes)),
            Tensor::Computed(view) => Tensor::Computed(view.rearranged(axes)),
        }
    }

    pub fn transposed(&self, order: &[usize]) -> Tensor {
        self.rearranged(&Vec::from_iter(order.iter().copied().map(Some)))
    }

    /// The same elements with `rank` axes, of which its own begin at `first`.
    pub fn placed(&self, first: usize, rank: usize) -> Tensor {
        let own = |axis: usize| axis.checked_sub(first).filter(|own| *own < self.rank());
        self.rearranged(&Vec::from_iter((0..rank).map(own)))
    }

    /// Drops these axes, which have a size of one.
    pub fn without_axes(&self, axes: &[usize]) -> Tensor {
        self.rearranged(&Vec::from_iter((0..self.rank()).filter(|axis| !axes.contains(axis)).map(Some)))
    }

    /// Spreads axes of size one to `shape`, which may have further axes at the front.
    pub fn broadcast(&self, shape: &[i64]) -> Outcome<Tensor> {
        if shape::common(self.shape(), shape)? != shape {
            return Err(format!("that cannot broadcast {:?} to {shape:?}", self.shape()));
        }
        Ok(match self {
            Tensor::Constant(constant) => Tensor::Constant(constant.broadcast(shape)),
            Tensor::Computed(view) if shape.contains(&0) => Tensor::filled(view.element, shape, 0),
            Tensor::Computed(view) => Tensor::Computed(view.broadcast(shape)),
        })
    }
}

/// The function that is being built.
#[derive(Default)]
pub struct Builder {
    pub writer: Writer,
    /// The constants that have been written, with the order of their axes.
    weights: HashMap<(Constant, Vec<usize>), View>,
}

impl Builder {
    /// A tensor as a value of the payload.
    pub fn view(&mut self, tensor: &Tensor) -> Outcome<View> {
        self.view_in_order(tensor, &long_axes(tensor.shape()))
    }

    /// The same. If it is a constant, it is stored with these axes, in this order.
    pub fn view_in_order(&mut self, tensor: &Tensor, order: &[usize]) -> Outcome<View> {
        let constant = match tensor {
            Tensor::Computed(view) => return Ok(view.clone()),
            Tensor::Constant(_) if tensor.count() == 0 => return Err("without any elements".to_owned()),
            Tensor::Constant(constant) => constant,
        };
        let key = (constant.clone(), order.to_vec());
        if !self.weights.contains_key(&key) {
            let view = self.write_constant(constant, order);
            self.weights.insert(key.clone(), view);
        }
        Ok(self.weights[&key].clone())
    }

    fn write_constant(&mut self, constant: &Constant, order: &[usize]) -> View {
        let (element, shape) = (constant.element, &constant.shape);
        if let Some(number) = constant.uniform() {
            return View { sizes: None, ..View::new(self.writer.scalar(number, element), element, shape, &[]) };
        }
        // MLIR does not agree with itself on how a resource holds `i1`, so flags are stored as bytes.
        let stored = if element == FLAG { Element::Unsigned(8) } else { element };
        let bytes = constant.rearranged(&Vec::from_iter(order.iter().copied().map(Some))).dense_bytes();
        let view = View::new(self.writer.weight(&bytes, &pick(shape, order), stored), stored, shape, order);
        if element == FLAG { self.writer.map(&[view], shape, &Formula::operand(0, stored).cast(FLAG)) } else { view }
    }

    fn views(&mut self, tensors: &[Tensor]) -> Outcome<Vec<View>> {
        tensors.iter().map(|tensor| self.view(tensor)).collect()
    }
}

/// The tensors as constants, if all are, and a loop nest with these `extents` is short enough to run now.
fn foldable<'a>(tensors: impl IntoIterator<Item = &'a Tensor>, extents: &[i64]) -> Option<Vec<&'a Constant>> {
    if extents.iter().fold(1_i64, |steps, extent| steps.saturating_mul(*extent)) > MOST_FOLDED {
        return None;
    }
    tensors.into_iter().map(Tensor::constant).collect()
}
