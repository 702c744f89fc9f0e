//! A payload on its way from files to a kernel, with each stage reported to the watching parent.

use crate::native::{Kernel, Object, Part, compile_parts};
use crate::sizes::settle;
use crate::workload::Workload;
use sched_frontend::{Harness, choose_function, computing_functions, finish, stage};
use sched_interpreter::{Observer, Program, Step};
use sched_ir::memory::may_be_written;
use sched_ir::{
    Attr, Diagnostic, Dim, Dimensions, InputFile, Module, Op, Place, Role, Severity, Signature, SizeRule, Source,
    Value, dynamic_axes, ops, strip_schedules,
};
use sched_machine::Target;
use sched_system::watch;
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

/// The one function of `module` that `program` is about.
pub fn chosen_function(module: &Module, program: &Program) -> Result<Op, Diagnostic> {
    let mut name = program.function.clone();
    if name.is_none() && module.functions().len() > 1 {
        name = program.recorded_function()?.filter(|recorded| module.function(recorded).is_some());
    }
    choose_function(module, name.as_deref())
}

/// The names of the functions in the payload's file that compute. Call it in a child process.
pub fn function_names(program: &Program) -> Result<Vec<String>, Diagnostic> {
    let module = parse(program)?;
    let functions = computing_functions(&module)?;
    Ok(functions.into_iter().filter_map(|function| function.symbol_name()).map(str::to_owned).collect())
}

/// The function of a file that is to be run.
pub struct Payload {
    /// All of the file.
    file: Module,
    /// The same with the function staged, if that differs. Schedules are applied to this.
    staged: Option<Module>,
    /// The function's kernel, without a schedule.
    kernel: Module,
    /// Its file.
    pub source: Source,
    /// What stands around the function there.
    pub harness: Harness,
    /// What a user should know of how it is compiled and timed.
    pub notes: Vec<Diagnostic>,
    /// The arguments to check and time it on, if the user has given any.
    pub(crate) inputs: Vec<InputFile>,
    /// The values that its integer sizes have in checks and timings, by position.
    pub(crate) integers: Vec<(usize, i64)>,
    /// The function's interface.
    pub signature: Signature,
    /// The size of its computation. With dynamic sizes, the operations are the mean over those that are timed.
    pub workload: Workload,
    /// The ranges of its independent sizes, and the values of those that are fixed.
    pub dims: Vec<Dim>,
    dimensions: Dimensions,
    is_dynamic: bool,
}

/// The kernel of a function, and what it was made from.
struct Cut {
    file: Module,
    staged: Option<Module>,
    harness: Harness,
    kernel: Module,
    function: Op,
    dead_work: Vec<Place>,
}

impl Cut {
    fn of(program: &Program) -> Result<Cut, Diagnostic> {
        let file = parse(program)?;
        let name = chosen_function(&file, program)?.symbol_name().unwrap_or_default();
        let staged = file.clone();
        let harness = stage(&staged, name)?;
        let (kernel, dead_work) = finish(staged.function(name).expect("staging keeps the function"))?;
        let function = kernel.function(name).expect("the kernel is that function");
        Ok(Cut { file, staged: harness.has_changed.then_some(staged), harness, kernel, function, dead_work })
    }
}

impl Payload {
    /// Parses the payload of `program`, and leaves its schedule aside.
    pub fn load(program: &Program) -> Result<Payload, Diagnostic> {
        let Cut { file, staged, harness, kernel, function, dead_work } = Cut::of(program)?;
        let mut settled = settle(function, &file, program)?;
        let describe = |dims: &[Dim]| {
            let mut dimensions = Dimensions::infer(function, dims)?;
            Ok::<_, Diagnostic>((Signature::of(function, &mut dimensions)?, dimensions))
        };
        let (mut signature, mut dimensions) = match describe(&settled.dims) {
            // The size of a result may follow from an integer.
            Err(_) if !settled.trial_integers.is_empty() => {
                settled.fix_integers();
                describe(&settled.dims)?
            }
            described => described?,
        };
        // The interface is that of the function as it is written, where any callee may write to a memref.
        let written = signature.function(staged.as_ref().unwrap_or(&file))?.body().map_or_default(|body| body.args());
        for argument in written.into_iter().filter(|argument| argument.ty().is_memref() && may_be_written(*argument)) {
            signature.parameters[argument.position()].role = Role::InOut;
        }

        let (arguments, is_dynamic) =
            (function.body().map_or_default(|body| body.args()), !dynamic_axes(function).is_empty());
        let fixed = |dim: &Dim| {
            let argument = Some(arguments[dim.argument]).filter(|argument| argument.ty().is_array() && is_dynamic)?;
            let rule = dimensions.rule(argument, dim.axis).filter(SizeRule::is_constant)?;
            Some(Dim::fixed(dim.argument, dim.axis, rule.at(&[])))
        };
        let mut dims: Vec<_> = signature.sizes.iter().copied().chain(settled.dims.iter().filter_map(fixed)).collect();
        dims.extend(signature.integers.iter().map(|(position, value)| Dim::fixed(*position, 0, *value)));
        let trial_integers = settled.trial_integers.iter().map(|dim| (dim.argument, dim.low));
        let left_out = harness.describe(&signature.name).map(|line| Diagnostic::new(Severity::Note, None, line));
        let mut payload = Payload {
            file,
            staged,
            kernel,
            source: program.payload.clone(),
            harness,
            notes: left_out.into_iter().chain(settled.notes).chain(dead_work_warning(&dead_work)).collect(),
            inputs: program.inputs.clone(),
            integers: signature.integers.iter().copied().chain(trial_integers).collect(),
            workload: Workload::default(),
            signature,
            dims,
            dimensions,
            is_dynamic,
        };
        payload.workload = payload.timed_workload();
        if let Some(place) = payload.workload.uncounted.clone().filter(|_| program.inputs.is_empty()) {
            let message =
                "how much work this does is known only at run time, so the times hold for random inputs alone";
            let warning = Diagnostic::new(Severity::Warning, Some(place), message);
            payload.notes.push(warning.with_help("give real arguments with `--input`"));
        }
        Ok(payload)
    }

    /// The position and the axis of each dynamic size of an argument.
    pub fn dynamic_axes(program: &Program) -> Result<Vec<(usize, usize)>, Diagnostic> {
        let cut = Cut::of(program)?;
        Ok(dynamic_axes(cut.function).into_iter().map(|(argument, axis)| (argument.position(), axis)).collect())
    }

    fn timed_workload(&self) -> Workload {
        let largest = self.workload_at(&self.signature.largest_sizes());
        if self.signature.sizes.is_empty() {
            return largest;
        }
        let timed = self.signature.timed_sizes();
        let total: Option<f64> = timed.iter().map(|sizes| self.workload_at(sizes).operations).sum();
        Workload { operations: total.map(|total| total / timed.len() as f64), ..largest }
    }

    /// The sizes in a rewritten copy of the function.
    pub fn dimensions_in(&self, function: Op) -> Dimensions {
        self.dimensions.carried_to(function)
    }

    /// The size of the computation for one value of each independent size.
    fn workload_at(&self, sizes: &[i64]) -> Workload {
        Workload::of(self.function(), &self.signature.at(sizes), &self.integers)
    }

    /// The size of the weights that ops take as operands. A table that is only looked into does not count.
    pub fn weight_bytes(&self) -> usize {
        let constants = self.kernel.op().find_all(ops::ARITH_CONSTANT).into_iter().map(|op| op.result(0));
        let read = constants.filter(|value| value.users().iter().any(|user| !user.is(ops::TENSOR_EXTRACT)));
        read.filter_map(Value::weights).map(<[u8]>::len).sum()
    }

    /// The kernel's function, before any schedule.
    pub fn function(&self) -> Op {
        self.signature.function(&self.kernel).expect("the signature came from this module")
    }

    /// The function as its file has it.
    pub fn function_in_file(&self) -> Op {
        self.signature.function(&self.file).expect("it was chosen from this module")
    }

    /// A copy of the kernel, with no schedule.
    pub fn unscheduled(&self) -> Module {
        self.kernel.clone()
    }

    /// A copy of the file as schedules see it.
    pub fn staged(&self) -> Module {
        self.staged.as_ref().unwrap_or(&self.file).clone()
    }

    /// The payload as text that does not depend on its names, comments, layout or resources.
    pub fn structure(&self) -> String {
        let module = self.file.clone();
        strip_schedules(&module);
        let function = self.signature.function(&module).expect("the signature came from this module");
        function.set_attr("sym_name", Attr::string("payload"));
        let text = self.dims.iter().fold(module.op().print_without_resources(), |text, dim| format!("{text} {dim}"));
        self.integers.iter().fold(text, |text, (position, value)| format!("{text} {position}={value}"))
    }

    /// Whether `program`, from which this payload came, has a schedule.
    pub fn has_schedule(&self, program: &Program) -> bool {
        program.has_schedule(&self.file)
    }

    /// The kernel, under the schedule of `program` if it has one.
    pub fn scheduled(&self, program: &Program, on_remark: &dyn Fn(Diagnostic)) -> Result<Module, Diagnostic> {
        if !self.has_schedule(program) {
            return Ok(self.unscheduled());
        }
        if self.file.functions().len() > 1
            && let Some(other) = program.recorded_function()?.filter(|name| *name != self.signature.name)
        {
            let message = format!("this schedule was tuned for `@{other}`, not for `@{}`", self.signature.name);
            return Err(Diagnostic::error(Place::start_of(program.schedule_file().name()), message));
        }
        let module = self.staged();
        apply_watched(program, &module, on_remark)?;
        Ok(finish(self.signature.function(&module)?)?.0)
    }

    /// Refuses a schedule that suits the kernel, but cannot be applied to the file with its harness.
    pub fn check_applies_to_file(&self, program: &Program) -> Result<(), Diagnostic> {
        match self.staged {
            Some(_) => apply_watched(program, &self.file.clone(), &drop),
            None => Ok(()),
        }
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
        let size = |dim: &Dim| parameters.get(dim.argument)?.seen_type().shape.get(dim.axis).copied();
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

fn dead_work_warning(places: &[Place]) -> Option<Diagnostic> {
    let (last, earlier) = places.split_last()?;
    let others = match earlier {
        [] => String::new(),
        [only] => format!(". Nor is the op at line {}", only.line),
        [first, ..] => format!(". Nor are {} more ops, from line {} on", earlier.len(), first.line),
    };
    let message = format!("nothing uses what this computes, so it is neither timed nor counted{others}");
    Some(Diagnostic::new(Severity::Warning, Some(last.clone()), message))
}

/// Compiles and loads a small kernel, so that the children of this process find MLIR and LLVM set up.
pub fn warm_up(target: &Target) -> Result<(), Diagnostic> {
    let program = Program::new(Source::new("<warm-up>", include_str!("warm_up.mlir")), None);
    Kernel::load(&Payload::load(&program)?.compile(&program, target, &drop)?).map(drop)
}
