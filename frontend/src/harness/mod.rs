//! Looks through the harness that real files have around their work: timers, prints, and a `@main` that makes inputs.
//!
//! ```text
//! func.func @main() {                          func.func @main(%a: !t) -> !t {
//!   %a = arith.constant dense<2.0> : !t
//!   %start = call @rtclock()
//!   %b = tosa.sigmoid %a                  =>     %b = tosa.sigmoid %a
//!   call @printMemrefF32(%b)
//!   return                                       return %b
//! }                                            }
//! ```
//!
//! A function becomes a kernel in two steps, with the schedule between them. [`stage`] gives it the kernel's arguments and
//! results. It keeps every op that a schedule can count, so that one schedule suits both this and the user's file.
//! [`finish`] then drops what only the harness needed.
//!
//! - `calls` tells timers and prints from other calls, and `choose` finds the functions that compute.
//! - `outputs` makes results of what is printed, `inputs` arguments of constants and globals, and `ranks` gives both a rank.
//! - `call_sites` reads the sizes that the harness passes.

mod call_sites;
mod calls;
mod choose;
mod inputs;
mod outputs;
mod ranks;

pub use call_sites::{Call, largest_call};
pub use choose::{choose_function, computing_functions};

use calls::{Observer, callers_of, name_of, reference_to};
use sched_ir::{
    ARGUMENTS_OVERLAP, Attr, Builder, Diagnostic, MadeInput, Module, Op, Place, is_work, libm, ops, reached_from,
    strip_schedules, unneeded_ops,
};
use sched_passes::{load_all_dialects, lower_tosa};
use std::collections::BTreeSet;

/// The inliner, without the clean-up that it would give every function.
const INLINE: &str = "inline{default-pipeline=''}";

/// What [`stage`] has found around a function.
#[derive(Default)]
pub struct Harness {
    /// The other functions that hold calls, and that the function does not reach.
    pub outsiders: Vec<String>,
    /// The outsiders that call the function.
    callers: BTreeSet<String>,
    /// The timers and prints that are left out.
    observers: BTreeSet<String>,
    /// How many printed values have become results.
    printed: usize,
    /// How many constants and filled buffers have become arguments.
    constants: usize,
    /// The globals that have become arguments.
    globals: Vec<String>,
    /// The ops that made the tensors which have become arguments.
    pub made_inputs: Vec<MadeInput>,
    /// Whether the function is no longer as its file has it.
    pub has_changed: bool,
}

/// Gives the function `name` of `module` the arguments and results of its kernel, and takes its timers and prints out.
pub fn stage(module: &Module, name: &str) -> Result<Harness, Diagnostic> {
    let function = module.function(name).expect("the function has been chosen from this module");
    let reached = reached_from(function);
    let callers = callers_of(function);
    let outsiders: Vec<_> = module.functions().into_iter().filter(|other| !reached.contains(other)).collect();
    let observers: Vec<_> =
        reached.iter().flat_map(|one| one.walk()).filter(|op| Observer::of(*op).is_some()).collect();
    let globals = inputs::shared_globals(function, &reached, &outsiders);
    let has_harness = !observers.is_empty() || !callers.is_empty();
    let makes_inputs = has_harness && !choose::takes_arrays(function);
    let overlaps = callers.iter().any(|call| call_sites::passes_overlapping(*call, function));
    let has_changed =
        makes_inputs || overlaps || !observers.is_empty() || !globals.is_empty() || ranks::any_missing(function);

    let has_calls = |other: &&Op| !other.find_all(ops::FUNC_CALL).is_empty();
    let mut harness = Harness {
        outsiders: outsiders.iter().filter(has_calls).map(|other| name_of(*other).to_owned()).collect(),
        callers: callers.iter().copied().filter_map(calls::holder).map(reference_to).collect(),
        observers: observers.iter().copied().map(calls::describe).collect(),
        globals: globals.iter().copied().map(reference_to).collect(),
        has_changed,
        ..Harness::default()
    };
    if !harness.has_changed {
        return Ok(harness);
    }
    load_all_dialects();
    detach_callers(function, &callers);
    if overlaps {
        function.set_attr(ARGUMENTS_OVERLAP, Attr::unit());
    }
    if reached.len() > 1 {
        for call in outsiders.iter().flat_map(|other| other.find_all(ops::FUNC_CALL)) {
            call.set_attr("no_inline", Attr::unit());
        }
        function.parent().expect("a function stands in a module").run_passes(INLINE)?;
    }
    ranks::rank_arguments(function);
    inputs::pass_globals(function, &globals);
    if makes_inputs {
        (harness.constants, harness.made_inputs) = inputs::pass_constants(function);
    }
    harness.printed = outputs::return_printed(function)?;
    ranks::rank_results(function);
    function.update_function_type();
    Ok(harness)
}

/// Has the callers of `function` call a declaration of its present type, so that the type is free to change.
fn detach_callers(function: Op, callers: &[Op]) {
    // Nothing calls it any more, and the inliner erases such a function if it is private.
    function.remove_attr("sym_visibility");
    if callers.is_empty() {
        return;
    }
    let name = format!("sched.called.{}", name_of(function));
    let ty = function.attr("function_type").expect("a function has a type");
    let attrs = [("sym_name", Attr::string(&name)), ("function_type", ty), ("sym_visibility", Attr::string("private"))];
    Builder::after(function).declaration(ops::FUNC_FUNC, &attrs);
    callers.iter().for_each(|call| call.set_attr("callee", Attr::symbol(&name)));
}

/// The kernel of a function that has been staged, and perhaps scheduled: alone in its module, with its calls inlined, and
/// in the dialects that the lowering takes. Also gives the places of the work that it drops as dead.
pub fn finish(function: Op) -> Result<(Module, Vec<Place>), Diagnostic> {
    let module = Module::around(function);
    let name = name_of(function);
    load_all_dialects();
    strip_schedules(&module);
    let function = module.function(name).expect("the copy has it too");
    let mut others = module.body().ops();
    others.retain(|op| *op != function && op.symbol_name().is_some());
    if !others.is_empty() {
        others.iter().for_each(|other| other.set_attr("sym_visibility", Attr::string("private")));
        function.remove_attr("sym_visibility");
        module.run_passes(&format!("symbol-dce,{INLINE}"))?;
    }
    libm::replace_calls(&module);
    let dead = unneeded_ops(function);
    let dead_work = dead.iter().filter(|op| is_work(**op)).filter_map(|op| op.place()).collect();
    erase(dead);
    if lower_tosa(&module)? {
        erase(unneeded_ops(function));
    }
    Ok((module, dead_work))
}

/// Erases the ops of `dead`, each once nothing uses it any more.
fn erase(dead: Vec<Op>) {
    // In one block, an op comes before its users. Blocks may stand in any order.
    let mut pending: Vec<_> = dead.into_iter().rev().collect();
    loop {
        let count = pending.len();
        pending.retain(|op| {
            let is_used = op.results().iter().any(|result| !result.is_unused());
            if !is_used {
                op.erase();
            }
            is_used
        });
        if pending.len() == count {
            return;
        }
    }
}

impl Harness {
    /// One line on how the kernel differs from the function in its file, if it does.
    pub fn describe(&self, function: &str) -> Option<String> {
        let mut parts = Vec::new();
        let left_out: Vec<_> = self.callers.iter().chain(&self.observers).cloned().collect();
        if !left_out.is_empty() {
            parts.push(format!("left out {}", left_out.join(", ")));
        }
        match self.printed {
            0 => {}
            1 => parts.push("1 printed value is a result".to_owned()),
            count => parts.push(format!("{count} printed values are results")),
        }
        if !self.globals.is_empty() {
            parts.push(format!("globals are passed as arguments ({})", self.globals.join(", ")));
        }
        match self.constants {
            0 => {}
            1 => parts.push("1 constant input is an argument".to_owned()),
            count => parts.push(format!("{count} constant inputs are arguments")),
        }
        (!parts.is_empty()).then(|| format!("in the kernel of @{function}: {}", parts.join("; ")))
    }
}
