//! Applies a schedule for its own sake: with a trace if asked, and with the run check.

use crate::run_check::{Rewrite, run_check};
use crate::trace::{StepRecord, TraceIr, Tracer};
use crate::watched::{Watcher, parse, step_allowance};
use sched_interpreter::{Checks, Observer, Program, Step, may_rewrite};
use sched_ir::{Diagnostic, Place, Severity, ops, strip_schedules};
use sched_system::watch;
use std::ops::ControlFlow;

type TraceSink<'a> = &'a dyn Fn(&StepRecord);

/// What to do besides applying the schedule.
#[derive(Default)]
pub struct ApplyOptions<'a> {
    /// Whether a schedule in the payload's file stays in the output.
    pub keep_schedule: bool,
    /// The number of the step after which the schedule ends.
    pub stop_after: Option<usize>,
    /// Who hears of each step, and what it is told of the IR.
    pub trace: Option<(TraceSink<'a>, TraceIr)>,
}

/// Applies a program's schedule, and prints the payload that it leaves. Call it in a child process.
pub fn apply(program: &Program, options: &ApplyOptions, on_remark: &dyn Fn(Diagnostic)) -> Result<String, Diagnostic> {
    let module = parse(program)?;
    let tracer = options.trace.map(|(sink, ir)| Tracer::new(sink, ir));
    let mut observer = Applying {
        watcher: Watcher::new(program, on_remark),
        tracer,
        stop_after: options.stop_after,
        rewrites: Vec::new(),
        steps: 0,
    };
    let findings = program.apply(&module, &mut observer)?;
    if let Some(wanted) = options.stop_after
        && wanted > observer.steps
    {
        let message = format!("there is no step {wanted} to stop after: the last is {}", observer.steps);
        on_remark(Diagnostic::new(Severity::Warning, None, message));
    }
    watch("printing", Place::start_of(program.payload.name()), step_allowance(program));
    let kept = options.keep_schedule.then(|| module.to_string());
    strip_schedules(&module);
    if program.checks == Checks::Run
        && let Some(note) = run_check(program, &module, &observer.rewrites, findings)?
    {
        on_remark(note);
    }
    Ok(kept.unwrap_or_else(|| module.to_string()))
}

struct Applying<'a> {
    watcher: Watcher<'a>,
    tracer: Option<Tracer<'a>>,
    stop_after: Option<usize>,
    /// The steps that may have changed the payload, in the order in which they ended.
    rewrites: Vec<Rewrite>,
    /// The number of the last step that has begun.
    steps: usize,
}

impl Observer for Applying<'_> {
    fn before(&mut self, step: Step) {
        self.steps = step.number;
        if let Some(tracer) = &mut self.tracer {
            tracer.before(step);
        }
        self.watcher.before(step);
    }

    fn after(&mut self, step: Step, failure: Option<&Diagnostic>) -> ControlFlow<()> {
        if let Some(tracer) = &mut self.tracer {
            tracer.after(step, failure);
        }
        let is_leaf = step.number == self.steps;
        if (is_leaf && !step.tentative && may_rewrite(step.op)) || step.op.is(ops::TRANSFORM_ALTERNATIVES) {
            self.rewrites.push(Rewrite { number: step.number, name: step.op.name().as_str(), place: step.op.place() });
        }
        if self.stop_after == Some(step.number) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn remark(&mut self, remark: Diagnostic) {
        self.watcher.remark(remark);
    }

    fn prints(&self) -> bool {
        true
    }
}
