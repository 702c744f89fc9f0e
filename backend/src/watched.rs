//! Parses payloads and applies schedules in a child process, and tells its parent what is running.
//!
//! If MLIR crashes or hangs, the parent can then name the step and its line.

use sched_interpreter::{Observer, Program, Step};
use sched_ir::{Diagnostic, Module, Place};
use sched_system::watch;
use std::time::Duration;

/// How long parsing or one transform op may take: far more than any sound one needs.
pub(crate) fn step_allowance(program: &Program) -> Duration {
    let bytes: usize = program.sources().iter().map(|source| source.text().len()).sum();
    let megabytes = bytes as f64 / 1e6;
    Duration::from_secs_f64(10.0 + 30.0 * megabytes)
}

/// Tells the parent which step is running, and passes remarks on.
pub(crate) struct Watcher<'a> {
    allowed: Duration,
    on_remark: &'a dyn Fn(Diagnostic),
}

impl<'a> Watcher<'a> {
    pub fn new(program: &Program, on_remark: &'a dyn Fn(Diagnostic)) -> Self {
        let allowed = step_allowance(program);
        watch("loading the schedule", Place::start_of(program.schedule_file().name()), allowed);
        Watcher { allowed, on_remark }
    }
}

impl Observer for Watcher<'_> {
    fn before(&mut self, step: Step) {
        watch(&format!("MLIR's `{}`", step.op.name()), step.op.place(), self.allowed);
    }

    fn remark(&mut self, remark: Diagnostic) {
        (self.on_remark)(remark);
    }
}

/// Applies the schedule of `program` to `module`, and tells the watching parent of each step.
pub fn apply_watched(program: &Program, module: &Module, on_remark: &dyn Fn(Diagnostic)) -> Result<(), Diagnostic> {
    program.apply(module, &mut Watcher::new(program, on_remark)).map(drop)
}

/// Parses the payload of `program`, and tells the watching parent so.
pub(crate) fn parse(program: &Program) -> Result<Module, Diagnostic> {
    watch("parsing", Place::start_of(program.payload.name()), step_allowance(program));
    program.parse_payload()
}
