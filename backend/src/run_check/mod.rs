//! Runs a payload before and after its schedule, and names the first step that changed a result.
//!
//! ```text
//! before:  for i, j: a[i, j] = a[i - 1, j + 1]
//! after:   for j, i: a[i, j] = a[i - 1, j + 1]      refused: on the same inputs, the two leave different values in `a`
//! ```
//!
//! `comparison` runs the two sides. If they differ, a bisection over the steps finds the one to blame.

mod comparison;

use crate::reference::Reference;
use comparison::{Comparison, Difference, Skipped, cannot_run};
use rustc_hash::FxHashMap;
use sched_frontend::{computing_functions, finish, stage};
use sched_interpreter::{Checks, Findings, Observer, Program, Step};
use sched_ir::{Builder, Diagnostic, Function, Module, Op, Place, Severity, ops, reached_from, strip_schedules};
use sched_system::watch;
use std::ops::ControlFlow;
use std::time::Duration;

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
    let skipped = match findings.assertions.first() {
        Some(assertion) => {
            let place = assertion.place.as_ref().map_or("one step".to_owned(), Place::to_string);
            vec![format!("at {place}, {}", assertion.message)]
        }
        None => compare_functions(program, scheduled, rewrites, &findings)?,
    };
    let Some((first, others)) = skipped.split_first() else { return Ok(None) };
    if let Some(unproved) = findings.unproved.into_iter().next() {
        let error = unproved.with_note(None, format!("no run can decide it: {first}"));
        return Err(error.with_help("`--checks handles` takes your word for it"));
    }
    let mut message = format!("no run check, only static checks: {first}");
    if !others.is_empty() {
        message += &format!(" (nor for {} more functions)", others.len());
    }
    Ok(Some(Diagnostic::new(Severity::Note, None, message)))
}

/// Fails at the first function whose results have changed. Returns a reason for each that could not be compared.
fn compare_functions(
    program: &Program,
    scheduled: &Module,
    rewrites: &[Rewrite],
    findings: &Findings,
) -> Result<Vec<String>, Diagnostic> {
    // Each child has a deadline of its own.
    watch("the run check", Place::start_of(program.payload.name()), Duration::MAX);
    let original = program.parse_payload()?;
    strip_schedules(&original);
    let counterparts: FxHashMap<_, _> = defined_functions(scheduled).into_iter().collect();
    let calls = original.op().find_all(ops::FUNC_CALL);
    let called: Vec<_> = calls.iter().filter_map(|call| call.text("callee")).collect();
    // A payload with no public function has none that computes.
    let computing = computing_functions(&original).unwrap_or_default();

    let mut skipped = Vec::new();
    for (id, before) in defined_functions(&original) {
        let after = counterparts.get(&id).copied();
        let is_root = !called.contains(&id.name);
        let needs_check = computing.contains(&before) || (is_root && !is_unchanged_harness(before, after, &computing));
        if !needs_check {
            continue;
        }
        let check = FunctionCheck { program, rewrites, findings, id };
        match check.run(before, after) {
            Ok(None) => {}
            Ok(Some(error)) => return Err(error),
            Err(why) => skipped.push(format!("`@{}` {why}", id.name)),
        }
        // An unproved step is then refused, whatever the other functions show.
        if !skipped.is_empty() && !findings.unproved.is_empty() {
            break;
        }
    }
    Ok(skipped)
}

/// Whether the schedule has left a function as it was, and the function calls one of `computing`. The checks of the
/// functions that it calls then stand for its own.
fn is_unchanged_harness(before: Op, after: Option<Op>, computing: &[Op]) -> bool {
    let is_same = after.is_some_and(|after| without_hints(after) == without_hints(before));
    is_same && reached_from(before).iter().any(|callee| computing.contains(callee))
}

/// The text of a function, but for the marks that keep its calls from being inlined.
fn without_hints(function: Op) -> String {
    let holder = Module::empty();
    let copy = Builder::at_end(holder.body()).insert(function.detached_copy());
    copy.find_all(ops::FUNC_CALL).into_iter().for_each(|call| call.remove_attr("no_inline"));
    copy.print_alone()
}

/// Identifies a function in a file, whose nested modules may use a name more than once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct FunctionId {
    name: &'static str,
    /// How many earlier functions have the same name.
    occurrence: usize,
}

/// The functions with a body in `module` and in the modules that it holds, in order.
fn defined_functions(module: &Module) -> Vec<(FunctionId, Op)> {
    fn collect(module: Op, seen: &mut FxHashMap<&'static str, usize>, found: &mut Vec<(FunctionId, Op)>) {
        for op in module.body_ops() {
            if op.is(ops::BUILTIN_MODULE) {
                collect(op, seen, found);
            } else if let Some(function) = Function::of(op)
                && op.body().is_some()
            {
                let name = function.name();
                let count = seen.entry(name).or_default();
                found.push((FunctionId { name, occurrence: *count }, op));
                *count += 1;
            }
        }
    }
    let mut found = Vec::new();
    collect(module.op(), &mut FxHashMap::default(), &mut found);
    found
}

/// The run check of one function.
struct FunctionCheck<'a> {
    program: &'a Program,
    rewrites: &'a [Rewrite],
    findings: &'a Findings,
    id: FunctionId,
}

impl FunctionCheck<'_> {
    /// The error, if the schedule changed what the function computes.
    fn run(&self, before: Op, after: Option<Op>) -> Result<Option<Diagnostic>, Skipped> {
        let after = after.ok_or("is no longer a `func.func`")?;
        if reached_from(before).len() == 1 && before.print_alone() == after.print_alone() {
            return Ok(None);
        }
        let staged = Module::around(before);
        let harness = stage(&staged, self.id.name).map_err(cannot_run)?;
        let kernel_of = |function: Op| finish(function).map(|(kernel, _)| kernel).map_err(cannot_run);
        let unscheduled = kernel_of(staged.function(self.id.name).expect("staging keeps the function"))?;
        let scheduled =
            if harness.has_changed { self.kernel_after(usize::MAX).map_err(cannot_run)? } else { kernel_of(after)? };
        let mut comparison = Comparison::new(unscheduled, self.id.name, self.findings)?;

        let Some((mut reference, difference)) = comparison.find_difference(&scheduled)? else { return Ok(None) };
        comparison.refuse_if_undefined(&mut reference)?;
        Ok(Some(self.blame(&comparison, &mut reference, difference)))
    }

    /// The error at the first step after which the function is wrong. A state that cannot be compiled counts as right.
    fn blame(&self, comparison: &Comparison, reference: &mut Reference, mut found: Difference) -> Diagnostic {
        let (mut first, mut last) = (0, self.rewrites.len() - 1);
        while first < last {
            let middle = (first + last) / 2;
            match self.difference_after(self.rewrites[middle].number, comparison, reference) {
                Some(difference) => (last, found) = (middle, difference),
                None => first = middle + 1,
            }
        }
        let Rewrite { number, name, place } = &self.rewrites[last];
        let signature = &comparison.signature;
        let arguments: Vec<_> = signature.inputs().map(|(_, parameter)| parameter.ty.to_string()).collect();
        Diagnostic::error(place.clone(), format!("`{name}` changes the result of `@{}`: {found}", self.id.name))
            .with_note(signature.place.clone(), format!("it was run on seeded inputs of {}", arguments.join(", ")))
            .with_help(format!("`--checks handles --stop-after {number}` prints the payload as this step leaves it"))
    }

    /// How the function is wrong once the step of this number has run, if it can be compiled and is wrong.
    fn difference_after(&self, step: usize, comparison: &Comparison, reference: &mut Reference) -> Option<Difference> {
        let kernel = self.kernel_after(step).ok()?;
        let object = comparison.compile_scheduled(&kernel).ok()?;
        comparison.difference(&object, reference).ok()?
    }

    /// The function's kernel, once the step of this number has run.
    fn kernel_after(&self, step: usize) -> Result<Module, Diagnostic> {
        let module = self.program.parse_payload()?;
        // `stage` looks a function up by its name, which may find another one or none.
        if self.function_in(&module) == module.function(self.id.name) {
            stage(&module, self.id.name)?;
        }
        Program { checks: Checks::Run, ..self.program.clone() }.apply(&module, &mut StopAfter(step))?;
        let function = self.function_in(&module).ok_or_else(|| module.op().error("it is no longer a `func.func`"))?;
        let (kernel, _) = finish(function)?;
        Ok(kernel)
    }

    fn function_in(&self, module: &Module) -> Option<Op> {
        let (_, function) = defined_functions(module).into_iter().find(|(id, _)| *id == self.id)?;
        Some(function)
    }
}

/// Ends a schedule after the step of this number.
struct StopAfter(usize);

impl Observer for StopAfter {
    fn after(&mut self, step: Step, _: Option<&Diagnostic>) -> ControlFlow<()> {
        if step.number == self.0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
