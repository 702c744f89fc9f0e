//! Rewrites that compute with the range of a loop. MLIR takes its end to lie at or after its start.
//!
//! ```text
//! scf.for %i = 0 to 10 step 4      becomes      scf.for %i = 0 to 8 step 4;  scf.for %i = 8 to 10 step 4
//! ```

use super::case::{Case, Verdict};
use rustc_hash::FxHashSet;
use sched_ir::facts::{Facts, above, at_least};
use sched_ir::{ForLoop, Op, Prover, Value, ops};

const CLAMP: &str = "make the loop end at `arith.maxsi` of its start and its end";

pub(super) fn is_loop(op: Op) -> bool {
    matches!(op.name(), ops::SCF_FOR | ops::AFFINE_FOR)
}

/// Whether the end of a loop can lie before its start.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Reversal {
    Never,
    Unknown,
    /// It does for some arguments.
    Possible,
}

fn reversal(op: Op) -> Reversal {
    let bounds = match ForLoop::of(op) {
        Some(for_loop) => vec![for_loop.lower(), for_loop.upper()],
        None => [op.operand_group(0), op.operand_group(1)].concat(),
    };
    if follows_from_data(bounds) {
        return if Prover::at(op, &[]).runs_forward(op) { Reversal::Never } else { Reversal::Possible };
    }
    let mut facts = Facts::default();
    let [start, end, _] = facts.loop_range(op, 0).expect("it is a loop");
    match facts.allow([above(start, end)]) {
        false => Reversal::Never,
        true if facts.inexact => Reversal::Unknown,
        true => Reversal::Possible,
    }
}

/// Whether any of these integers follows from an argument or an element of an array, and so may be anything.
fn follows_from_data(mut pending: Vec<Value>) -> bool {
    let mut seen = FxHashSet::default();
    while let Some(value) = pending.pop() {
        let Some(op) = value.def().or_else(|| value.block().parent()) else { continue };
        match op.name() {
            ops::FUNC_FUNC | ops::FUNC_CALL | ops::MEMREF_LOAD | ops::AFFINE_LOAD | ops::TENSOR_EXTRACT => return true,
            ops::TENSOR_DIM | ops::MEMREF_DIM => {}
            _ => pending.extend(
                op.operands().into_iter().filter(|operand| operand.ty().bits().is_some() && seen.insert(*operand)),
            ),
        }
    }
    false
}

fn refuse(case: &mut Case, reversal: Reversal, why: &str) -> Verdict {
    match reversal {
        Reversal::Never => {}
        Reversal::Unknown => case.unproved(format_args!("it may be that {why}")),
        Reversal::Possible => return Err(case.illegal(why, CLAMP)),
    }
    Ok(())
}

/// The loop for the last iterations starts at a multiple of the step, which may lie before the end when the start does not.
///
///     scf.for %i = 9 to 2 step 3      // has no iteration, but its remainder has one
pub(super) fn keep_remainder_empty(case: &mut Case) -> Verdict {
    let op = case.target;
    // Here the remainder rounds towards the start, and so stays empty.
    let has_unit_step = ForLoop::of(op).is_some_and(|for_loop| for_loop.step().constant_int() == Some(1));
    if !is_loop(op) || has_unit_step {
        return Ok(());
    }
    refuse(case, reversal(op), "the loop's end can lie before its start, and its remainder would then still run")
}

pub(crate) fn peel(case: &mut Case) -> Verdict {
    if !case.flag("peel_front") {
        return keep_remainder_empty(case);
    }
    let Some(for_loop) = ForLoop::of(case.target) else { return Ok(()) };
    if case.target.trip_count().is_some_and(|count| count > 0) {
        return Ok(());
    }
    let mut facts = Facts::default();
    let [start, end, _] = facts.loop_range(case.target, 0).expect("it is a loop");
    if !facts.allow([at_least(start, end)]) {
        return Ok(());
    }
    let why = "the loop can have no iterations, but its peeled first one would always run".to_owned();
    if follows_from_data(vec![for_loop.lower(), for_loop.upper()]) {
        return Err(case.illegal(why, "peel the last iteration instead"));
    }
    case.found(&facts, why, "peel the last iteration instead")
}

/// One loop takes the product of the trip counts, which is positive if two of them are negative. It also carries only
/// the values of the innermost loop, so a use of what an outer one carries sees another value.
pub(crate) fn coalesce(case: &mut Case) -> Verdict {
    if !is_loop(case.target) {
        return Ok(());
    }
    let only_inner_loop = |outer: &Op| {
        let inner: Vec<_> = outer.body()?.ops().into_iter().filter(|op| op.name() == outer.name()).collect();
        inner.as_array().map(|[only]| *only)
    };
    let nest: Vec<_> = std::iter::successors(Some(case.target), only_inner_loop).collect();
    for [outer, inner] in nest.array_windows() {
        let body = outer.body().expect("a loop has a body");
        let carried = body.args().split_off(1);
        let starts: Vec<_> = inner.results().into_iter().filter_map(Value::initial).collect();
        if carried.is_empty() && starts.is_empty() {
            continue;
        } else if outer.is(ops::AFFINE_FOR) || starts == carried && carried.iter().any(|value| value.uses().len() > 1) {
            let why = "the coalesced loop would not carry the values that these loops do";
            return Err(case.illegal(why, "use a carried value only as the start of the inner `scf.for`"));
        } else if starts != carried || body.yielded() != inner.results() {
            case.unproved("the loops do not simply hand their carried values to each other");
        }
    }
    let reversals: Vec<_> = nest.into_iter().map(reversal).collect();
    let count = |least: Reversal| reversals.iter().filter(|reversal| **reversal >= least).count();
    let of_two = [Reversal::Possible, Reversal::Unknown].into_iter().find(|least| count(*least) > 1);
    refuse(
        case,
        of_two.unwrap_or(Reversal::Never),
        "two of the loops can end before they start, and their product would then run",
    )
}
