//! Applies a transform-dialect schedule to a payload.
//!
//! - [`Program`] loads the files and is the way in.
//! - `table` has one row for each transform op, a [`TransformOp`], which all that follows reads. `lists` describes the
//!   numbers that an op takes.
//! - `walk` steps through the schedule. Rust runs its control flow, and MLIR's own ops do each rewrite.
//! - `handles` knows which handles are stale, and explains a use after consume. `check` predicts that
//!   without a payload.
//! - `legality` decides whether each rewrite keeps the payload's meaning.
//! - [`Template`] finds the knobs of a schedule and sets them, and `ablation` takes steps out of one.
//!   `formula` evaluates the constraints on knobs.
//! - `names` finds handles in the schedule's text, and `describe` sums up a [`Step`] for an [`Observer`].
//!
//! No transform op is given a stale handle, and every failure is a diagnostic at a schedule line.
//! MLIR itself may still crash, so callers run all of this in a child process. This crate knows
//! nothing of machine code, time, search or export.

mod ablation;
mod check;
mod describe;
mod formula;
mod handles;
mod legality;
mod lists;
mod names;
mod program;
mod table;
mod template;
mod walk;

pub use describe::{HandleSummary, PayloadSummary, Step, loop_nest};
pub use legality::Findings;
pub use names::Names;
pub use program::{DIMS, FUNCTION, Program};
pub use table::{TransformOp, may_rewrite, suppresses_failures, transform_op};
pub use template::{Selection, Template};
pub use walk::{Checks, Observer};
