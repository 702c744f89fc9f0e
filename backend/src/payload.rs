//! A payload on its way from files to a kernel, with each stage reported to the watching parent.

use crate::isolate::watch;
use crate::native::{Object, compile};
use crate::signature::Signature;
use crate::target::Target;
use crate::workload::Workload;
use sched_interpreter::ir::{Module, Op};
use sched_interpreter::{Diagnostic, Observer, Place, Program, strip_schedules};
use std::time::Duration;

/// How long parsing or one transform op may take: far more than any sound one needs.
fn step_allowance(program: &Program) -> Duration {
    let megabytes = program.sources().iter().map(|source| source.text().len()).sum::<usize>() as f64 / 1e6;
    Duration::from_secs_f64(10.0 + 30.0 * megabytes)
}

struct Watcher<'a> {
    allowed: Duration,
    on_remark: &'a dyn Fn(Diagnostic),
}

impl Observer for Watcher<'_> {
    fn step(&mut self, step: Op) {
        watch(&format!("MLIR's `{}`", step.name()), step.place(), self.allowed);
    }

    fn remark(&mut self, remark: Diagnostic) {
        (self.on_remark)(remark);
    }
}

fn parse(program: &Program) -> Result<Module, Diagnostic> {
    watch("parsing", Place::start_of(program.payload.name()), step_allowance(program));
    program.parse_payload()
}

fn run_schedule(program: &Program, module: &Module, on_remark: &dyn Fn(Diagnostic)) -> Result<(), Diagnostic> {
    let allowed = step_allowance(program);
    watch(
        "loading the schedule",
        Place::start_of(program.schedule.as_ref().unwrap_or(&program.payload).name()),
        allowed,
    );
    program.apply(module, &mut Watcher { allowed, on_remark })
}

/// Applies a program's schedule, and prints the payload that it leaves.
pub fn apply(program: &Program, keep_schedule: bool, on_remark: &dyn Fn(Diagnostic)) -> Result<String, Diagnostic> {
    let module = parse(program)?;
    run_schedule(program, &module, on_remark)?;
    watch("printing", Place::start_of(program.payload.name()), step_allowance(program));
    if !keep_schedule {
        strip_schedules(&module);
    }
    Ok(module.to_string())
}

/// A parsed payload that has a function to run.
pub struct Payload {
    module: Module,
    /// The function's interface.
    pub signature: Signature,
    /// The size of its computation.
    pub workload: Workload,
}

impl Payload {
    /// Parses the payload of `program`, and leaves its schedule aside.
    pub fn load(program: &Program) -> Result<Payload, Diagnostic> {
        let module = parse(program)?;
        let signature = Signature::of(&module)?;
        let workload = Workload::of(signature.function(&module)?);
        Ok(Payload { module, signature, workload })
    }

    /// The function, before any schedule.
    pub fn function(&self) -> Op {
        self.signature.function(&self.module).expect("the signature came from this module")
    }

    /// A copy of the payload with no schedule in it or applied to it.
    pub(crate) fn unscheduled(&self) -> Module {
        let module = self.module.clone();
        strip_schedules(&module);
        module
    }

    /// Whether `program`, from which this payload came, has a schedule.
    pub fn has_schedule(&self, program: &Program) -> bool {
        program.has_schedule(&self.module)
    }

    /// A copy of the payload, under the schedule of `program` if it has one.
    pub fn scheduled(&self, program: &Program, on_remark: &dyn Fn(Diagnostic)) -> Result<Module, Diagnostic> {
        let module = self.module.clone();
        if self.has_schedule(program) {
            run_schedule(program, &module, on_remark)?;
        }
        strip_schedules(&module);
        Ok(module)
    }

    /// Compiles what [`Payload::scheduled`] gives.
    pub fn compile(
        &self,
        program: &Program,
        target: &Target,
        on_remark: &dyn Fn(Diagnostic),
    ) -> Result<Object, Diagnostic> {
        compile(self.scheduled(program, on_remark)?, &self.signature, target)
    }

    /// Tells the watching parent that the function is about to run `calls` times.
    pub fn watch_calls(&self, what: &str, calls: u32) {
        // A tenth of a microsecond an operation is slower than any kernel that is not stuck.
        let seconds = self.workload.operations.map_or(3600.0, |operations| 60.0 + operations * 1e-7);
        watch(what, self.signature.place.clone(), Duration::from_secs_f64(seconds.min(1e6)) * calls);
    }
}
