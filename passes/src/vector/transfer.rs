//! Describes a read or a write of a vector by the memory that it touches.
//!
//! A transfer touches a *box* of a memref. The box's elements are numbered in the memref's order of axes, as
//! the transfer's mask is. A run of them that is contiguous in memory moves in one instruction.

use super::lanes::{self, Lanes, Layout};
use crate::llvm::StridedMetadata;
use crate::shapes::{coordinates, number, shape_of};
use rustc_hash::FxHashMap;
use sched_ir::{Attr, Block, Op, Size, Type, Value, VectorAccess};
use std::cell::{OnceCell, RefCell};

/// One axis of the box.
pub(super) struct Axis {
    pub memref_axis: usize,
    vector_axis: usize,
    extent: i64,
    pub stride: Size,
    pub in_bounds: bool,
}

/// An element's distance from the start of the box.
#[derive(Clone, PartialEq)]
pub(super) struct Offset {
    /// Its coordinate on each axis whose stride is dynamic.
    pub dynamic: Vec<i64>,
    /// What the other axes add, in elements.
    pub fixed: i64,
}

/// The values from which the addresses of a transfer are computed.
pub(super) struct Addressing {
    pub metadata: StridedMetadata,
    /// The address of the box's first element.
    pub start: Value,
}

/// A read or a write of a vector.
pub(super) struct Transfer {
    pub memref: Value,
    /// The vector that is read or written.
    pub vector: Value,
    pub block: Block,
    pub indices: Vec<Value>,
    pub axes: Vec<Axis>,
    pub box_shape: Vec<i64>,
    vector_shape: Vec<i64>,
    pub mask: Option<Value>,
    /// What a read gives where it is masked off or out of bounds: a scalar or a vector.
    pub padding: Option<Value>,
    /// This is filled in when the first address is needed.
    pub addressing: OnceCell<Addressing>,
    /// The lanes of the box that have been loaded so far.
    pub loaded: RefCell<FxHashMap<Lanes, Value>>,
}

impl Transfer {
    /// The description of `op`, if it moves whole bytes or booleans to or from a strided memref.
    pub fn of(op: Op) -> Option<Transfer> {
        let access = VectorAccess::of(op)?;
        let ty = access.array.ty();
        let (strides, _) = ty.strides()?;
        let has_whole_bytes = ty.element().bits().is_some_and(|bits| bits >= 8 && bits.is_power_of_two());
        if !(has_whole_bytes || ty.element() == Type::int(1)) || !ty.in_default_memory_space() {
            return None;
        }
        let vector_shape = shape_of(access.vector);
        let axis = |(vector_axis, memref_axis): (usize, usize)| Axis {
            memref_axis,
            vector_axis,
            extent: vector_shape[vector_axis],
            stride: strides[memref_axis],
            in_bounds: access.in_bounds[vector_axis],
        };
        let axes: Vec<_> = access.mask_axes().into_iter().map(axis).collect();
        Some(Transfer {
            memref: access.array,
            vector: access.vector,
            block: op.block()?,
            indices: access.indices,
            box_shape: axes.iter().map(|axis| axis.extent).collect(),
            axes,
            vector_shape,
            mask: access.mask,
            padding: access.padding,
            addressing: OnceCell::new(),
            loaded: RefCell::default(),
        })
    }

    pub fn element(&self) -> Type {
        self.memref.ty().element()
    }

    /// The type in which elements are loaded and stored. LLVM cannot mask a load of `bf16`, and would pack a vector
    /// of `i1`, which has a byte for each element in memory.
    pub fn moved_as(&self) -> Type {
        match self.element().bits() {
            Some(bits) if bits <= 16 || self.element().is_index() => Type::int(bits.max(8)),
            _ => self.element(),
        }
    }

    /// The attribute that tells a plain load or store to count on no more than the alignment of one element.
    pub fn alignment(&self) -> [(&'static str, Attr); 1] {
        [("alignment", Attr::int(Type::int(64), self.element_bytes()))]
    }

    /// The same as [`Transfer::alignment`], in the type that masked loads and stores want.
    pub fn masked_alignment(&self) -> [(&'static str, Attr); 1] {
        [("alignment", Attr::int(Type::int(32), self.element_bytes()))]
    }

    fn element_bytes(&self) -> i64 {
        self.moved_as().bits().map_or(1, |bits| bits / 8).into()
    }

    /// Renumbers elements of the vector as elements of the box.
    pub fn in_box(&self, lanes: &Lanes) -> Lanes {
        lanes::map(lanes, |element| {
            let at = coordinates(element, &self.vector_shape);
            number(self.axes.iter().map(|axis| at[axis.vector_axis]), &self.box_shape)
        })
    }

    /// Renumbers elements of the box as elements of the vector.
    pub fn in_vector(&self, lanes: &Lanes) -> Lanes {
        lanes::map(lanes, |element| {
            let mut at = vec![0; self.vector_shape.len()];
            for (axis, coordinate) in self.axes.iter().zip(coordinates(element, &self.box_shape)) {
                at[axis.vector_axis] = coordinate;
            }
            number(at, &self.vector_shape)
        })
    }

    fn offset(&self, element: i64) -> Offset {
        let mut offset = Offset { dynamic: Vec::new(), fixed: 0 };
        for (axis, coordinate) in self.axes.iter().zip(coordinates(element, &self.box_shape)) {
            match axis.stride {
                Some(stride) => offset.fixed += stride * coordinate,
                None => offset.dynamic.push(coordinate),
            }
        }
        offset
    }

    /// The offset of lane 0, if these lanes of the box follow each other in memory.
    pub fn contiguous_start(&self, lanes: &Lanes) -> Option<Offset> {
        let implied_start = |(lane, element): (usize, &Option<i64>)| {
            let mut offset = self.offset((*element)?);
            offset.fixed -= lane as i64;
            Some(offset)
        };
        let starts: Vec<_> = lanes.iter().enumerate().map(implied_start).collect();
        lanes::uniform(&starts)
    }

    /// Cuts the box into contiguous pieces. Rows that fill half a register or less are joined where they touch.
    pub fn layout(&self, width: usize) -> Layout {
        let mut run = 1;
        for axis in self.axes.iter().rev().filter(|axis| axis.extent > 1) {
            if axis.stride != Some(run) || 2 * run > width as i64 {
                break;
            }
            run *= axis.extent;
        }
        Layout::runs(self.box_shape.iter().product(), run, width)
    }
}
