//! The way for a caller to follow a schedule while it runs.

use crate::describe::Step;
use sched_ir::Diagnostic;
use std::ops::ControlFlow;

/// Hears what a schedule does while it runs.
pub trait Observer {
    /// A transform op is about to run. Its operands are all valid.
    fn before(&mut self, _step: Step) {}

    /// A transform op has ended, perhaps in a silenceable failure. `Break` ends the schedule here.
    fn after(&mut self, _step: Step, _failure: Option<&Diagnostic>) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    /// MLIR emitted a warning or a remark.
    fn remark(&mut self, _remark: Diagnostic) {}

    /// Whether `transform.print` prints.
    fn prints(&self) -> bool {
        false
    }
}

/// The observer that ignores everything.
impl Observer for () {}
