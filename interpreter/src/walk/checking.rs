//! Runs the legality check that the table names for a step: once before the step, and for some again after it.

use crate::legality::{Afterwards, Case, Findings, Verdict, op_names};
use crate::table::{Legality, transform_op};
use sched_ir::state::State;
use sched_ir::{Diagnostic, Op, Trait};
use serde::{Deserialize, Serialize};
use std::iter::successors;

/// How much is checked while a schedule is applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Checks {
    /// Only that no stale handle is used, as `mlir-opt` does.
    Handles,
    /// Also that each rewrite is legal. One that cannot be proved legal is refused.
    Static,
    /// The same, but what cannot be proved is left to the caller, who runs the payload.
    Run,
}

/// A second look that is still to be taken.
pub(super) struct Pending {
    /// The target's position in its handle.
    position: usize,
    was_reduction: bool,
    look: Afterwards,
}

/// Checks `step`, which holds the ops `nested`, on each of its targets. Returns what is left for [`after`].
pub(super) fn before(
    step: Op,
    nested: &[Op],
    state: &State,
    findings: &mut Findings,
) -> Result<Vec<Pending>, Diagnostic> {
    op_names::check(step)?;
    nested.iter().copied().try_for_each(op_names::check)?;
    let name = step.name();
    for inner in nested.iter().filter(|op| op.has(Trait::Transform)) {
        if !matches!(transform_op(*inner).legality, Legality::OnlyLooks | Legality::Safe(_)) {
            let doubt = format!("cannot prove that `{}` is legal here: MLIR runs it inside `{name}`", inner.name());
            findings.unproved.push(inner.error(doubt));
        }
    }
    let row = transform_op(step);
    let check = match row.legality {
        Legality::Checked(check) => check,
        Legality::OnlyLooks | Legality::Safe(_) => return Ok(Vec::new()),
        Legality::Unproved => {
            let why = "sched has no check for it, and does not list it as safe";
            findings.unproved.push(step.error(format!("cannot prove that `{name}` is legal: {why}")));
            return Ok(Vec::new());
        }
    };
    let mut pending = Vec::new();
    for (position, target) in state.ops(step.operand(0)).into_iter().enumerate() {
        let mut case = Case { step, lists: row.lists, target, position, state, findings, afterwards: None };
        check(&mut case)?;
        if let Some(look) = case.afterwards {
            pending.push(Pending { position, was_reduction: is_reduction(target) == Some(true), look });
        }
    }
    Ok(pending)
}

/// Finishes the checks of a step that has succeeded, and verifies the ops that it made.
pub(super) fn after(step: Op, pending: Vec<Pending>, state: &State, findings: &mut Findings) -> Verdict {
    let made: Vec<_> = step.results().into_iter().map(|result| state.ops(result)).collect();
    for Pending { position, was_reduction, look } in pending {
        // The last result has one op for each target: the new op, or the last of those that bring its result into shape.
        let returned = made.last().and_then(|ops| ops.get(position).copied());
        let mut producers = successors(returned, |op| op.operands().first()?.def());
        let Some(target) = producers.find(|op| is_reduction(*op) == Some(was_reduction)) else { continue };
        let lists = transform_op(step).lists;
        look(&mut Case { step, lists, target, position, state, findings, afterwards: None })?;
    }
    made.into_iter().flatten().try_for_each(Op::verify_locally).map_err(|cause| invalid_result(step, cause))
}

/// Whether a structured op has a reduction loop. It is `None` for any other op.
fn is_reduction(op: Op) -> Option<bool> {
    Some(op.structure()?.reductions.contains(&true))
}

/// The error for a step after which the verifier reports `cause`.
pub(crate) fn invalid_result(step: Op, cause: Diagnostic) -> Diagnostic {
    let error = step.error(format!("`{}` leaves invalid IR: {}", step.name(), cause.message));
    error.with_note(cause.place, "in what it made of this")
}
