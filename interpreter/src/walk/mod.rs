//! Walks a schedule one op at a time. Rust runs the control flow; MLIR runs each rewrite.
//!
//! `walker` runs one op, with `checking` before and after it. `control` and `matchers` implement the ops that run other
//! ops. `failure` words the errors, and an [`Observer`] hears of each step.

mod checking;
mod control;
mod failure;
mod matchers;
mod observer;
mod walker;

pub use checking::Checks;
pub(crate) use checking::invalid_result;
pub use observer::Observer;
pub(crate) use walker::Bindings;

use crate::legality::Findings;
use crate::names::Names;
use crate::table::Control;
use sched_ir::{Diagnostic, Op};
use walker::{Runner, Walker};

/// Runs the named sequence `entry`, whose first argument is the payload's root.
pub(crate) fn run(
    entry: Op,
    arguments: Bindings,
    checks: Checks,
    names: Names,
    observer: &mut dyn Observer,
) -> Result<Findings, Diagnostic> {
    let root = arguments[0][0].op().expect("the root is an op");
    Walker::new(entry, root, checks, names, observer, runner_for).run_entry_point(entry, &arguments)
}

fn runner_for(control: Control) -> Runner {
    match control {
        Control::Sequence => control::sequence,
        Control::Include => control::include,
        Control::Foreach => control::foreach,
        Control::Alternatives => control::alternatives,
        Control::SelectedAlternative => control::selected_alternative,
        Control::Constraint => control::constraint,
        Control::ForeachMatch => matchers::foreach_match,
        Control::CollectMatching => matchers::collect_matching,
    }
}
