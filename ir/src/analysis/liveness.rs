//! Which ops of a function make no difference to what it returns or leaves in its caller's memory.
//!
//! Unlike MLIR's own clean-up, this also finds work on buffers:
//!
//! ```mlir
//! %c = memref.alloc() : memref<8x8xf32>
//! linalg.matmul ins(%a, %b) outs(%c)      // dead, if nothing that lives reads %c
//! ```

use super::memory::buffer_of;
use crate::mlir::{Effect, Op, Trait, Value};
use crate::ops;
use rustc_hash::{FxHashMap, FxHashSet};

/// The dead ops of `function`, in their order, without those that a dead op holds. `is_pure` knows further ops that
/// only compute their results.
pub(crate) fn dead_ops(function: Op, is_pure: impl Fn(Op) -> bool) -> Vec<Op> {
    let ops = function.walk();
    let mut pending = vec![function];
    let mut writers = FxHashMap::<Value, Vec<Op>>::default();
    for op in ops.iter().copied().skip(1).filter(|op| !is_pure(*op)) {
        for written in written_by(op) {
            match written.and_then(buffer_of).filter(|buffer| is_private_buffer(*buffer)) {
                Some(buffer) => writers.entry(buffer).or_default().push(op),
                None => pending.push(op),
            }
        }
    }
    let mut live = FxHashSet::default();
    while let Some(op) = pending.pop() {
        if !live.insert(op) {
            continue;
        }
        if op != function {
            pending.extend(op.parent());
        }
        pending.extend(op.blocks().into_iter().filter_map(|block| block.terminator()));
        pending.extend(op.operands().into_iter().filter_map(Value::def));
        pending.extend(op.results().iter().filter_map(|result| writers.remove(result)).flatten());
        // What an `scf.forall` gives is what its terminator holds.
        if op.is(ops::SCF_FORALL_IN_PARALLEL) {
            pending.extend(op.walk());
        }
    }
    let is_outermost_dead = |op: &Op| !live.contains(op) && op.parent().is_some_and(|parent| live.contains(&parent));
    ops.into_iter().filter(is_outermost_dead).collect()
}

/// The buffers that the op itself writes or frees. `None` stands for any memory, and for the world outside.
fn written_by(op: Op) -> Vec<Option<Value>> {
    // Some ops on tensors do not declare that they have no effects.
    let is_about_values = matches!(op.dialect(), "linalg" | "tensor" | "tosa" | "bufferization")
        && !op.results().is_empty()
        && op.operands().iter().all(|operand| !operand.ty().is_buffer());
    if is_about_values || op.has(Trait::Pure) {
        return Vec::new();
    }
    let Some(effects) = op.effects() else { return vec![None] };
    let changes = effects.into_iter().filter(|(effect, _)| matches!(effect, Effect::Write | Effect::Free));
    changes.map(|(_, buffer)| buffer).collect()
}

/// Whether the function makes this buffer itself. Its writes then matter only if a live op uses it.
fn is_private_buffer(buffer: Value) -> bool {
    buffer.def().is_some_and(|op| matches!(op.name(), ops::MEMREF_ALLOC | ops::MEMREF_ALLOCA | ops::UB_POISON))
}
