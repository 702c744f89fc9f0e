//! Decides which products must be rounded before they are added.
//!
//! A fused multiply-add skips the rounding of its product. That is harmless in a running sum. But in
//! `x * s - max(x * s)` the maximum has been rounded, so the difference is no longer zero at the largest element. If
//! that is -1e12, its exponential is infinite. So a product fuses only if it is added to a sum, a constant or an
//! argument. The rule looks at nothing but the other term, so all copies that a schedule makes of a product agree.
//!
//! ```text
//! %p = arith.mulf %x, %s            %p = arith.mulf %x, %s {sched.rounded}
//! %d = arith.subf %p, %max    =>    %d = arith.subf %p, %max {sched.rounded}
//! ```

use crate::spelled::CombiningKind;
use rustc_hash::FxHashSet;
use sched_ir::memory::{accesses, buffer_of};
use sched_ir::{Attr, Block, Module, Op, Structure, Value, ops};

/// Marks a product or a sum that must not be fused.
const ROUNDED: &str = "sched.rounded";

/// Marks the products and the sums that must not fuse. This runs before bufferization, which would mix up the values that share a buffer.
pub(crate) fn mark_rounded_products(module: &Module) {
    for sum in module.op().walk().into_iter().filter(|op| matches!(op.name(), ops::ARITH_ADDF | ops::ARITH_SUBF)) {
        // A product that reaches this sum through an array is out of sight, until LLVM forwards the store to the load.
        if !may_fuse(sum, 0) && !may_fuse(sum, 1) {
            sum.set_attr(ROUNDED, Attr::unit());
        }
        for (own, other) in [(0, 1), (1, 0)] {
            let products = fusable_products(sum.operand(own));
            if products.is_empty() || may_fuse(sum, other) {
                continue;
            }
            for product in products {
                product.set_attr(ROUNDED, Attr::unit());
            }
        }
    }
}

/// Whether [`mark_rounded_products`] has marked `op`.
pub(super) fn must_be_rounded(op: Op) -> bool {
    op.attr(ROUNDED).is_some()
}

/// The products that LLVM could fuse into a sum that has this term. It sees through scalars and vectors, but no arrays.
fn fusable_products(term: Value) -> Vec<Op> {
    let in_registers = |value: Value| match value.def() {
        Some(op) if op.is(ops::ARITH_NEGF) || only_moves(op) => {
            float_operands(op).into_iter().filter(|operand| !operand.ty().is_array()).collect()
        }
        _ => Vec::new(),
    };
    producers(term, in_registers).into_iter().filter_map(|value| value.def_named(ops::ARITH_MULF)).collect()
}

/// Whether a product may fuse with `sum`, whose operand at `position` is the other term.
fn may_fuse(sum: Op, position: usize) -> bool {
    let others = producers(sum.operand(position), copied_from);
    if sum.is(ops::ARITH_SUBF) {
        // Only a running difference may, as in `c -= a * b`.
        return position == 0 && others.iter().any(|other| other.def_named(ops::ARITH_SUBF).is_some());
    }
    others.into_iter().any(is_sum_or_input)
}

/// Whether `value` is a sum, or is not computed at all, as a constant or an argument is not.
fn is_sum_or_input(value: Value) -> bool {
    let Some(op) = value.def() else { return true };
    if is_reduction(op) {
        return CombiningKind::of(op) == CombiningKind::Add;
    }
    matches!(op.name(), ops::ARITH_ADDF | ops::ARITH_CONSTANT) || !matches!(op.dialect(), "arith" | "math")
}

fn is_reduction(op: Op) -> bool {
    matches!(
        op.name(),
        ops::VECTOR_REDUCTION | ops::VECTOR_MULTI_REDUCTION | ops::VECTOR_CONTRACT | ops::VECTOR_OUTERPRODUCT
    )
}

/// Follows `value` back through `sources_of`, and returns the values that have no sources.
fn producers(value: Value, sources_of: impl Fn(Value) -> Vec<Value>) -> Vec<Value> {
    let (mut pending, mut seen, mut found) = (vec![value], FxHashSet::default(), Vec::new());
    while let Some(value) = pending.pop() {
        if !seen.insert(value) {
            continue;
        }
        let sources = sources_of(value);
        if sources.is_empty() {
            found.push(value);
        }
        pending.extend(sources);
    }
    found
}

fn float_operands(op: Op) -> Vec<Value> {
    op.operands().into_iter().filter(|operand| operand.ty().element().is_float()).collect()
}

/// Whether the elements of the results of `op` are elements of its operands.
fn only_moves(op: Op) -> bool {
    match op.name() {
        ops::AFFINE_LOAD | ops::LINALG_PACK | ops::LINALG_UNPACK | ops::ARITH_SELECT => true,
        ops::VECTOR_FMA => false,
        _ => matches!(op.dialect(), "vector" | "tensor" | "memref" | "bufferization") && !is_reduction(op),
    }
}

/// The values that one step of copying leads back to, through arrays too.
fn copied_from(value: Value) -> Vec<Value> {
    if value.ty().is_buffer() {
        return stored_in(value);
    }
    match (value.def(), value.block().parent()) {
        (Some(op), _) => result_sources(op, value),
        (None, Some(owner)) => argument_sources(owner, value),
        (None, None) => Vec::new(),
    }
}

fn result_sources(op: Op, result: Value) -> Vec<Value> {
    if op.is(ops::SCF_FORALL) {
        let insertions = op.find_all(ops::TENSOR_PARALLEL_INSERT_SLICE);
        insertions.into_iter().map(|insertion| insertion.operand(0)).chain(result.initial()).collect()
    } else if !op.blocks().is_empty() {
        yielded_by(op, result.position())
    } else if only_moves(op) {
        float_operands(op)
    } else {
        Vec::new()
    }
}

/// The sources of an argument of a block that `owner` holds.
fn argument_sources(owner: Op, argument: Value) -> Vec<Value> {
    // The arguments from `first` on also receive what the previous iteration has yielded.
    let carried = |first: usize| argument.position().checked_sub(first).map_or_default(|at| yielded_by(owner, at));
    if let Some(Structure { operands, input_count, .. }) = owner.structure() {
        return [carried(input_count), vec![operands[argument.position()]]].concat();
    }
    match owner.name() {
        ops::FUNC_FUNC => Vec::new(),
        ops::SCF_FORALL => Vec::from_iter(argument.initial()),
        // A loop's variable comes first.
        _ => carried(1).into_iter().chain(argument.initial()).collect(),
    }
}

/// The operand at `position` of each terminator in `op`.
fn yielded_by(op: Op, position: usize) -> Vec<Value> {
    let terminators = op.blocks().into_iter().filter_map(Block::terminator);
    terminators.filter_map(|terminator| terminator.operands().get(position).copied()).collect()
}

/// The values that the function writes to the buffer of `memref`.
fn stored_in(memref: Value) -> Vec<Value> {
    let buffer = buffer_of(memref);
    let Some(holder) = buffer.and_then(|buffer| buffer.block().parent()) else { return Vec::new() };
    let writes = accesses(holder).into_iter().filter(|access| access.writes && access.buffer() == buffer);
    let written = |op: Op| match op.body() {
        Some(body) => body.yielded(),
        None => float_operands(op).into_iter().filter(|operand| buffer_of(*operand) != buffer).collect(),
    };
    writes.flat_map(|access| written(access.op)).collect()
}
