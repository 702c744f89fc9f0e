//! Decides which products must be rounded before they are added.
//!
//! A fused multiply-add skips the rounding of its product. That is harmless in a running sum. But in
//! `x * s - max(x * s)` the maximum has been rounded, so the difference is no longer zero at the largest element. If
//! that is -1e12, its exponential is infinite. So a product fuses only if it is added to a sum, a constant or an
//! argument. The rule looks at nothing but the other term, so all copies that a schedule makes of a product agree.

use rustc_hash::FxHashSet;
use sched_ir::memory::{accesses, buffer_of};
use sched_ir::{Attr, Module, Op, Value, ops};

/// Marks a product that must not be fused.
pub(super) const ROUNDED: &str = "sched.rounded";

/// Runs before bufferization, which would mix up the values that share a buffer.
pub(crate) fn mark_rounded_products(module: &Module) {
    for sum in module.op().walk().into_iter().filter(|op| matches!(op.name(), ops::ARITH_ADDF | ops::ARITH_SUBF)) {
        for (own, other) in [(0, 1), (1, 0)] {
            let products =
                producers(sum.operand(own), false).into_iter().filter_map(|value| value.def_named(ops::ARITH_MULF));
            let products: Vec<_> = products.collect();
            if !products.is_empty() && !may_fuse(sum, other) {
                products.into_iter().for_each(|product| product.set_attr(ROUNDED, Attr::unit()));
            }
        }
    }
}

/// Whether a product may fuse with `sum`, whose operand at `position` is the other term.
fn may_fuse(sum: Op, position: usize) -> bool {
    let others = producers(sum.operand(position), true);
    if sum.is(ops::ARITH_SUBF) {
        // As in `c -= a * b`.
        return position == 0 && others.iter().any(|other| other.def_named(ops::ARITH_SUBF).is_some());
    }
    let is_computed = |op: Op| matches!(op.dialect(), "arith" | "math") && !op.is(ops::ARITH_CONSTANT);
    others.into_iter().any(|other| {
        other.def().is_none_or(|op| op.is(ops::ARITH_ADDF) || is_sum(op) || !is_computed(op) && !is_reduction(op))
    })
}

fn is_reduction(op: Op) -> bool {
    matches!(
        op.name(),
        ops::VECTOR_REDUCTION | ops::VECTOR_MULTI_REDUCTION | ops::VECTOR_CONTRACT | ops::VECTOR_OUTERPRODUCT
    )
}

fn is_sum(op: Op) -> bool {
    is_reduction(op) && op.attr("kind").is_none_or(|kind| kind.to_string().contains("add"))
}

/// The values whose elements `value` may hold: results of arithmetic, constants and arguments. Unless the search goes
/// `through_arrays`, it follows only scalars and vectors, as far as LLVM's fusing does.
fn producers(value: Value, through_arrays: bool) -> Vec<Value> {
    let (mut pending, mut seen, mut found) = (vec![value], FxHashSet::default(), Vec::new());
    while let Some(value) = pending.pop() {
        if !seen.insert(value) {
            continue;
        }
        let sources = match value.def() {
            Some(op) if !through_arrays && (op.is(ops::ARITH_NEGF) || only_moves(op)) => float_operands(op),
            _ if through_arrays => copied_from(value),
            _ => Vec::new(),
        };
        found.extend(sources.is_empty().then_some(value));
        pending.extend(sources.into_iter().filter(|source| through_arrays || !source.ty().is_array()));
    }
    found
}

fn float_operands(op: Op) -> Vec<Value> {
    op.operands().into_iter().filter(|operand| operand.ty().element().is_float()).collect()
}

fn only_moves(op: Op) -> bool {
    let is_lookup = matches!(op.name(), ops::AFFINE_LOAD | ops::LINALG_PACK | ops::LINALG_UNPACK | ops::ARITH_SELECT);
    let moves = matches!(op.dialect(), "vector" | "tensor" | "memref" | "bufferization");
    is_lookup || moves && !is_reduction(op) && !op.is(ops::VECTOR_FMA)
}

/// The values that one step of copying leads back to.
fn copied_from(value: Value) -> Vec<Value> {
    if value.ty().is_buffer() {
        return stored_in(value);
    }
    let Some(owner) = value.def().or_else(|| value.block().parent()) else { return Vec::new() };
    let position = value.position();
    let yielded = |at: usize| {
        let terminators = owner.blocks().into_iter().filter_map(|block| block.terminator());
        Vec::from_iter(terminators.filter_map(|end| end.operands().get(at).copied()))
    };
    match (owner.structure(), value.def()) {
        (Some(_), Some(_)) => yielded(position),
        (Some(structure), None) => {
            let running = position.checked_sub(structure.input_count).map_or_default(yielded);
            [running, vec![structure.operands[position]]].concat()
        }
        _ if owner.is(ops::SCF_FORALL) => {
            let inserted =
                owner.find_all(ops::TENSOR_PARALLEL_INSERT_SLICE).into_iter().map(|insert| insert.operand(0));
            inserted.filter(|_| value.def().is_some()).chain(value.initial()).collect()
        }
        _ if owner.is(ops::FUNC_FUNC) => Vec::new(),
        (None, Some(_)) if owner.blocks().is_empty() => {
            if only_moves(owner) {
                float_operands(owner)
            } else {
                Vec::new()
            }
        }
        (None, Some(_)) => yielded(position),
        // A value that a loop carries. The loop's variable comes first.
        (None, None) => position.checked_sub(1).map_or_default(yielded).into_iter().chain(value.initial()).collect(),
    }
}

/// The values that the function writes to a buffer.
fn stored_in(memref: Value) -> Vec<Value> {
    let Some(holder) = buffer_of(memref).and_then(|buffer| buffer.block().parent()) else { return Vec::new() };
    let writes = accesses(holder).into_iter().filter(|access| access.writes && access.buffer() == buffer_of(memref));
    let written = |op: Op| match op.body() {
        Some(body) => body.yielded(),
        None => float_operands(op).into_iter().filter(|operand| buffer_of(*operand) != buffer_of(memref)).collect(),
    };
    writes.flat_map(|access| written(access.op)).collect()
}
