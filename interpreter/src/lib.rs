//! Applies a transform-dialect schedule to a payload.
//!
//! - [`Program`] loads the files and is the way in.
//! - `walk` steps through the schedule. Rust runs its control flow, and MLIR's own ops do each rewrite.
//! - `handles` knows which handles are stale, and explains a use after consume. `check` predicts that
//!   without a payload.
//! - `legality` decides whether each rewrite keeps the payload's meaning, from what `analysis` knows of it.
//! - [`Dimensions`] works out dynamic sizes from their ranges, and [`Prover`] what holds at one op.
//! - [`Template`] finds the knobs of a schedule and sets them, and `ablation` takes steps out of one.
//! - `export` writes schedules as a C++ pass or as one transform library.
//! - [`ir`] is the handle layer over MLIR that all crates use, and holds all of this crate's unsafe code.
//!
//! No transform op is given a stale handle, and every failure is a [`Diagnostic`] at a schedule line.
//! MLIR itself may still crash, so callers run all of this in a child process. This crate knows
//! nothing of machine code, time or search.

mod ablation;
mod analysis;
mod check;
mod describe;
mod diagnostic;
mod export;
mod handles;
pub mod ir;
mod legality;
mod names;
mod program;
mod renamed;
mod source;
mod template;
mod walk;

pub use ablation::Technique;
pub use analysis::constants::{Constants, Counter, Origin};
pub use analysis::dimensions::{Dimensions, dynamic_axes};
pub use analysis::facts::Form;
pub use analysis::liveness::dead_ops;
pub use analysis::numbers::{Numbers, bounding_values};
pub use analysis::prover::Prover;
pub use analysis::ranges::{Dim, SizeRule};
pub use analysis::sizes::{Assumption, Sizes};
pub use analysis::transfers::VectorAccess;
pub use analysis::{body, memory};
pub use describe::{HandleSummary, PayloadSummary, Step, loop_nest};
pub use diagnostic::{Diagnostic, Place, Severity};
pub use export::{Case, PassFiles, PassOption, RESERVED, cpp_pass, exported_ops, transform_library};
pub use legality::{Findings, may_rewrite};
pub use names::unused_name;
pub use program::{Checks, DIMS, FUNCTION, Program, UP_TO, strip_schedules};
pub use source::{InputFile, Quoted, Source};
pub use template::{Selection, Template};
pub use walk::Observer;
