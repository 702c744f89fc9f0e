//! Keeps MLIR from overlooking the mask of a transfer on tensors.
//!
//! Its folders take a write of what has just been read for a plain copy, and its bufferization takes a write that spans
//! a tensor for one that replaces all of it. Neither looks at the mask. Both need to see where the write starts, so this
//! hides that until the tensors are buffers:
//!
//! ```text
//! vector.transfer_write %lanes, %target[%c0], %mask   =>   %start = arith.addi %c0, %hidden_zero
//!                                                          vector.transfer_write %lanes, %target[%start], %mask
//! ```

use crate::entry::Ranges;
use sched_ir::{Attr, Builder, Module, Type, VectorAccess, ops};

/// Marks an op that stands for zero, and that MLIR cannot fold.
const HIDDEN_ZERO: &str = "sched.hidden_zero";

/// Adds a hidden zero to the first index of each write that MLIR might fold wrongly.
pub(crate) fn hide_starts(module: &Module, ranges: &Ranges) {
    let accesses = module.op().walk().into_iter().filter_map(VectorAccess::of);
    let on_tensors = accesses.filter(|access| access.array.ty().is_tensor());
    let (writes, reads): (Vec<_>, Vec<_>) = on_tensors.partition(VectorAccess::writes);
    // Folding may bring any read and any write together.
    let has_partial_read = reads.iter().any(|read| read.may_skip_elements(ranges));
    for write in writes {
        if write.indices.is_empty() || !(has_partial_read || write.may_skip_elements(ranges)) {
            continue;
        }
        let builder = Builder::before(write.outermost());
        let marked = [(HIDDEN_ZERO, Attr::unit())];
        let zero = builder.value(ops::BUILTIN_UNREALIZED_CONVERSION_CAST, &[], Type::index(), &marked);
        // The vector and the tensor come before the indices.
        write.op.set_operand(2, builder.apply(ops::ARITH_ADDI, &[write.indices[0], zero]));
    }
}

/// Makes each hidden zero a constant.
pub(crate) fn reveal_starts(module: &Module) {
    for hidden in module.op().walk().into_iter().filter(|op| op.attr(HIDDEN_ZERO).is_some()) {
        hidden.replace_with(&[Builder::before(hidden).index(0)]);
    }
}
