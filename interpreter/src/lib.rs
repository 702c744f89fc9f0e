//! Applies a transform-dialect schedule to a payload.
//!
//! - [`Program`] loads the files and is the way in.
//! - `walk` steps through the schedule. Rust runs its control flow, and MLIR's own ops do each rewrite.
//! - `handles` knows which handles are stale, and explains a use after consume. `check` predicts that
//!   without a payload.
//! - `legality` decides whether each rewrite keeps the payload's meaning.
//! - [`Template`] finds the knobs of a schedule and sets them, and `ablation` takes steps out of one.
//!
//! No transform op is given a stale handle, and every failure is a diagnostic at a schedule line.
//! MLIR itself may still crash, so callers run all of this in a child process. This crate knows
//! nothing of machine code, time, search or export.

mod ablation;
mod check;
mod describe;
mod handles;
mod legality;
mod names;
mod program;
mod template;
mod walk;

pub use describe::{HandleSummary, PayloadSummary, Step, loop_nest};
pub use legality::{Findings, may_rewrite};
pub use names::Names;
pub use program::{Checks, DIMS, FUNCTION, Program};
pub use template::{Selection, Template};
pub use walk::{Observer, suppresses_failures};
