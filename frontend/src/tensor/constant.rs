//! Tensors whose elements are known at import: weights, shapes, and what follows from them.

use super::shape::{self, for_each_position};
use crate::scalar::{Element, Number};
use prost::bytes::Bytes;
use std::hash::{Hash, Hasher};

/// A strided view of bytes, so that a transposition, a broadcast or a slice copies nothing.
/// Two are equal if they are the same view of the same memory.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Constant {
    pub element: Element,
    pub shape: Vec<i64>,
    /// These and `start` count elements.
    strides: Vec<i64>,
    start: i64,
    storage: Storage,
}

/// Bytes that compare by their address.
#[derive(Clone, Eq)]
struct Storage(Bytes);

impl PartialEq for Storage {
    fn eq(&self, other: &Storage) -> bool {
        self.0.as_ptr_range() == other.0.as_ptr_range()
    }
}

impl Hash for Storage {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.as_ptr().hash(state);
    }
}

impl Constant {
    /// `bytes` holds the elements in row-major order.
    pub fn from_bytes(element: Element, shape: &[i64], bytes: Bytes) -> Constant {
        Constant { element, shape: shape.to_vec(), strides: shape::strides(shape), start: 0, storage: Storage(bytes) }
    }

    pub fn from_numbers(element: Element, shape: &[i64], numbers: impl IntoIterator<Item = Number>) -> Constant {
        let mut bytes = Vec::new();
        numbers.into_iter().for_each(|number| element.encode(number, &mut bytes));
        Constant::from_bytes(element, shape, bytes.into())
    }

    /// Has `compute` give the element at each position.
    pub fn generate(element: Element, shape: &[i64], mut compute: impl FnMut(&[i64]) -> Number) -> Constant {
        let mut bytes = Vec::new();
        for_each_position(shape, |position| element.encode(compute(position), &mut bytes));
        Constant::from_bytes(element, shape, bytes.into())
    }

    fn bytes_at(&self, position: &[i64]) -> &[u8] {
        let (index, size) = (self.start + shape::offset(position, &self.strides), self.element.bytes());
        &self.storage.0[index as usize * size..][..size]
    }

    pub fn at(&self, position: &[i64]) -> Number {
        self.element.decode(self.bytes_at(position))
    }

    /// The elements in row-major order.
    pub fn numbers(&self) -> Vec<Number> {
        let mut numbers = Vec::new();
        for_each_position(&self.shape, |position| numbers.push(self.at(position)));
        numbers
    }

    /// The bytes of the elements in row-major order.
    pub fn dense_bytes(&self) -> Bytes {
        let (size, count) = (self.element.bytes(), self.shape.iter().product::<i64>() as usize);
        if count == 0 {
            return Bytes::new();
        }
        let dense = shape::strides(&self.shape);
        if (0..dense.len()).all(|axis| self.shape[axis] == 1 || self.strides[axis] == dense[axis]) {
            let first = self.start as usize * size;
            return self.storage.0.slice(first..first + count * size);
        }
        let mut bytes = Vec::with_capacity(count * size);
        for_each_position(&self.shape, |position| bytes.extend_from_slice(self.bytes_at(position)));
        bytes.into()
    }

    /// The shape with a size of one on each axis that is broadcast.
    pub fn varying_shape(&self) -> Vec<i64> {
        let size = |(size, stride): (&i64, &i64)| if *stride == 0 { (*size).min(1) } else { *size };
        self.shape.iter().zip(&self.strides).map(size).collect()
    }

    /// The number that all elements are, bit for bit: zeros of both signs are equal, but not the same.
    pub fn uniform(&self) -> Option<Number> {
        if self.shape.contains(&0) {
            return None;
        }
        let shape = self.varying_shape();
        let (first, last) = (vec![0; shape.len()], Vec::from_iter(shape.iter().map(|size| size - 1)));
        let is_same = |position: &[i64]| self.bytes_at(position) == self.bytes_at(&first);
        // This settles it for nearly all weights.
        if !is_same(&last) {
            return None;
        }
        let mut all_same = true;
        for_each_position(&shape, |position| all_same &= is_same(position));
        all_same.then(|| self.at(&first))
    }

    pub fn rearranged(&self, axes: &[Option<usize>]) -> Constant {
        let shape = axes.iter().map(|axis| axis.map_or(1, |axis| self.shape[axis])).collect();
        let strides = axes.iter().map(|axis| axis.map_or(0, |axis| self.strides[axis])).collect();
        Constant { shape, strides, ..self.clone() }
    }

    pub fn broadcast(&self, shape: &[i64]) -> Constant {
        let added = shape.len() - self.shape.len();
        let stride = |axis: usize| match axis.checked_sub(added) {
            Some(own) if self.shape[own] != 1 => self.strides[own],
            _ => 0,
        };
        Constant { shape: shape.to_vec(), strides: (0..shape.len()).map(stride).collect(), ..self.clone() }
    }

    pub fn sliced(&self, axis: usize, start: i64, step: i64, length: i64) -> Constant {
        let mut part = self.clone();
        part.start += start * self.strides[axis];
        part.strides[axis] *= step;
        part.shape[axis] = length;
        part
    }
}
