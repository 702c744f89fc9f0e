//! A record of what each step of a schedule did.

use sched_interpreter::{HandleSummary, Step, loop_nest};
use sched_ir::{Diagnostic, Op, Place, Trait};
use serde::Serialize;
use std::time::Instant;

/// What a trace shows of the payload after each rewrite.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TraceIr {
    /// Nothing.
    None,
    /// The lines that changed.
    Diff,
    /// Its loops, and the work in them.
    Loops,
}

/// One step. A step that runs others is reported twice: when the first inner step begins, and at its end.
#[derive(Clone, Serialize)]
pub struct StepRecord {
    /// The version of this form.
    pub format: u32,
    /// Its position among all steps, from 1.
    pub number: usize,
    /// How many steps are running around it.
    pub depth: usize,
    /// The transform op's name.
    pub op: &'static str,
    /// Where it stands.
    pub place: Option<Place>,
    /// The operands that it only reads, as they were before it.
    pub read: Vec<HandleSummary>,
    /// The operands that it consumes, as they were before it.
    pub consumed: Vec<HandleSummary>,
    /// Its results.
    pub made: Vec<HandleSummary>,
    /// How long it took, with its checks. `None` while it is still running.
    pub seconds: Option<f64>,
    /// The silenceable failure that it ended in.
    pub failure: Option<String>,
    /// The payload, if it changed and was asked for.
    pub ir: Option<String>,
}

/// A step that has begun and not ended.
struct Running {
    record: StepRecord,
    start: Instant,
    /// Whether the sink has heard that it has begun.
    is_reported: bool,
}

/// Reports each step to a sink.
pub(crate) struct Tracer<'a> {
    sink: &'a dyn Fn(&StepRecord),
    ir: TraceIr,
    /// The steps that are running, outermost first.
    running: Vec<Running>,
    /// The payload as it was last seen.
    seen: Option<String>,
}

impl<'a> Tracer<'a> {
    pub fn new(sink: &'a dyn Fn(&StepRecord), ir: TraceIr) -> Self {
        Tracer { sink, ir, running: Vec::new(), seen: None }
    }

    pub fn before(&mut self, step: Step) {
        if let Some(outer) = self.running.last_mut()
            && !outer.is_reported
        {
            (self.sink)(&outer.record);
            outer.is_reported = true;
        }
        if self.seen.is_none() {
            self.seen = self.render(step.root);
        }
        let record = StepRecord {
            format: 1,
            number: step.number,
            depth: step.depth,
            op: step.op.name().as_str(),
            place: step.op.place(),
            read: step.operands(false),
            consumed: step.operands(true),
            made: Vec::new(),
            seconds: None,
            failure: None,
            ir: None,
        };
        self.running.push(Running { record, start: Instant::now(), is_reported: false });
    }

    pub fn after(&mut self, step: Step, failure: Option<&Diagnostic>) {
        let Running { record, start, .. } = self.running.pop().expect("each step that ends has begun");
        let seconds = Some(start.elapsed().as_secs_f64());
        let ir = if step.op.has(Trait::Rewrites) { self.show_change(step.root) } else { None };
        let failure = failure.map(|failure| failure.message.clone());
        (self.sink)(&StepRecord { made: step.results(), seconds, failure, ir, ..record });
    }

    /// What the trace shows of the payload, if that has changed since it was last seen.
    fn show_change(&mut self, root: Op) -> Option<String> {
        let now = self.render(root)?;
        if self.seen.as_ref() == Some(&now) {
            return None;
        }
        let before = self.seen.replace(now.clone());
        if self.ir == TraceIr::Diff
            && let Some(before) = before
        {
            let diff = similar::TextDiff::from_lines(&before, &now);
            return Some(diff.unified_diff().context_radius(2).to_string());
        }
        Some(now)
    }

    fn render(&self, root: Op) -> Option<String> {
        match self.ir {
            TraceIr::None => None,
            TraceIr::Diff => Some(root.to_string()),
            TraceIr::Loops => Some(loop_nest(root)),
        }
    }
}

impl Drop for Tracer<'_> {
    /// Shows the step that ended the schedule with an error.
    fn drop(&mut self) {
        if let Some(Running { record, is_reported: false, .. }) = self.running.last() {
            (self.sink)(record);
        }
    }
}
