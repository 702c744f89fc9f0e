//! Makes `vector.transfer_read` and `vector.transfer_write`.

use crate::make::{in_bounds_attr, updated_type};
use crate::spelled::map_attr;
use sched_ir::{AffineExpr, AffineMap, Attr, Builder, Op, Type, Value, ops};

/// Where a vector lies in a tensor or memref.
pub(crate) struct Window {
    pub shaped: Value,
    /// Its start on each axis.
    pub indices: Vec<Value>,
    /// For each axis of the vector, the one that it runs along, and whether it is known to be in bounds.
    pub axes: Vec<(usize, bool)>,
}

impl Window {
    /// All of `shaped`.
    pub fn whole(builder: Builder, shaped: Value) -> Window {
        let rank = shaped.ty().shape().len();
        Window { shaped, indices: vec![builder.index(0); rank], axes: (0..rank).map(|axis| (axis, true)).collect() }
    }

    /// Reads a vector of type `ty`. Lanes that are out of bounds are poison.
    pub fn read(&self, builder: Builder, ty: Type) -> Value {
        let padding = builder.value(ops::UB_POISON, &[], ty.element(), &[]);
        let operands = [&[self.shaped], &self.indices[..], &[padding]].concat();
        builder.value(ops::VECTOR_TRANSFER_READ, &operands, ty, &self.attrs([1, self.indices.len() as i32, 1, 0]))
    }

    /// Writes `vector`. On a tensor, the op has the new tensor as its result.
    pub fn write(&self, builder: Builder, vector: Value) -> Op {
        let results = updated_type(self.shaped);
        let operands = [&[vector, self.shaped], &self.indices[..]].concat();
        builder.op(ops::VECTOR_TRANSFER_WRITE, &operands, &results, &self.attrs([1, 1, self.indices.len() as i32, 0]))
    }

    fn attrs(&self, groups: [i32; 4]) -> [(&'static str, Attr); 3] {
        let results = self.axes.iter().map(|(axis, _)| AffineExpr::Input(*axis)).collect();
        [
            ("permutation_map", map_attr(&AffineMap { inputs: self.indices.len(), results })),
            ("in_bounds", in_bounds_attr(self.axes.iter().map(|(_, in_bounds)| *in_bounds))),
            ("operandSegmentSizes", Attr::i32s(&groups)),
        ]
    }
}
