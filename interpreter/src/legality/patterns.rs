//! The pattern sets that are known to miscompile.

use super::{Case, Verdict};
use crate::ir::{Op, Value};

/// `VectorTransferSplit::LinalgCopy`.
const LINALG_COPY: i64 = 2;

pub(super) fn apply(case: &mut Case) -> Verdict {
    for patterns in case.step.body().map_or_default(|body| body.ops()) {
        let (is_faulty, why, instead): (fn(Op) -> bool, _, _) = match patterns
            .name()
            .trim_start_matches("transform.apply_patterns.")
        {
            "vector.split_transfer_full_partial"
                if patterns.int("split_transfer_strategy").is_none_or(|strategy| strategy == LINALG_COPY) =>
            {
                (
                    writes_past_an_edge,
                    "the `linalg-copy` strategy would put the partial tile of this write at the start of the buffer",
                    "use `split_transfer_strategy = \"vector-transfer\"`",
                )
            }
            "vector.rewrite_narrow_types" => (
                packs_into_wider_lanes,
                "this bitcast would be rewritten into shifts by more bits than its source's type has",
                "widen the source to the result's element type before truncating it",
            ),
            _ => continue,
        };
        if let Some(op) = case.target.walk().into_iter().find(|op| is_faulty(*op)) {
            return Err(patterns.error(why).with_note(op.place(), "this is the op").with_help(instead));
        }
    }
    Ok(())
}

fn writes_past_an_edge(op: Op) -> bool {
    let is_zero = |index: &Value| index.constant_int() == Some(0);
    op.is("vector.transfer_write")
        && op.operand(1).ty().is_memref()
        && op.ints("in_bounds").contains(&0)
        && op.operand_group(3).is_empty()
        && !op.operand_group(2).iter().all(is_zero)
}

fn packs_into_wider_lanes(op: Op) -> bool {
    let bits = |value: Value| value.ty().element().bits();
    op.is("vector.bitcast")
        && op
            .operand(0)
            .def_named("arith.trunci")
            .is_some_and(|narrowing| bits(narrowing.operand(0)) < bits(op.result(0)))
}
