//! Fills memory whose contents are undefined with a known number, so that a read of it shows in the results.
//!
//! ```text
//! %b = memref.alloc   =>   %b = memref.alloc
//!                          linalg.fill ins(%poison) outs(%b)
//! ```

use crate::make::{assign, redirect};
use sched_ir::{Builder, Module, Op, Value, ops};

/// Fills buffers with `poison` where they are allocated and where they are freed.
pub(crate) fn poison_fresh_memory(module: &Module, poison: i64) {
    for op in module.op().walk() {
        let memory = match op.name() {
            ops::MEMREF_ALLOC | ops::MEMREF_ALLOCA => op.result(0),
            ops::MEMREF_DEALLOC if op.operand(0).ty().is_memref() => op.operand(0),
            _ => continue,
        };
        fill_after(op, memory, poison);
    }
}

/// Fills each `tensor.empty` with `poison`. Bufferization may otherwise give it memory that holds something else.
pub fn poison_empty_tensors(module: &Module, poison: i64) {
    for empty in module.op().find_all(ops::TENSOR_EMPTY) {
        let uses = empty.result(0).uses();
        if let Some(fill) = fill_after(empty, empty.result(0), poison) {
            redirect(uses, fill.result(0));
        }
    }
}

/// Makes a `linalg.fill` after `op`, unless the elements of `destination` are neither floats nor integers.
fn fill_after(op: Op, destination: Value, number: i64) -> Option<Op> {
    let (builder, element) = (Builder::after(op), destination.ty().element());
    let value = if element.is_float() {
        builder.float(element, number as f64)
    } else if element.bits()? == 1 {
        builder.int(element, i64::from(number > 0))
    } else {
        builder.int(element, number)
    };
    Some(assign(builder, ops::LINALG_FILL, value, destination))
}
