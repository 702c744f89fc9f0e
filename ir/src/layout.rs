//! Memref arguments whose elements do not lie side by side.

use crate::element::{ArrayType, Element};
use crate::mlir::Type;
use serde::{Deserialize, Serialize};
use std::fmt;

/// Where the elements of a strided memref lie in the flat array that a kernel takes for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// The memref's sizes.
    pub shape: Vec<i64>,
    /// How many elements one step along each axis moves.
    pub strides: Vec<i64>,
    /// The position of its first element.
    pub offset: i64,
}

impl Layout {
    /// The tightest layout that the memref type `ty` allows for this shape. `None` if it has no strides, or is too large.
    pub fn of(ty: Type, shape: &[i64]) -> Option<Layout> {
        let (stated, offset) = ty.strides()?;
        let (mut strides, mut inner, mut before) = (vec![0; shape.len()], 1_i64, 0_i64);
        for axis in (0..shape.len()).rev() {
            strides[axis] = stated[axis].unwrap_or(inner);
            inner = inner.max(strides[axis].checked_abs()?.checked_mul(shape[axis])?);
            before = before.checked_add((shape[axis] - 1).max(0) * -strides[axis].min(0))?;
        }
        inner.checked_mul(shape.len() as i64 + 1)?.checked_add(offset.unwrap_or(before))?;
        Some(Layout { shape: shape.to_vec(), strides, offset: offset.unwrap_or(before) })
    }

    /// Whether it is row-major, with no gaps.
    pub fn is_dense(&self) -> bool {
        let dense = |axis: usize| self.shape[axis + 1..].iter().product::<i64>();
        self.shape.contains(&0)
            || self.offset == 0 && (0..self.shape.len()).all(|axis| self.strides[axis] == dense(axis))
    }

    /// The positions of the first and the last element in memory.
    pub fn ends(&self) -> [i64; 2] {
        let moves = || self.shape.iter().zip(&self.strides).map(|(size, stride)| (size - 1) * stride);
        [i64::min, i64::max].map(|side| self.offset + moves().map(|reach| side(reach, 0)).sum::<i64>())
    }

    /// Whether two elements may share a place.
    pub fn may_overlap(&self) -> bool {
        let axes = self.strides.iter().map(|stride| stride.abs()).zip(self.shape.iter().copied());
        let mut axes: Vec<_> = axes.filter(|(_, size)| *size > 1).collect();
        axes.sort_unstable();
        axes.into_iter()
            .try_fold(1, |span, (stride, size)| (stride >= span).then_some(span + stride * (size - 1)))
            .is_none()
    }

    /// The memref type, with every number stated.
    pub fn memref_type(&self, element: Element) -> Type {
        let dense = ArrayType { shape: self.shape.clone(), element };
        Type::parse(&format!("memref<{dense}, strided<{:?}, offset: {}>>", self.strides, self.offset))
    }

    /// The position of each element, in row-major order.
    pub fn positions(&self) -> impl Iterator<Item = usize> {
        (0..self.shape.iter().product()).map(|index: i64| {
            let step = |(rest, position), (size, stride): (&i64, &i64)| (rest / size, position + rest % size * stride);
            self.shape.iter().zip(&self.strides).rev().fold((index, self.offset), step).1 as usize
        })
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "sizes {:?}, strides {:?} and offset {}", self.shape, self.strides, self.offset)
    }
}
