//! Rewrites that run whatever they name: pattern sets, conversions and registered passes.
//!
//! ```text
//! apply_patterns to %function { canonicalization }      is legal if `safe` lists the set, and no mask is lost
//! ```

use super::case::{Case, Verdict};
use super::masks;
use super::safe::{ACCESS_PASSES, ACCESS_PATTERNS, PASSES, PATTERNS, is_listed};
use sched_ir::{Op, Value, VectorAccess, ops};

/// The value of MLIR's `VectorTransferSplit::LinalgCopy`.
const LINALG_COPY: i64 = 2;

pub(crate) fn apply(case: &mut Case) -> Verdict {
    masks::survive_folding(case)?;
    for patterns in case.step.body().map_or_default(|body| body.ops()) {
        let name = patterns.name().as_str().trim_prefix("transform.apply_patterns.");
        refuse_known_faults(case, patterns, name)?;
        if is_listed(ACCESS_PATTERNS, name) {
            masks::doubt_irregular_accesses(case)?;
        } else if !is_listed(PATTERNS, name) && !patterns.is(ops::TRANSFORM_YIELD) {
            case.unproved(format_args!("sched does not list the patterns `{name}` as safe"));
        }
    }
    Ok(())
}

/// Each conversion writes ops as the instructions that define them.
pub(crate) fn convert(case: &mut Case) -> Verdict {
    masks::doubt_irregular_accesses(case)
}

pub(crate) fn run_pass(case: &mut Case) -> Verdict {
    let name = case.step.text("pass_name").unwrap_or_default();
    masks::survive_folding(case)?;
    if name == "one-shot-bufferize" {
        masks::survive_bufferization(case)?;
    }
    if is_listed(ACCESS_PASSES, name) {
        masks::doubt_irregular_accesses(case)?;
    } else if !is_listed(PASSES, name) {
        case.unproved(format_args!("sched does not list the pass `{name}` as safe"));
    }
    Ok(())
}

fn refuse_known_faults(case: &Case, patterns: Op, name: &str) -> Verdict {
    let copies_by_linalg = patterns.int("split_transfer_strategy").is_none_or(|strategy| strategy == LINALG_COPY);
    let (is_faulty, why, instead): (fn(Op) -> bool, _, _) = match name {
        "vector.split_transfer_full_partial" if copies_by_linalg => (
            writes_past_an_edge,
            "the `linalg-copy` strategy would put the partial tile of this write at the start of the buffer",
            "use `split_transfer_strategy = \"vector-transfer\"`",
        ),
        "vector.rewrite_narrow_types" => (
            packs_into_wider_lanes,
            "this bitcast would be rewritten into shifts by more bits than its source's type has",
            "widen the source to the result's element type before truncating it",
        ),
        _ => return Ok(()),
    };
    match case.target.walk().into_iter().find(|op| is_faulty(*op)) {
        Some(op) => Err(patterns.error(why).with_note(op.place(), "this is the op").with_help(instead)),
        None => Ok(()),
    }
}

fn writes_past_an_edge(op: Op) -> bool {
    if !op.is(ops::VECTOR_TRANSFER_WRITE) {
        return false;
    }
    let Some(write) = VectorAccess::of(op) else { return false };
    let has_own_mask = write.mask.is_some() && write.outermost() == op;
    let starts_at_origin = write.indices.iter().all(|index| index.constant_int() == Some(0));
    write.array.ty().is_memref() && write.in_bounds.contains(&false) && !has_own_mask && !starts_at_origin
}

fn packs_into_wider_lanes(op: Op) -> bool {
    let bits = |value: Value| value.ty().element().bits();
    op.is(ops::VECTOR_BITCAST)
        && op
            .operand(0)
            .def_named(ops::ARITH_TRUNCI)
            .is_some_and(|narrowing| bits(narrowing.operand(0)) < bits(op.result(0)))
}
