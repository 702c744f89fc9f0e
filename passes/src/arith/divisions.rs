//! Keeps integer divisions from trapping where the payload is defined.
//!
//! A lane that holds no element may hold anything, and which lanes those are is not known at a division. So one that
//! was written on vectors divides by 1 wherever it would trap.
//!
//! ```text
//! arith.divui %a, %b : vector<8xi32>   =>   arith.divui %a, (%b == 0 ? 1 : %b)
//! ```

use crate::compare::{Predicate, compare};
use crate::make::select;
use crate::shapes::{flat_type, with_element};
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
    let is_safe_constant = constant.is_some_and(|divisor| divisor != 0 && divisor != -1);
    // On scalars, only a signed remainder can trap where it is defined: the lowest number has a remainder by -1, but the
    // instruction also computes the quotient.
    if is_safe_constant || !(has_lanes || op.is(ops::ARITH_REMSI)) {
        return;
    }
    let [dividend, divisor] = [0, 1].map(|at| frozen(builder, op.operand(at)));
    let is_signed =
        matches!(op.name(), ops::ARITH_DIVSI | ops::ARITH_REMSI | ops::ARITH_CEILDIVSI | ops::ARITH_FLOORDIVSI);
    let overflows = is_signed.then(|| quotient_overflows(builder, dividend, divisor));
    let is_by_zero = has_lanes.then(|| equals(builder, divisor, 0));
    let hazards = is_by_zero.into_iter().chain(overflows);
    let traps = hazards.reduce(|a, b| builder.apply(ops::ARITH_ORI, &[a, b])).expect("it has lanes or a sign");
    op.set_operands(&[dividend, select(builder, traps, builder.int(ty, 1), divisor)]);
}

/// Whether the lowest signed number is divided by -1.
fn quotient_overflows(builder: Builder, dividend: Value, divisor: Value) -> Value {
    let ty = dividend.ty();
    let sign_position = builder.int(ty, i64::from(ty.element().bits().unwrap_or(64)) - 1);
    let lowest = builder.apply(ops::ARITH_SHLI, &[builder.int(ty, 1), sign_position]);
    let is_lowest = compare(builder, dividend, Predicate::Equal, lowest);
    builder.apply(ops::ARITH_ANDI, &[is_lowest, equals(builder, divisor, -1)])
}

fn equals(builder: Builder, value: Value, number: i64) -> Value {
    compare(builder, value, Predicate::Equal, builder.int(value.ty(), number))
}

/// `value` with some fixed number in place of poison, so that a test of it holds for its use.
fn frozen(builder: Builder, value: Value) -> Value {
    let ty = value.ty();
    if ty.element().is_index() {
        let bits = builder.cast(ops::ARITH_INDEX_CAST, value, with_element(ty, Type::int(64)));
        builder.cast(ops::ARITH_INDEX_CAST, frozen(builder, bits), ty)
    } else if ty.is_vector() && ty.shape().len() != 1 {
        let row = builder.cast(ops::VECTOR_SHAPE_CAST, value, flat_type(value));
        builder.cast(ops::VECTOR_SHAPE_CAST, frozen(builder, row), ty)
    } else {
        builder.apply(ops::LLVM_FREEZE, &[value])
    }
}
