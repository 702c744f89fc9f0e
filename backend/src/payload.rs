//! A payload on its way from files to a kernel.

use crate::native::{Kernel, Object, Part, compile_parts};
use crate::sizes::{Settled, settle};
use crate::watched::{apply_watched, parse};
use crate::workload::Workload;
use sched_frontend::{Harness, choose_function, computing_functions, finish, stage};
use sched_interpreter::Program;
use sched_ir::memory::may_be_written;
use sched_ir::{
    Attr, Diagnostic, Dim, Dimensions, Function, InputFile, Module, Op, Place, Role, Severity, Signature, Source,
    Value, dynamic_axes, ops, strip_schedules,
};
use sched_machine::Target;
use sched_system::watch;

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
    Ok(functions.into_iter().filter_map(Function::of).map(|function| function.name().to_owned()).collect())
}

/// The function of a file that is to be run.
pub struct Payload {
    /// All of the file.
    file: Module,
    /// The file with the function staged, if staging changes it. Schedules are applied to this.
    staged: Option<Module>,
    /// The function's kernel, without a schedule.
    kernel: Module,
    /// The text of the file.
    pub source: Source,
    /// What stands around the function in its file.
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
struct Extracted {
    file: Module,
    staged: Option<Module>,
    harness: Harness,
    kernel: Module,
    function: Op,
    /// The places of the ops that were dropped because nothing uses their results.
    dead_work: Vec<Place>,
}

impl Extracted {
    fn of(program: &Program) -> Result<Extracted, Diagnostic> {
        let file = parse(program)?;
        let name = chosen_function(&file, program)?.symbol_name().expect("a function has a name");
        let staged = file.clone();
        let harness = stage(&staged, name)?;
        let (kernel, dead_work) = finish(staged.function(name).expect("staging keeps the function"))?;
        let function = kernel.function(name).expect("the kernel is that function");
        Ok(Extracted { file, staged: harness.has_changed.then_some(staged), harness, kernel, function, dead_work })
    }
}

impl Payload {
    /// Parses the payload of `program`, and leaves its schedule aside.
    pub fn load(program: &Program) -> Result<Payload, Diagnostic> {
        let Extracted { file, staged, harness, kernel, function, dead_work } = Extracted::of(program)?;
        let mut settled = settle(function, &file, program)?;
        let (mut signature, mut dimensions) = match infer_signature(function, &settled.dims) {
            // The size of a result may follow from an integer.
            Err(_) if !settled.trial_integers.is_empty() => {
                settled.fix_integers();
                infer_signature(function, &settled.dims)?
            }
            inferred => inferred?,
        };
        // The interface is that of the function as it is written, where any callee may write to a memref.
        let as_written = signature.function(staged.as_ref().unwrap_or(&file))?;
        for argument in as_written.body_args() {
            if argument.ty().is_memref() && may_be_written(argument) {
                signature.parameters[argument.position()].role = Role::InOut;
            }
        }

        let is_dynamic = !dynamic_axes(function).is_empty();
        let mut dims = signature.sizes.clone();
        if is_dynamic {
            dims.extend(fixed_sizes(function, &settled, &mut dimensions));
        }
        dims.extend(signature.integers.iter().map(|(position, value)| Dim::fixed(*position, 0, *value)));

        let mut integers = signature.integers.clone();
        integers.extend(settled.trial_integers.iter().map(|dim| (dim.argument, dim.low)));

        let mut notes = Vec::new();
        notes.extend(harness.describe(&signature.name).map(|line| Diagnostic::new(Severity::Note, None, line)));
        notes.extend(settled.notes);
        notes.extend(dead_work_warning(&dead_work));

        let mut payload = Payload {
            file,
            staged,
            kernel,
            source: program.payload.clone(),
            harness,
            notes,
            inputs: program.inputs.clone(),
            integers,
            workload: Workload::default(),
            signature,
            dims,
            dimensions,
            is_dynamic,
        };
        payload.workload = payload.timed_workload();
        if program.inputs.is_empty()
            && let Some(place) = payload.workload.uncounted.clone()
        {
            let message =
                "how much work this does is known only at run time, so the times hold for random inputs alone";
            let warning = Diagnostic::new(Severity::Warning, Some(place), message);
            payload.notes.push(warning.with_help("give real arguments with `--input`"));
        }
        Ok(payload)
    }

    /// The position and the axis of each dynamic size of an argument.
    pub fn dynamic_axes(program: &Program) -> Result<Vec<(usize, usize)>, Diagnostic> {
        let extracted = Extracted::of(program)?;
        let axes = dynamic_axes(extracted.function);
        Ok(axes.into_iter().map(|(argument, axis)| (argument.position(), axis)).collect())
    }

    fn timed_workload(&self) -> Workload {
        let largest = self.workload_at(&self.signature.largest_sizes());
        if self.signature.sizes.is_empty() {
            return largest.useful();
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
        let mut text = module.op().print_without_resources();
        text.extend(self.dims.iter().map(|dim| format!(" {dim}")));
        text.extend(self.integers.iter().map(|(position, value)| format!(" {position}={value}")));
        text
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
        let (kernel, _) = finish(self.signature.function(&module)?)?;
        Ok(kernel)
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
        let (variants, recorded) = if self.is_dynamic {
            (program.variants()?, program.recorded_dims()?)
        } else {
            (vec![(program.clone(), i64::MAX)], Vec::new())
        };
        // A variant's threshold limits the product of the sizes.
        let open = &self.signature.sizes;
        let least = open.iter().map(|dim| dim.low).fold(1, i64::saturating_mul);
        let most = open.iter().map(|dim| dim.high).fold(1, i64::saturating_mul);
        let fixed_factor = self.product_of_sizes_fixed_since(&recorded);

        let mut parts = Vec::new();
        let mut from = least;
        for (variant, threshold) in variants {
            let up_to = (threshold / fixed_factor).min(most);
            let narrowed = match open[..] {
                [dim] => dim.within(from, up_to).map(|dim| vec![dim]),
                _ => (from <= up_to).then(|| open.clone()),
            };
            let Some(sizes) = narrowed else { continue };
            let signature = Signature { sizes, ..self.signature.clone() };
            parts.push(Part { module: self.scheduled(&variant, on_remark)?, signature, up_to });
            from = up_to.saturating_add(1);
        }
        Ok(parts)
    }

    /// The product of the sizes that had a range in `recorded`, when the schedule's thresholds were found, and are
    /// fixed now. They still count towards the thresholds.
    fn product_of_sizes_fixed_since(&self, recorded: &[Dim]) -> i64 {
        let Signature { sizes, parameters, .. } = &self.signature;
        let mut product: i64 = 1;
        for dim in recorded {
            let had_range = dim.low < dim.high;
            let is_still_open = sizes.iter().any(|open| open.has_axis_of(*dim));
            if had_range
                && !is_still_open
                && let Some(parameter) = parameters.get(dim.argument)
                && let Some(size) = parameter.seen_type().shape.get(dim.axis)
            {
                product = product.saturating_mul(*size);
            }
        }
        product.max(1)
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

fn infer_signature(function: Op, dims: &[Dim]) -> Result<(Signature, Dimensions), Diagnostic> {
    let mut dimensions = Dimensions::infer(function, dims)?;
    let signature = Signature::of(function, &mut dimensions)?;
    Ok((signature, dimensions))
}

/// The settled sizes of array arguments that can have only one value.
fn fixed_sizes(function: Op, settled: &Settled, dimensions: &mut Dimensions) -> Vec<Dim> {
    let arguments = function.body_args();
    let mut fixed = Vec::new();
    for dim in &settled.dims {
        let argument = arguments[dim.argument];
        if argument.ty().is_array()
            && let Some(rule) = dimensions.rule(argument, dim.axis)
            && rule.is_constant()
        {
            fixed.push(Dim::fixed(dim.argument, dim.axis, rule.at(&[])));
        }
    }
    fixed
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
    let object = Payload::load(&program)?.compile(&program, target, &drop)?;
    Kernel::load(&object).map(drop)
}
