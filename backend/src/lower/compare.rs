//! The comparisons that several stages make.

use super::math::like;
use sched_interpreter::ir::{Attr, Builder, Type, Value};

/// The attribute that makes an `arith.cmpi` a signed "less than".
pub(super) fn signed_less() -> [(&'static str, Attr); 1] {
    [("predicate", Attr::int(Type::int(64), 2))]
}

/// Whether either float is NaN, lane by lane.
pub(super) fn has_nan(builder: Builder, a: Value, b: Value) -> Value {
    const UNORDERED: i64 = 14;
    let attrs = [("predicate", Attr::int(Type::int(64), UNORDERED))];
    builder.value("arith.cmpf", &[a, b], like(a.ty(), Type::int(1)), &attrs)
}
