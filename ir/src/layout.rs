//! Memref arguments whose elements do not lie side by side.

use crate::element::Element;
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
        let (stated_strides, stated_offset) = ty.strides()?;
        let mut strides = vec![0; shape.len()];
        // A dynamic stride steps just over the axes inside it.
        let mut inner_span = 1_i64;
        // A dynamic offset leaves just enough room for the axes that run backwards.
        let mut backward_reach = 0_i64;
        for axis in (0..shape.len()).rev() {
            let stride = stated_strides[axis].unwrap_or(inner_span);
            strides[axis] = stride;
            inner_span = inner_span.max(stride.checked_abs()?.checked_mul(shape[axis])?);
            backward_reach = backward_reach.checked_add((shape[axis] - 1).max(0) * -stride.min(0))?;
        }
        let offset = stated_offset.unwrap_or(backward_reach);
        // No position may overflow.
        inner_span.checked_mul(shape.len() as i64 + 1)?.checked_add(offset)?;
        Some(Layout { shape: shape.to_vec(), strides, offset })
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
        let mut inner_span = 1;
        for (stride, size) in axes {
            if stride < inner_span {
                return true;
            }
            inner_span += stride * (size - 1);
        }
        false
    }

    /// The memref type, with every number stated.
    pub fn memref_type(&self, element: Element) -> Type {
        element.ty().strided_memref(&self.shape, &self.strides, self.offset)
    }

    /// The position of each element, in row-major order.
    pub fn positions(&self) -> impl Iterator<Item = usize> {
        (0..self.shape.iter().product()).map(|index: i64| {
            let (mut rest, mut position) = (index, self.offset);
            for (size, stride) in self.shape.iter().zip(&self.strides).rev() {
                position += rest % size * stride;
                rest /= size;
            }
            position as usize
        })
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "sizes {:?}, strides {:?} and offset {}", self.shape, self.strides, self.offset)
    }
}
