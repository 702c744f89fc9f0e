//! Removes the boundary checks that the loops, branches and size ranges around them make needless.
//!
//! ```text
//! for %i = 0 to 64 step 8 {                for %i = 0 to 64 step 8 {
//!   %n = affine.min (8, 64 - %i)     =>      %n = arith.constant 8
//! ```
//!
//! `search` finds the proofs, this module acts on them, and `report` lists the checks that stay.

mod report;
mod search;

pub use report::BoundaryCheck;
pub(crate) use report::remaining;

use crate::entry::Ranges;
use crate::make::in_bounds_attr;
use crate::shapes::shape_of;
use crate::spelled::no_signed_wrap;
use sched_ir::{Block, Builder, Diagnostic, ForLoop, Linear, Module, Op, Value, ops};
use search::{Proof, is_check, prove};

/// Removes the needless checks of `kernel`.
pub(crate) fn simplify(module: &Module, kernel: Op, ranges: &Ranges) -> Result<(), Diagnostic> {
    // Sizes are known by the values that they come from.
    if kernel.walk().iter().any(|op| matches!(op.name(), ops::TENSOR_DIM | ops::MEMREF_DIM)) {
        module.run_passes("resolve-ranked-shaped-type-result-dims,canonicalize,cse")?;
    }
    // This is a stack, so ops go onto it last first.
    let mut waiting: Vec<_> = kernel.blocks().into_iter().flat_map(Block::ops).rev().collect();
    let mut has_changed = false;
    while let Some(op) = waiting.pop() {
        let proof = if is_check(op) { prove(op, ranges) } else { None };
        let Some(proof) = proof else {
            waiting.extend(op.blocks().into_iter().flat_map(Block::ops).rev());
            continue;
        };
        if let Proof::OneIteration(for_loop) = proof {
            waiting.extend(for_loop.body().ops_before_terminator().into_iter().rev());
        }
        apply(op, proof);
        has_changed = true;
    }
    if has_changed {
        module.run_passes("canonicalize,cse")?;
    }
    Ok(())
}

fn apply(op: Op, proof: Proof) {
    let builder = Builder::before(op);
    match proof {
        Proof::Value(value) => op.replace_with(&[value]),
        Proof::Flag(flag) => op.replace_with(&[builder.int(op.result(0).ty(), flag.into())]),
        Proof::Sum(sum) => op.replace_with(&[evaluate(builder, sum, op.operands())]),
        Proof::NoIteration(for_loop) => op.replace_with(&for_loop.initial_values()),
        Proof::OneIteration(for_loop) => inline_only_iteration(for_loop),
        Proof::Covers(axes) => {
            let shape = shape_of(op.result(0));
            for axis in axes {
                op.set_operand(axis, builder.index(shape[axis]));
            }
        }
        Proof::InBounds(flags) => op.set_attr("in_bounds", in_bounds_attr(flags)),
    }
}

/// Computes `sum` in `arith`, with the promise that it does not wrap.
fn evaluate(builder: Builder, sum: Linear, inputs: Vec<Value>) -> Value {
    let exact = [("overflowFlags", no_signed_wrap())];
    let mut total = builder.index(sum.offset);
    for (input, factor) in inputs.into_iter().zip(sum.factors) {
        if factor != 0 {
            let term = builder.value(ops::ARITH_MULI, &[input, builder.index(factor)], input.ty(), &exact);
            total = builder.value(ops::ARITH_ADDI, &[total, term], total.ty(), &exact);
        }
    }
    total
}

fn inline_only_iteration(for_loop: ForLoop) {
    for_loop.variable().replace_uses(for_loop.lower());
    for (carried, initial) in for_loop.carried().into_iter().zip(for_loop.initial_values()) {
        carried.replace_uses(initial);
    }
    for inner in for_loop.body().ops_before_terminator() {
        inner.move_before(for_loop.op());
    }
    for_loop.op().replace_with(&for_loop.body().yielded());
}
