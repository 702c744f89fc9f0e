//! The names of the ways in which a kernel's arithmetic may depart from its payload's.

use sched_ir::{Module, Op, ops};

pub(super) const FUSED: &str = "fused multiply-adds";
pub(super) const APPROXIMATED: &str = "approximated functions";
pub(super) const WINOGRAD: &str = "Winograd's algorithm";
const REORDERED: &str = "reordered sums";

/// Finds sums of floats that are taken across lanes, or by several nested loops, whose order a schedule may change.
pub(super) fn reordered(module: &Module) -> Option<&'static str> {
    let is_float = |op: &Op| op.results().iter().any(|result| result.ty().element().is_float());
    let count = |op: Op, of_result: bool| {
        let ty = if of_result { op.result(0).ty() } else { op.operand(0).ty() };
        ty.shape().into_iter().flatten().product::<i64>()
    };
    let rounds =
        |op: Op| op.attr("kind").is_none_or(|kind| ["add", "mul"].iter().any(|name| kind.to_string().contains(name)));
    let carries_sums = |op: Op| op.is(ops::SCF_FOR) && op.results().iter().any(|result| result.ty().is_vector());
    let reorders = |op: Op| match op.name() {
        ops::VECTOR_MULTI_REDUCTION | ops::VECTOR_REDUCTION => rounds(op) && count(op, false) > count(op, true),
        ops::VECTOR_CONTRACT => true,
        _ => carries_sums(op) && op.parent().is_some_and(carries_sums),
    };
    module.op().walk().into_iter().filter(is_float).any(reorders).then_some(REORDERED)
}
