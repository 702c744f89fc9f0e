//! Keeps integer divisions from trapping where the payload is defined.
//!
//! A lane that holds no element may hold anything, and which lanes those are is not known at a division. So one that
//! was written on vectors divides by 1 wherever it would trap.

use crate::compare::{Predicate, compare};
use crate::math::like;
use sched_ir::body::DIVISIONS;
use sched_ir::{Builder, Op, Type, Value, ops};

/// Marks a division that was cut out of one on vectors, and may have become a scalar.
pub(crate) const OF_LANES: &str = "sched.of_lanes";

pub(super) fn guard(op: Op) {
    if !DIVISIONS.contains(&op.name()) {
        return;
    }
    let (builder, ty) = (Builder::before(op), op.result(0).ty());
    let has_lanes = ty.is_vector() || op.attr(OF_LANES).is_some();
    let constant = op.operand(1).constant().and_then(|value| value.as_splat().unwrap_or(value).as_int());
    // The lowest number has a remainder by -1, but the instruction also computes the quotient.
    if constant.is_some_and(|divisor| divisor != 0 && divisor != -1) || !has_lanes && !op.is(ops::ARITH_REMSI) {
        return;
    }
    let [dividend, divisor] = [0, 1].map(|at| frozen(builder, op.operand(at)));
    let is = |value: Value, number| compare(builder, value, Predicate::Equal, builder.int(ty, number));
    let overflows = op.name().ends_with("si").then(|| {
        let top = builder.int(ty, i64::from(ty.element().bits().unwrap_or(64)) - 1);
        let lowest = builder.apply(ops::ARITH_SHLI, &[builder.int(ty, 1), top]);
        builder.apply(ops::ARITH_ANDI, &[compare(builder, dividend, Predicate::Equal, lowest), is(divisor, -1)])
    });
    let hazards = has_lanes.then(|| is(divisor, 0)).into_iter().chain(overflows);
    let traps = hazards.reduce(|a, b| builder.apply(ops::ARITH_ORI, &[a, b])).expect("it has lanes or a sign");
    op.set_operands(&[dividend, builder.value(ops::ARITH_SELECT, &[traps, builder.int(ty, 1), divisor], ty, &[])]);
}

/// `value` with some fixed number in place of poison, so that a test of it holds for its use.
fn frozen(builder: Builder, value: Value) -> Value {
    let ty = value.ty();
    if ty.element().is_index() {
        let bits = builder.cast(ops::ARITH_INDEX_CAST, value, like(ty, Type::int(64)));
        builder.cast(ops::ARITH_INDEX_CAST, frozen(builder, bits), ty)
    } else if ty.is_vector() && ty.shape().len() != 1 {
        let row = ty.element().vector(&[ty.shape().into_iter().flatten().product()]);
        builder.cast(ops::VECTOR_SHAPE_CAST, frozen(builder, builder.cast(ops::VECTOR_SHAPE_CAST, value, row)), ty)
    } else {
        builder.apply(ops::LLVM_FREEZE, &[value])
    }
}
