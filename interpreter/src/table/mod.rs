//! The one table of what is known about each transform op. The walk, the checks, the knobs and the exporter all read it.
//!
//! `rows` is the table, and `row` says what its columns mean. To check another op, add its row, write its function in
//! `legality`, and put a fault with its nearest legal twin in a file of `cli/tests/cases/`.

mod row;
mod rows;

pub use row::TransformOp;
pub(crate) use row::{Control, Legality, Results};

use rows::{ROWS, UNKNOWN};
use rustc_hash::FxHashMap;
use sched_ir::{Op, Trait};
use std::sync::LazyLock;

static BY_NAME: LazyLock<FxHashMap<&str, &TransformOp>> = LazyLock::new(|| {
    let by_name: FxHashMap<_, _> = ROWS.iter().map(|row| (row.name, row)).collect();
    assert_eq!(by_name.len(), ROWS.len(), "each op has one row");
    by_name
});

/// The row for `step`. An op that the table lacks gets a row that knows nothing, and so is unproved.
pub fn transform_op(step: Op) -> &'static TransformOp {
    let Some(name) = step.name().as_str().strip_prefix("transform.") else { return &UNKNOWN };
    if let Some(row) = BY_NAME.get(name) {
        return row;
    }
    let is_family = |row: &&TransformOp| row.name.strip_suffix('*').is_some_and(|start| name.starts_with(start));
    ROWS.iter().find(is_family).unwrap_or(&UNKNOWN)
}

/// Whether a transform op may change the payload. Some that do fail to declare it.
pub fn may_rewrite(step: Op) -> bool {
    step.has(Trait::Rewrites) || !matches!(transform_op(step).legality, Legality::OnlyLooks)
}

/// Whether a `transform.sequence` or a `transform.include` carries on after a silenceable failure.
pub fn suppresses_failures(step: Op) -> bool {
    /// The value of MLIR's `FailurePropagationMode::Suppress`.
    const SUPPRESS: i64 = 2;
    step.int("failure_propagation_mode") == Some(SUPPRESS)
}
