//! The names of the ways in which a kernel's arithmetic may depart from its payload's.

use crate::shapes::element_count;
use crate::spelled::CombiningKind;
use sched_ir::{Module, Op, ops};

pub(crate) const FUSED: &str = "fused multiply-adds";
pub(crate) const APPROXIMATED: &str = "approximated functions";
pub(crate) const WINOGRAD: &str = "Winograd's algorithm";
const REORDERED: &str = "reordered sums";

/// Finds sums of floats that are taken across lanes, or by several nested loops, whose order a schedule may change.
pub(crate) fn reordered(module: &Module) -> Option<&'static str> {
    module.op().walk().into_iter().any(reorders_floats).then_some(REORDERED)
}

fn reorders_floats(op: Op) -> bool {
    if !op.results().iter().any(|result| result.ty().element().is_float()) {
        return false;
    }
    match op.name() {
        ops::VECTOR_MULTI_REDUCTION | ops::VECTOR_REDUCTION => {
            let rounds = matches!(CombiningKind::of(op), CombiningKind::Add | CombiningKind::Mul);
            rounds && element_count(op.operand(0)) > element_count(op.result(0))
        }
        ops::VECTOR_CONTRACT => true,
        _ => carries_vectors(op) && op.parent().is_some_and(carries_vectors),
    }
}

fn carries_vectors(op: Op) -> bool {
    op.is(ops::SCF_FOR) && op.results().iter().any(|result| result.ty().is_vector())
}
