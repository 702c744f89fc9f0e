//! Notes on each allocation the most bytes that it can need.
//!
//! ```text
//! %n = affine.min (32, ..)
//! memref.alloc(%n) : memref<?xf32>   =>   memref.alloc(%n) {sched.bytes = 128} : memref<?xf32>
//! ```

use super::lifetimes::{last_user, take_over_allocations};
use crate::entry::Ranges;
use crate::shapes::dense_memref;
use sched_ir::{Attr, Diagnostic, Module, Op, Prover, Type, Value, ops};

/// The attribute that holds the most bytes that an allocation can need.
pub(super) const BYTES: &str = "sched.bytes";
/// A cache line, and the widest vector.
pub(super) const ALIGNMENT: i64 = 64;
/// The most that a kernel puts on the stack in all.
pub(super) const STACK_TOTAL: i64 = 64 << 10;
/// No machine has this much, and sums of such sizes do not overflow.
const LARGEST_BUFFER: i64 = 1 << 46;

const FREE_ON_HEAP: &str = "buffer-deallocation-pipeline,convert-bufferization-to-memref";

/// Bounds the size of every allocation. If one has no bound or outlives its block, all stay on the heap.
pub(crate) fn decide(module: &Module, kernel: Op, ranges: &Ranges) -> Result<(), Diagnostic> {
    take_over_allocations(module);
    let mut bounded = Vec::new();
    for alloc in module.op().find_all(ops::MEMREF_ALLOC) {
        match most_bytes(alloc, ranges) {
            Some(bytes) if kernel.contains(alloc) && last_user(alloc).is_some() => bounded.push((alloc, bytes)),
            _ => return module.run_passes(FREE_ON_HEAP),
        }
    }
    for (alloc, bytes) in bounded {
        alloc.set_attr(BYTES, Attr::int(Type::int(64), bytes));
    }
    Ok(())
}

/// Keeps all buffers on the heap, for functions that get no scratch memory. Loops allocate as seldom as they can.
pub(crate) fn leave_on_heap(module: &Module) -> Result<(), Diagnostic> {
    take_over_allocations(module);
    module.run_passes(&format!("func.func(buffer-hoisting,buffer-loop-hoisting),{FREE_ON_HEAP}"))
}

fn most_bytes(alloc: Op, ranges: &Ranges) -> Option<i64> {
    let ty = alloc.result(0).ty();
    if ty != dense_memref(ty) || alloc.int("alignment").unwrap_or(0) > ALIGNMENT {
        return None;
    }
    let mut dynamic_sizes = alloc.operands().into_iter();
    let mut bytes = i64::from(ty.element().bits()?.div_ceil(8).next_power_of_two());
    for size in ty.shape() {
        let most = match size {
            Some(size) => size,
            None => size_bound(dynamic_sizes.next()?, alloc, ranges)?,
        };
        bytes = bytes.checked_mul(most.max(0))?;
    }
    (bytes <= LARGEST_BUFFER).then(|| round_up(bytes, ALIGNMENT))
}

/// The most that a dynamic size of `alloc` can be. The prover is asked only if MLIR has no small bound.
fn size_bound(size: Value, alloc: Op, ranges: &Ranges) -> Option<i64> {
    let known = size.upper_bound();
    if known.is_some_and(|most| most <= STACK_TOTAL) {
        return known;
    }
    let proved = Prover::at(alloc, ranges).most(size);
    known.into_iter().chain(proved).min()
}

pub(super) fn round_up(bytes: i64, multiple: i64) -> i64 {
    (bytes + multiple - 1) / multiple * multiple
}
