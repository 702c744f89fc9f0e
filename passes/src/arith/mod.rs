//! Expands the `arith` ops that MLIR or LLVM would lower wrongly, slowly, or not at all.
//!
//! ```text
//! %low, %high = arith.mului_extended %a, %b : i32   =>   a product in i64, and its two halves
//! ```
//!
//! Each child module rewrites one family of ops.

mod divisions;
mod extended;
mod rounding;
mod scaling;
mod strict;

pub(crate) use divisions::OF_LANES;

use sched_ir::{Module, Op};
use sched_machine::{Numerics, Target};

/// Splits the ops with two results. Vectors can be cut into registers only after that.
pub(crate) fn split_results(module: &Module) {
    each_op(module, extended::split);
}

/// Expands divisions and casts on scalars, on registers, and on the vectors that are left to MLIR.
pub(crate) fn expand(module: &Module, target: &Target) {
    each_op(module, divisions::guard);
    each_op(module, scaling::expand);
    each_op(module, rounding::expand);
    if target.numerics == Numerics::Strict {
        module.op().walk().into_iter().for_each(strict::pin_down);
    }
}

fn each_op(module: &Module, rewrite: fn(Op)) {
    let suits = |op: &Op| op.dialect() == "arith" && !op.result(0).ty().is_scalable();
    module.op().walk().into_iter().filter(suits).for_each(rewrite);
}
