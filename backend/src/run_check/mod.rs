//! Runs a payload before and after its schedule, and names the first step that changed a result.

mod comparison;

use crate::reference::Reference;
use comparison::{Comparison, Difference, Skipped, cannot_run};
use sched_frontend::{computing_functions, finish, stage};
use sched_interpreter::{Checks, Findings, Observer, Program, Step};
use sched_ir::{Diagnostic, Module, Op, Place, Severity, ops, reached_from, strip_schedules};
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
        let original = program.parse_payload()?;
        strip_schedules(&original);
        let functions = defined_functions(&original);
        let counterparts = defined_functions(scheduled);
        let called: Vec<_> =
            original.op().find_all(ops::FUNC_CALL).iter().filter_map(|call| call.text("callee")).collect();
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
            let check = FunctionCheck { program, rewrites, findings: &findings, name: *name };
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
    copy.find_all(ops::FUNC_CALL).into_iter().for_each(|call| call.remove_attr("no_inline"));
    let text = copy.print_alone();
    copy.erase();
    text
}

/// A function's name, and how many before it have that name in other modules.
type FunctionName = (&'static str, usize);

fn defined_functions(module: &Module) -> Vec<(FunctionName, Op)> {
    fn collect(module: Op, seen: &mut rustc_hash::FxHashMap<&'static str, usize>, found: &mut Vec<(FunctionName, Op)>) {
        for op in module.body().map_or_default(|body| body.ops()) {
            if op.is(ops::BUILTIN_MODULE) {
                collect(op, seen, found);
            } else if let Some(name) = op.symbol_name().filter(|_| op.is(ops::FUNC_FUNC) && op.body().is_some()) {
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
}

impl FunctionCheck<'_> {
    /// The error, if the schedule changed what the function computes.
    fn run(&self, before: Op, after: Option<Op>) -> Result<Option<Diagnostic>, Skipped> {
        let after = after.ok_or("is no longer a `func.func`")?;
        if reached_from(before).len() == 1 && before.print_alone() == after.print_alone() {
            return Ok(None);
        }
        let staged = Module::around(before);
        let harness = stage(&staged, self.name.0).map_err(cannot_run)?;
        let kernel_of = |function: Op| finish(function).map(|(kernel, _)| kernel).map_err(cannot_run);
        let unscheduled = kernel_of(staged.function(self.name.0).expect("staging keeps the function"))?;
        let scheduled =
            if harness.has_changed { self.kernel_after(usize::MAX).map_err(cannot_run)? } else { kernel_of(after)? };
        let mut comparison = Comparison::new(unscheduled, self.name.0, self.findings)?;

        let Some((mut reference, difference)) = comparison.find_difference(&scheduled)? else { return Ok(None) };
        comparison.refuse_if_undefined(&mut reference)?;
        Ok(Some(self.blame(&comparison, &mut reference, difference)))
    }

    /// The error at the first step after which the function is wrong. A state that cannot be compiled counts as right.
    fn blame(&self, comparison: &Comparison, reference: &mut Reference, mut found: Difference) -> Diagnostic {
        let (mut first, mut last) = (0, self.rewrites.len() - 1);
        while first < last {
            let middle = (first + last) / 2;
            let kernel = self.kernel_after(self.rewrites[middle].number).ok();
            let object = kernel.and_then(|kernel| comparison.compile_scheduled(&kernel).ok());
            match object.and_then(|object| comparison.difference(&object, reference).ok()?) {
                Some(difference) => (last, found) = (middle, difference),
                None => first = middle + 1,
            }
        }
        let Rewrite { number, name, place } = &self.rewrites[last];
        let signature = &comparison.signature;
        let arguments: Vec<_> = signature.inputs().map(|(_, parameter)| parameter.ty.to_string()).collect();
        Diagnostic::error(place.clone(), format!("`{name}` changes the result of `@{}`: {found}", self.name.0))
            .with_note(signature.place.clone(), format!("it was run on seeded inputs of {}", arguments.join(", ")))
            .with_help(format!("`--checks handles --stop-after {number}` prints the payload as this step leaves it"))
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
}

struct StopAfter(usize);

impl Observer for StopAfter {
    fn after(&mut self, step: Step, _: Option<&Diagnostic>) -> ControlFlow<()> {
        if step.number == self.0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
