//! Makes `vector.transfer_read` and `vector.transfer_write`.

use sched_ir::{Attr, Builder, Op, Type, Value, ops};

/// Where a vector lies in a tensor or memref.
pub(super) struct Window {
    pub shaped: Value,
    /// Its start on each axis.
    pub indices: Vec<Value>,
    /// For each axis of the vector, the one that it runs along, and whether it is known to end in time.
    pub axes: Vec<(usize, bool)>,
}

impl Window {
    /// All of `shaped`.
    pub fn whole(builder: Builder, shaped: Value) -> Window {
        let rank = shaped.ty().shape().len();
        Window { shaped, indices: vec![builder.index(0); rank], axes: (0..rank).map(|axis| (axis, true)).collect() }
    }

    pub fn read(&self, builder: Builder, ty: Type) -> Value {
        let padding = builder.value(ops::UB_POISON, &[], ty.element(), &[]);
        let operands = [&[self.shaped], &self.indices[..], &[padding]].concat();
        builder.value(ops::VECTOR_TRANSFER_READ, &operands, ty, &self.attrs([1, self.indices.len() as i32, 1, 0]))
    }

    pub fn write(&self, builder: Builder, vector: Value) -> Op {
        let results = Vec::from_iter(self.shaped.ty().is_tensor().then_some(self.shaped.ty()));
        let operands = [&[vector, self.shaped], &self.indices[..]].concat();
        builder.op(ops::VECTOR_TRANSFER_WRITE, &operands, &results, &self.attrs([1, 1, self.indices.len() as i32, 0]))
    }

    fn attrs(&self, groups: [i32; 4]) -> [(&'static str, Attr); 3] {
        let list = |axes: Vec<usize>| axes.iter().map(|axis| format!("d{axis}")).collect::<Vec<_>>().join(", ");
        let (all, own) = ((0..self.indices.len()).collect(), self.axes.iter().map(|(axis, _)| *axis).collect());
        let inside: Vec<_> = self.axes.iter().map(|(_, inside)| Attr::parse(&inside.to_string())).collect();
        [
            ("permutation_map", Attr::parse(&format!("affine_map<({}) -> ({})>", list(all), list(own)))),
            ("in_bounds", Attr::array(&inside)),
            ("operandSegmentSizes", Attr::i32s(&groups)),
        ]
    }
}
