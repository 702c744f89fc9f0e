//! Expands the `arith` ops that MLIR or LLVM would lower wrongly, slowly, or not at all.

pub(super) mod divisions;
mod extended;
mod rounding;
mod scaling;
mod strict;

use sched_ir::{Module, Op};
use sched_machine::{Numerics, Target};

/// Runs before vectors are cut into registers, which takes ops with one result.
pub(super) fn split_results(module: &Module) {
    each_op(module, extended::split);
}

/// Runs on scalars, registers, and the vectors that are left to MLIR.
pub(super) fn expand(module: &Module, target: &Target) {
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
