//! A payload on its way from files to a kernel, with each stage reported to the watching parent.

use crate::isolate::watch;
use crate::native::{Kernel, Object, compile};
use crate::signature::Signature;
use crate::target::Target;
use crate::workload::Workload;
use sched_interpreter::ir::{Attr, Module, Op};
use sched_interpreter::{Diagnostic, Observer, Place, Program, Source, Step, strip_schedules};
use std::time::Duration;

/// How long parsing or one transform op may take: far more than any sound one needs.
pub(crate) fn step_allowance(program: &Program) -> Duration {
    let megabytes = program.sources().iter().map(|source| source.text().len()).sum::<usize>() as f64 / 1e6;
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

pub(crate) fn parse(program: &Program) -> Result<Module, Diagnostic> {
    watch("parsing", Place::start_of(program.payload.name()), step_allowance(program));
    program.parse_payload()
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

    /// The payload as text that does not depend on its names, comments or layout.
    pub fn structure(&self) -> String {
        let module = self.unscheduled();
        let function = self.signature.function(&module).expect("the signature came from this module");
        function.set_attr("sym_name", Attr::string("payload"));
        module.to_string()
    }

    /// Whether `program`, from which this payload came, has a schedule.
    pub fn has_schedule(&self, program: &Program) -> bool {
        program.has_schedule(&self.module)
    }

    /// A copy of the payload, under the schedule of `program` if it has one.
    pub fn scheduled(&self, program: &Program, on_remark: &dyn Fn(Diagnostic)) -> Result<Module, Diagnostic> {
        let module = self.module.clone();
        if self.has_schedule(program) {
            program.apply(&module, &mut Watcher::new(program, on_remark))?;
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
        watch(what, self.signature.place.clone(), self.workload.longest_call() * calls);
    }
}

/// Compiles and loads a small kernel, so that the children of this process find MLIR and LLVM set up.
pub fn warm_up(target: &Target) -> Result<(), Diagnostic> {
    let program = Program::new(Source::new("<warm-up>", include_str!("warm_up.mlir")), None);
    Kernel::load(&Payload::load(&program)?.compile(&program, target, &drop)?).map(drop)
}
