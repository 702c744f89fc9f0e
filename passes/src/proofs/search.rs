//! Asks the prover whether one boundary check is needless. It changes nothing.

use crate::entry::Ranges;
use sched_ir::facts::Form;
use sched_ir::{ForLoop, Linear, Op, Prover, Value, VectorAccess, ops};

/// What makes a check needless.
pub(super) enum Proof {
    /// Its result is this value.
    Value(Value),
    /// Its result is this sum of its operands.
    Sum(Linear),
    /// The comparison always has this result.
    Flag(bool),
    /// These operands of a mask cover their axes.
    Covers(Vec<usize>),
    /// For each axis of a transfer, whether it is now known to be in bounds.
    InBounds(Vec<bool>),
    NoIteration(ForLoop),
    OneIteration(ForLoop),
}

/// Whether `op` is of a kind that a proof may remove.
pub(super) fn is_check(op: Op) -> bool {
    let is_scalar = || op.operand(0).ty() == op.operand(0).ty().element();
    let is_remainder =
        |value: &Value| value.def().is_some_and(|def| matches!(def.name(), ops::ARITH_REMSI | ops::ARITH_REMUI));
    match op.name() {
        ops::AFFINE_MIN | ops::AFFINE_MAX | ops::VECTOR_CREATE_MASK => true,
        ops::ARITH_CMPI
        | ops::ARITH_MINSI
        | ops::ARITH_MINUI
        | ops::ARITH_MAXSI
        | ops::ARITH_MAXUI
        | ops::ARITH_REMSI
        | ops::ARITH_REMUI => is_scalar(),
        ops::ARITH_ADDI => is_scalar() && op.operands().iter().any(is_remainder),
        ops::AFFINE_APPLY => op.attr("map").is_some_and(|map| map.to_string().contains(" mod ")),
        ops::VECTOR_TRANSFER_READ | ops::VECTOR_TRANSFER_WRITE => {
            VectorAccess::of(op).is_some_and(|access| access.in_bounds.contains(&false))
        }
        ops::SCF_FOR => op.trip_count().is_none() && op.attr("unsignedCmp").is_none(),
        _ => false,
    }
}

/// Looks for a proof about an op that [`is_check`] accepts.
pub(super) fn prove(op: Op, ranges: &Ranges) -> Option<Proof> {
    let prover = &mut Prover::at(op, ranges);
    match op.name() {
        ops::ARITH_CMPI => prover.decide(op).map(Proof::Flag),
        ops::AFFINE_MIN | ops::AFFINE_MAX => {
            let forms = prover.mapped(op);
            let map = op.attr("map")?.as_map()?;
            map.results[winner(prover, op, &forms)?].linear(map.inputs).map(Proof::Sum)
        }
        ops::ARITH_MINSI | ops::ARITH_MINUI | ops::ARITH_MAXSI | ops::ARITH_MAXUI => prove_extremum(prover, op),
        ops::SCF_FOR => prove_iterations(prover, ForLoop::of(op)?),
        ops::VECTOR_CREATE_MASK => prove_mask(prover, op),
        ops::VECTOR_TRANSFER_READ | ops::VECTOR_TRANSFER_WRITE => prove_in_bounds(prover, &VectorAccess::of(op)?),
        _ => prove_remainder(prover, op),
    }
}

/// The position of the form that a minimum or a maximum always chooses.
fn winner(prover: &Prover, op: Op, forms: &[Form]) -> Option<usize> {
    let is_minimum = matches!(op.name(), ops::AFFINE_MIN | ops::ARITH_MINSI | ops::ARITH_MINUI);
    let wins = |own, other| if is_minimum { prover.at_least(other, own) } else { prover.at_least(own, other) };
    forms.iter().position(|own| forms.iter().all(|other| wins(own, other)))
}

fn prove_extremum(prover: &mut Prover, op: Op) -> Option<Proof> {
    let forms = [op.operand(0), op.operand(1)].map(|operand| prover.number(operand));
    // The prover's numbers are signed. The unsigned order is the same only if none is negative.
    let is_unsigned = matches!(op.name(), ops::ARITH_MINUI | ops::ARITH_MAXUI);
    if is_unsigned && !forms.iter().all(|form| prover.at_least(form, &Form::from(0))) {
        return None;
    }
    Some(Proof::Value(op.operand(winner(prover, op, &forms)?)))
}

fn prove_iterations(prover: &mut Prover, for_loop: ForLoop) -> Option<Proof> {
    let [lower, upper, step] = [for_loop.lower(), for_loop.upper(), for_loop.step()].map(|bound| prover.number(bound));
    if prover.at_least(&lower, &upper) {
        return Some(Proof::NoIteration(for_loop));
    }
    let has_first = prover.at_least(&upper, &(lower.clone() + 1));
    (has_first && prover.at_least(&(lower + step), &upper)).then_some(Proof::OneIteration(for_loop))
}

/// The shape of a vector that is not scalable.
fn fixed_shape(vector: Value) -> Option<Vec<i64>> {
    if vector.ty().is_scalable() { None } else { vector.ty().static_shape() }
}

fn prove_mask(prover: &mut Prover, mask: Op) -> Option<Proof> {
    let mut covered = Vec::new();
    for (axis, lanes) in fixed_shape(mask.result(0))?.into_iter().enumerate() {
        let bound = prover.number(mask.operand(axis));
        if mask.operand(axis).constant().is_none() && prover.at_least(&bound, &lanes.into()) {
            covered.push(axis);
        }
    }
    (!covered.is_empty()).then_some(Proof::Covers(covered))
}

fn prove_in_bounds(prover: &mut Prover, access: &VectorAccess) -> Option<Proof> {
    let shape = fixed_shape(access.vector)?;
    let known = &access.in_bounds[..access.axes.len()];
    let mut in_bounds = known.to_vec();
    for (axis, along) in access.axes.iter().enumerate() {
        if !known[axis]
            && let Some(along) = *along
        {
            let size = prover.size(access.array, along);
            let start = prover.number(access.indices[along]);
            in_bounds[axis] = prover.at_least(&size, &(start + shape[axis]));
        }
    }
    (in_bounds != known).then_some(Proof::InBounds(in_bounds))
}

/// Finds a remainder that takes nothing away, or one that is put together with its quotient again. Either is equal to
/// one of its operands, or to the first operand of the op that gives one.
fn prove_remainder(prover: &mut Prover, op: Op) -> Option<Proof> {
    let result = prover.number(op.result(0));
    let producers = op.operands().into_iter().filter_map(Value::def).filter(|def| def.dialect() != "tensor");
    let mut candidates = op.operands();
    candidates.extend(producers.filter_map(|producer| producer.operands().first().copied()));
    candidates.retain(|value| value.ty() == op.result(0).ty());
    let is_equal = |value: &Value| {
        let form = prover.number(*value);
        prover.at_least(&form, &result) && prover.at_least(&result, &form)
    };
    candidates.into_iter().find(is_equal).map(Proof::Value)
}
