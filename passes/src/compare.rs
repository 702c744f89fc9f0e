//! Builds `arith.cmpi` and `arith.cmpf`.

use crate::shapes::with_element;
use sched_ir::{Attr, Builder, Type, Value, ops};

/// Predicates of `arith.cmpi`, with the numbers that its attribute gives them. `Less` and `AtLeast` are signed.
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
pub(crate) enum FloatPredicate {
    Equal = 1,
    Greater = 2,
    Less = 4,
    Unequal = 6,
    Unordered = 14,
}

fn predicate(number: i64) -> [(&'static str, Attr); 1] {
    [("predicate", Attr::int(Type::int(64), number))]
}

impl Predicate {
    /// The attributes of an `arith.cmpi` with this predicate.
    pub fn attrs(self) -> [(&'static str, Attr); 1] {
        predicate(self as i64)
    }
}

/// Compares integers, lane by lane.
pub(crate) fn compare(builder: Builder, a: Value, how: Predicate, b: Value) -> Value {
    builder.value(ops::ARITH_CMPI, &[a, b], with_element(a.ty(), Type::int(1)), &how.attrs())
}

/// Compares floats, lane by lane.
pub(crate) fn compare_floats(builder: Builder, a: Value, how: FloatPredicate, b: Value) -> Value {
    builder.value(ops::ARITH_CMPF, &[a, b], with_element(a.ty(), Type::int(1)), &predicate(how as i64))
}

/// Whether either float is NaN, lane by lane.
pub(crate) fn has_nan(builder: Builder, a: Value, b: Value) -> Value {
    compare_floats(builder, a, FloatPredicate::Unordered, b)
}
