//! A payload on its way from files to a kernel, with each stage reported to the watching parent.

use crate::isolate::watch;
use crate::native::{Kernel, Object, Part, compile_parts};
use crate::signature::{Signature, entry_function};
use crate::target::Target;
use crate::workload::Workload;
use sched_interpreter::ir::{Attr, Module, Op, Value};
use sched_interpreter::{
    Diagnostic, Dim, Dimensions, InputFile, Observer, Place, Program, SizeRule, Source, Step, dynamic_axes,
    strip_schedules,
};
use std::cell::RefCell;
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

/// Applies the schedule of `program` to `module`, and tells the watching parent of each step.
pub fn apply_watched(program: &Program, module: &Module, on_remark: &dyn Fn(Diagnostic)) -> Result<(), Diagnostic> {
    program.apply(module, &mut Watcher::new(program, on_remark)).map(drop)
}

pub(crate) fn parse(program: &Program) -> Result<Module, Diagnostic> {
    watch("parsing", Place::start_of(program.payload.name()), step_allowance(program));
    program.parse_payload()
}

/// A parsed payload that has a function to run.
pub struct Payload {
    module: Module,
    /// Its file.
    pub source: Source,
    /// The arguments to check and time it on, if the user has given any.
    pub(crate) inputs: Vec<InputFile>,
    /// The function's interface.
    pub signature: Signature,
    /// The size of its computation. With dynamic sizes, the operations are the mean over those that are timed.
    pub workload: Workload,
    /// The ranges of its independent sizes, and the values of those that are fixed.
    pub dims: Vec<Dim>,
    dimensions: RefCell<Dimensions>,
    is_dynamic: bool,
}

impl Payload {
    /// Parses the payload of `program`, and leaves its schedule aside.
    pub fn load(program: &Program) -> Result<Payload, Diagnostic> {
        let module = parse(program)?;
        let (function, mut dims) = (entry_function(&module)?, program.dims.clone());
        let is_dynamic = !dynamic_axes(function).is_empty();
        if is_dynamic {
            let is_missing = |recorded: &Dim| !program.dims.iter().any(|given| given.has_axis_of(*recorded));
            dims.extend(program.recorded_dims()?.into_iter().filter(is_missing));
        }
        let mut dimensions = Dimensions::infer(function, &dims)?;
        let (signature, workload) = (Signature::of(function, &mut dimensions)?, Workload::of(function));
        let arguments = function.body().map_or_default(|body| body.args());
        let fixed = |dim: Dim| {
            let rule = dimensions.rule(arguments[dim.argument], dim.axis).filter(SizeRule::is_constant)?;
            is_dynamic.then(|| Dim::fixed(dim.argument, dim.axis, rule.at(&[])))
        };
        let dims = signature.sizes.iter().copied().chain(dims.into_iter().filter_map(fixed)).collect();
        let mut payload = Payload {
            module,
            source: program.payload.clone(),
            inputs: program.inputs.clone(),
            signature,
            workload,
            dims,
            dimensions: dimensions.into(),
            is_dynamic,
        };
        if is_dynamic {
            let timed = payload.signature.timed_sizes();
            let total: Option<f64> = timed.iter().map(|sizes| payload.workload_at(sizes).operations).sum();
            let largest = payload.workload_at(&payload.signature.largest_sizes());
            payload.workload = Workload { operations: total.map(|total| total / timed.len() as f64), ..largest };
        }
        Ok(payload)
    }

    /// The position and the axis of each dynamic size of an argument.
    pub fn dynamic_axes(program: &Program) -> Result<Vec<(usize, usize)>, Diagnostic> {
        let module = parse(program)?;
        Ok(dynamic_axes(entry_function(&module)?)
            .into_iter()
            .map(|(argument, axis)| (argument.position(), axis))
            .collect())
    }

    /// The sizes in a rewritten copy of the function.
    pub fn dimensions_in(&self, function: Op) -> Dimensions {
        self.dimensions.borrow().carried_to(function)
    }

    /// The size of the computation for one value of each independent size.
    pub(crate) fn workload_at(&self, sizes: &[i64]) -> Workload {
        let mut size_of = |value, axis| self.dimensions.borrow_mut().rule(value, axis).map(|rule| rule.at(sizes));
        Workload::with_sizes(self.function(), &mut size_of)
    }

    /// The size of the weights that ops take as operands. A table that is only looked into does not count.
    pub fn weight_bytes(&self) -> usize {
        let constants = self.module.op().find_all("arith.constant").into_iter().map(|op| op.result(0));
        let read = constants.filter(|value| value.users().iter().any(|user| !user.is("tensor.extract")));
        read.filter_map(Value::weights).map(<[u8]>::len).sum()
    }

    /// The function, before any schedule.
    pub fn function(&self) -> Op {
        self.signature.function(&self.module).expect("the signature came from this module")
    }

    /// A copy of the payload with no schedule in it or applied to it.
    pub fn unscheduled(&self) -> Module {
        let module = self.module.clone();
        strip_schedules(&module);
        module
    }

    /// The payload as text that does not depend on its names, comments, layout or resources.
    pub fn structure(&self) -> String {
        let module = self.unscheduled();
        let function = self.signature.function(&module).expect("the signature came from this module");
        function.set_attr("sym_name", Attr::string("payload"));
        self.dims.iter().fold(module.op().print_without_resources(), |text, dim| format!("{text} {dim}"))
    }

    /// Whether `program`, from which this payload came, has a schedule.
    pub fn has_schedule(&self, program: &Program) -> bool {
        program.has_schedule(&self.module)
    }

    /// A copy of the payload, under the schedule of `program` if it has one.
    pub fn scheduled(&self, program: &Program, on_remark: &dyn Fn(Diagnostic)) -> Result<Module, Diagnostic> {
        let module = self.module.clone();
        if self.has_schedule(program) {
            apply_watched(program, &module, on_remark)?;
        }
        strip_schedules(&module);
        Ok(module)
    }

    /// The scheduled payload for each run of sizes that the schedule of `program` tells apart, smallest first.
    pub fn parts(&self, program: &Program, on_remark: &dyn Fn(Diagnostic)) -> Result<Vec<Part>, Diagnostic> {
        let Signature { sizes, parameters, .. } = &self.signature;
        let (variants, recorded) = match self.is_dynamic {
            true => (program.variants()?, program.recorded_dims()?),
            false => (vec![(program.clone(), i64::MAX)], Vec::new()),
        };
        // A size that had a range when the thresholds were found, and is fixed now, still counts towards them.
        let is_fixed = |dim: &&Dim| dim.low < dim.high && !sizes.iter().any(|open| open.has_axis_of(**dim));
        let size = |dim: &Dim| parameters.get(dim.argument)?.ty.shape.get(dim.axis).copied();
        let fixed = recorded.iter().filter(is_fixed).filter_map(size).fold(1, i64::saturating_mul).max(1);
        let [least, most] =
            [|dim: &Dim| dim.low, |dim: &Dim| dim.high].map(|end| sizes.iter().map(end).fold(1, i64::saturating_mul));
        let (mut parts, mut from) = (Vec::new(), least);
        for (variant, up_to) in variants {
            let up_to = (up_to / fixed).min(most);
            let narrowed = match sizes[..] {
                [dim] => dim.within(from, up_to).map(|dim| vec![dim]),
                _ => (from <= up_to).then(|| sizes.clone()),
            };
            let Some(sizes) = narrowed else { continue };
            let signature = Signature { sizes, ..self.signature.clone() };
            parts.push(Part { module: self.scheduled(&variant, on_remark)?, signature, up_to });
            from = up_to.saturating_add(1);
        }
        Ok(parts)
    }

    /// Compiles what [`Payload::parts`] gives.
    pub fn compile(
        &self,
        program: &Program,
        target: &Target,
        on_remark: &dyn Fn(Diagnostic),
    ) -> Result<Object, Diagnostic> {
        compile_parts(self.parts(program, on_remark)?, &self.signature, target)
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
