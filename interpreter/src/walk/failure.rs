//! Makes one error, at the schedule line and with a reason, of whatever MLIR says of a failure.

use crate::names::Names;
use crate::table::transform_op;
use sched_ir::state::State;
use sched_ir::{Diagnostic, Op, Severity, Value, ops};

/// Why a transform op did not succeed.
pub(super) enum Failure {
    /// The payload is still valid, and an enclosing op may carry on.
    Silenceable(Diagnostic),
    /// The schedule ends with an error.
    Definite(Diagnostic),
    /// The observer has seen enough.
    Stopped,
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Failure {
        Failure::Definite(diagnostic)
    }
}

/// The error for a payload op or a pattern set that stands where a step must.
pub(super) fn not_a_transform(op: Op) -> Diagnostic {
    let error = op.error(format!("`{}` is not a transform op, so it cannot stand here in a schedule", op.name()));
    match op.name() {
        ops::ARITH_CONSTANT => {
            error.with_help("write a constant as `transform.param.constant 4 : i64 -> !transform.param<i64>`")
        }
        name if name.starts_with("transform.apply_patterns.") => {
            error.with_help("put it in the region of `transform.apply_patterns to %handle { ... }`")
        }
        _ => error,
    }
}

/// The error for a step that MLIR ran. `reason` is why a rewrite last gave up, or empty.
pub(super) fn explain(step: Op, emitted: Vec<Diagnostic>, reason: &str, state: &State) -> Diagnostic {
    let row = transform_op(step);
    // The targets that were rewritten before the failure have left the handle, so the first one is to blame.
    if let Some(explain) = row.explain
        && let Some(target) = state.ops(step.operand(0)).first()
        && let Some(error) = explain(step, *target)
    {
        return error;
    }
    let error = at_step(step, emitted, reason);
    if step.is(ops::TRANSFORM_TUNE_KNOB) {
        let name = step.text("name").unwrap_or_default();
        return error.with_help(format!("choose with `--set {name}=VALUE`, or let `sched tune --template` do it"));
    }
    match row.needs {
        Some(needs) => error.with_help(format!("`{}` needs {needs}", step.name())),
        None => error,
    }
}

/// One error at `step`, with the rest of what MLIR `emitted` as its notes.
pub(super) fn at_step(step: Op, mut emitted: Vec<Diagnostic>, reason: &str) -> Diagnostic {
    let own_places: Vec<_> = step.walk().into_iter().map(Op::place).collect();
    let own = |said: &Diagnostic| said.severity == Severity::Error && own_places.contains(&said.place);
    let mut main = match (emitted.iter().position(own), emitted.first_mut()) {
        (Some(position), _) => emitted.remove(position),
        (None, Some(first)) => {
            // The message moves to the step, and a note stays at the payload op.
            let message = std::mem::replace(&mut first.message, "on this op".to_owned());
            step.error(format!("`{}` failed: {message}", step.name()))
        }
        (None, None) => step.error(format!("`{}` does not apply to its target", step.name())),
    };
    // A driver of patterns hears of many that do not match, none of which is why it failed.
    let reason = reason.trim_start_matches('-').trim();
    if !reason.is_empty() && step.blocks().is_empty() && !main.message.contains(reason) {
        main.message = format!("{}: {reason}", main.message);
    }
    emitted.into_iter().fold(main, Diagnostic::caused_by)
}

/// The warning for a schedule whose rewrites all had empty targets, of which this is the first.
pub(super) fn nothing_to_rewrite(step: Op, handle: Value, names: Names) -> Diagnostic {
    let message = format!("{} is empty, so this step does nothing, and no other finds a target", names.of(handle));
    Diagnostic::new(Severity::Warning, step.place(), message)
        .with_help("`sched apply --trace` shows what each handle holds")
}
