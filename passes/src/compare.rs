//! The comparisons that several stages make.

use crate::math::like;
use sched_ir::{Attr, Builder, Type, Value, ops};

/// Predicates of `arith.cmpi`.
#[derive(Clone, Copy)]
pub(crate) enum Predicate {
    Equal = 0,
    Unequal = 1,
    Less = 2,
    AtLeast = 5,
    UnsignedLess = 6,
}

/// Predicates of `arith.cmpf`. Only the last holds at NaN.
#[derive(Clone, Copy)]
pub(super) enum FloatPredicate {
    Equal = 1,
    Greater = 2,
    Less = 4,
    Unequal = 6,
    Unordered = 14,
}

fn predicate(number: i64) -> [(&'static str, Attr); 1] {
    [("predicate", Attr::int(Type::int(64), number))]
}

/// The attribute that makes an `arith.cmpi` a signed "less than".
pub(super) fn signed_less() -> [(&'static str, Attr); 1] {
    predicate(Predicate::Less as i64)
}

pub(crate) fn compare(builder: Builder, a: Value, how: Predicate, b: Value) -> Value {
    builder.value(ops::ARITH_CMPI, &[a, b], like(a.ty(), Type::int(1)), &predicate(how as i64))
}

pub(super) fn compare_floats(builder: Builder, a: Value, how: FloatPredicate, b: Value) -> Value {
    builder.value(ops::ARITH_CMPF, &[a, b], like(a.ty(), Type::int(1)), &predicate(how as i64))
}

/// Whether either float is NaN, lane by lane.
pub(super) fn has_nan(builder: Builder, a: Value, b: Value) -> Value {
    compare_floats(builder, a, FloatPredicate::Unordered, b)
}
