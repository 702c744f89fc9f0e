//! Runs a payload before and after its schedule, and names the first step that changed a result.

use crate::harness::{computing_functions, finish, reached_from, stage};
use crate::inputs::{Inputs, Style};
use crate::isolate::{Death, isolate, silence, watch};
use crate::lower::{cache_friendly_order, poison_empty_tensors};
use crate::native::{Kernel, Object, compile, set_threads};
use crate::reference::Reference;
use crate::signature::Signature;
use crate::target::{Numerics, Target};
use crate::workload::Workload;
use sched_interpreter::ir::{Module, Op};
use sched_interpreter::{
    Checks, Diagnostic, Findings, Observer, Place, Program, Severity, Sizes, Step, strip_schedules,
};
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

/// An unscheduled payload does about this many operations in half a second, and each side runs twice.
const MOST_OPERATIONS: f64 = 1e9;
const MOST_BYTES: usize = 256 << 20;
/// LLVM compiles a function of about this many ops in a second.
const MOST_OPS: usize = 2500;
/// For what the three limits do not foresee, such as a loop whose trip count is data.
const TIME_LIMIT: Duration = Duration::from_secs(8);
/// What uninitialised memory holds in the unscheduled payload, and in all that is compared with it.
const POISONS: [i64; 2] = [77, -93];

/// A step that may have changed the payload.
pub(crate) struct Rewrite {
    pub number: usize,
    pub name: &'static str,
    pub place: Option<Place>,
}

/// Compares each function that the schedule changed. Returns a note if any could not be compared.
pub(crate) fn run_check(
    program: &Program,
    scheduled: &Module,
    rewrites: &[Rewrite],
    findings: Findings,
) -> Result<Option<Diagnostic>, Diagnostic> {
    if rewrites.is_empty() {
        return Ok(None);
    }
    let mut skipped = Vec::new();
    if let Some(assertion) = findings.assertions.first() {
        skipped.push(format!(
            "at {}, {}",
            assertion.place.as_ref().map_or("one step".to_owned(), Place::to_string),
            assertion.message
        ));
    } else {
        // Each child has a deadline of its own.
        watch("the run check", Place::start_of(program.payload.name()), Duration::MAX);
        set_threads(1);
        let (original, deadline) = (program.parse_payload()?, Instant::now() + TIME_LIMIT);
        strip_schedules(&original);
        let functions = defined_functions(&original);
        let counterparts = defined_functions(scheduled);
        let called: Vec<_> =
            original.op().find_all("func.call").iter().filter_map(|call| call.text("callee")).collect();
        // A harness stands for the functions that it calls, unless the schedule has changed it too.
        let computing = computing_functions(&original).unwrap_or_default();
        for (name, before) in &functions {
            let after = counterparts.iter().find(|(other, _)| other == name).map(|(_, after)| *after);
            let is_root = !called.contains(&name.0);
            let is_idle_harness = || {
                let is_same = after.is_some_and(|after| without_hints(after) == without_hints(*before));
                is_same && reached_from(*before).iter().any(|callee| computing.contains(callee))
            };
            if !computing.contains(before) && (!is_root || is_idle_harness()) {
                continue;
            }
            let check = FunctionCheck { program, rewrites, findings: &findings, name: *name, deadline };
            match check.run(*before, after) {
                Ok(None) => {}
                Ok(Some(error)) => return Err(error),
                Err(why) => skipped.push(format!("`@{}` {why}", name.0)),
            }
        }
    }
    let Some(first) = skipped.first() else { return Ok(None) };
    let others =
        if skipped.len() > 1 { format!(" (nor for {} more functions)", skipped.len() - 1) } else { String::new() };
    match findings.unproved.into_iter().next() {
        Some(unproved) => Err(unproved
            .with_note(None, format!("no run can decide it: {first}"))
            .with_help("`--checks handles` takes your word for it")),
        None => Ok(Some(Diagnostic::new(
            Severity::Note,
            None,
            format!("no run check, only static checks: {first}{others}"),
        ))),
    }
}

/// The text of a function, but for the marks that keep its calls from being inlined.
fn without_hints(function: Op) -> String {
    let copy = function.detached_copy();
    copy.find_all("func.call").into_iter().for_each(|call| call.remove_attr("no_inline"));
    let text = copy.print_alone();
    copy.erase();
    text
}

/// A function's name, and how many before it have that name in other modules.
type FunctionName = (&'static str, usize);

fn defined_functions(module: &Module) -> Vec<(FunctionName, Op)> {
    fn collect(module: Op, seen: &mut rustc_hash::FxHashMap<&'static str, usize>, found: &mut Vec<(FunctionName, Op)>) {
        for op in module.body().map_or_default(|body| body.ops()) {
            if op.is("builtin.module") {
                collect(op, seen, found);
            } else if let Some(name) = op.text("sym_name").filter(|_| op.is("func.func") && op.body().is_some()) {
                let count = seen.entry(name).or_default();
                found.push(((name, *count), op));
                *count += 1;
            }
        }
    }
    let mut found = Vec::new();
    collect(module.op(), &mut Default::default(), &mut found);
    found
}

struct FunctionCheck<'a> {
    program: &'a Program,
    rewrites: &'a [Rewrite],
    findings: &'a Findings,
    name: FunctionName,
    deadline: Instant,
}

/// Why a function cannot be compared, as the rest of a sentence about it.
type Skipped = String;

impl FunctionCheck<'_> {
    /// The error, if the schedule changed what the function computes.
    fn run(&self, before: Op, after: Option<Op>) -> Result<Option<Diagnostic>, Skipped> {
        let after = after.ok_or("is no longer a `func.func`")?;
        if size(before).max(size(after)) > MOST_OPS {
            return Err(format!("has more than {MOST_OPS} ops to compile"));
        }
        if reached_from(before).len() == 1 && before.print_alone() == after.print_alone() {
            return Ok(None);
        }
        let staged = Module::around(before);
        let harness = stage(&staged, self.name.0).map_err(cannot_run)?;
        let kernel_of = |function: Op| finish(function).map(|(kernel, _)| kernel).map_err(cannot_run);
        let kernels = [
            kernel_of(staged.function(self.name.0).expect("staging keeps the function"))?,
            if harness.has_changed { self.kernel_after(usize::MAX).map_err(cannot_run)? } else { kernel_of(after)? },
        ];
        let [before, after] = kernels.each_ref().map(|kernel| kernel.function(self.name.0).expect("it is the kernel"));
        let sizes = Sizes::choose(before, &self.findings.assumptions)
            .ok_or("has dynamic sizes for which no values were found")?;
        let signature = Signature::with_sizes(before, &sizes).map_err(cannot_run)?;
        let workload = Workload::of(before, &signature, &sizes.indices);
        if workload.operations.is_some_and(|operations| operations > MOST_OPERATIONS) {
            return Err(format!("does more than {MOST_OPERATIONS:e} operations"));
        } else if signature.parameters.iter().any(|parameter| parameter.ty.bytes() > MOST_BYTES) {
            return Err(format!("has an array of more than {} MiB", MOST_BYTES >> 20));
        } else if signature.outputs().next().is_none() {
            return Err("has no result, and writes to no argument".to_owned());
        }
        let unscheduled = self.build(before, &signature, POISONS[0], cache_friendly_order, self.time_left())?;
        let scheduled = self.build(after, &signature, POISONS[1], |_, _| Ok(()), self.time_left())?;
        let (mut passed, mut skipped) = (false, None);
        for inputs in [Style::Signed, Style::Positive].map(|style| Inputs::of(before, style)) {
            let arrays = inputs.arrays(&signature, &sizes.indices, 0).map_err(cannot_run)?;
            let outcome = Reference::of_object(&unscheduled, &workload, Numerics::Default, arrays, self.time_left())
                .map_err(cannot_run);
            match outcome.and_then(|mut reference| self.compare(before, &scheduled, &mut reference)) {
                Ok(None) => passed = true,
                Ok(Some(error)) => return Ok(Some(error)),
                Err(why) => skipped = Some(why),
            }
        }
        skipped.filter(|_| !passed).map_or(Ok(None), Err)
    }

    fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    fn build(
        &self,
        function: Op,
        signature: &Signature,
        poison: i64,
        prepare: fn(&Module, &Signature) -> Result<(), Diagnostic>,
        limit: Duration,
    ) -> Result<Object, Skipped> {
        let built = isolate(limit, || {
            silence();
            let module = Module::around(function);
            prepare(&module, signature)?;
            compile(
                module,
                signature,
                &Target { poison: Some(poison), literal: true, ..Target::host(Numerics::Strict) },
            )
        });
        built.unwrap_or_else(|death| Err(death.into())).map_err(cannot_run)
    }

    fn compare(
        &self,
        before: Op,
        scheduled: &Object,
        reference: &mut Reference,
    ) -> Result<Option<Diagnostic>, Skipped> {
        let Some(difference) = difference(scheduled, reference, self.time_left())? else { return Ok(None) };
        // A payload that has no one meaning cannot hold the schedule to it.
        let bounds_checks = |module: &Module, _: &Signature| module.run_passes("generate-runtime-verification");
        let poisoned = |module: &Module, signature: &Signature| {
            poison_empty_tensors(module, POISONS[1]);
            cache_friendly_order(module, signature)
        };
        for (poison, prepare, why) in [
            (POISONS[1], poisoned as fn(&Module, &Signature) -> _, "reads uninitialised memory"),
            (POISONS[0], bounds_checks, "reaches out of bounds on the inputs that were chosen"),
        ] {
            let variant = self.build(before, scheduled.signature(), poison, prepare, TIME_LIMIT);
            if variant
                .and_then(|variant| self::difference(&variant, reference, TIME_LIMIT))
                .is_ok_and(|found| found.is_some())
            {
                return Err(why.to_owned());
            }
        }
        let (mut last, mut found) = (self.rewrites.len() - 1, difference);
        let mut first = 0;
        while first < last {
            let middle = (first + last) / 2;
            match self.difference_after(&self.rewrites[middle], scheduled.signature(), reference) {
                Some(difference) => (last, found) = (middle, difference),
                None => first = middle + 1,
            }
        }
        let Rewrite { number, name, place } = &self.rewrites[last];
        let error =
            Diagnostic::error(place.clone(), format!("`{name}` changes the result of `@{}`: {found}", self.name.0));
        let arguments: Vec<_> = scheduled.signature().inputs().map(|(_, parameter)| parameter.ty.to_string()).collect();
        let error = error.with_note(before.place(), format!("it was run on seeded inputs of {}", arguments.join(", ")));
        Ok(Some(
            error.with_help(format!(
                "`--checks handles --stop-after {number}` prints the payload as this step leaves it"
            )),
        ))
    }

    /// The function's kernel, once the step of this number has run.
    fn kernel_after(&self, step: usize) -> Result<Module, Diagnostic> {
        let module = self.program.parse_payload()?;
        let own = || {
            defined_functions(&module).into_iter().find(|(name, _)| *name == self.name).map(|(_, function)| function)
        };
        if own() == module.function(self.name.0) {
            stage(&module, self.name.0)?;
        }
        Program { checks: Checks::Run, ..self.program.clone() }.apply(&module, &mut StopAfter(step))?;
        let function = own().ok_or_else(|| module.op().error("it is no longer a `func.func`"))?;
        Ok(finish(function)?.0)
    }

    /// How the function is wrong once `rewrite` has run. A state that cannot be compiled counts as right.
    fn difference_after(&self, rewrite: &Rewrite, signature: &Signature, reference: &mut Reference) -> Option<String> {
        let kernel = self.kernel_after(rewrite.number).ok()?;
        let function = kernel.function(self.name.0)?;
        let object = self.build(function, signature, POISONS[1], |_, _| Ok(()), TIME_LIMIT).ok()?;
        difference(&object, reference, TIME_LIMIT).ok()?
    }
}

/// The number of ops, where one on vectors counts once for every 64 elements.
fn size(function: Op) -> usize {
    let weight = |op: Op| {
        let vectors = op.results().into_iter().filter(|result| result.ty().is_vector());
        1 + vectors
            .map(|vector| vector.ty().shape().into_iter().flatten().product::<i64>() as usize / 64)
            .sum::<usize>()
    };
    function.walk().into_iter().map(weight).sum()
}

fn cannot_run(error: Diagnostic) -> Skipped {
    format!(
        "cannot be run ({})",
        error.message.lines().next().unwrap_or_default().trim_start_matches("cannot compile this: ")
    )
}

/// How `object` departs from the reference, if it does.
fn difference(object: &Object, reference: &mut Reference, limit: Duration) -> Result<Option<String>, Skipped> {
    let checked = isolate(limit, || {
        silence();
        let kernel = Kernel::load(object)?;
        watch("the scheduled payload", None, Duration::MAX);
        reference.check(&kernel)
    });
    match checked {
        Ok(outcome) => Ok(outcome.map_err(cannot_run)?.map(|mismatch| mismatch.to_string())),
        Err(Death::Crashed(crash)) => Ok(Some(crash.message)),
        Err(Death::TimedOut(error) | Death::Killed(error)) => Err(cannot_run(error)),
    }
}

struct StopAfter(usize);

impl Observer for StopAfter {
    fn after(&mut self, step: Step, _: Option<&Diagnostic>) -> ControlFlow<()> {
        if step.number == self.0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
