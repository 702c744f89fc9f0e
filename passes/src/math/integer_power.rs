//! Powers with an integer exponent, which MLIR does not lower for vectors: `ipowi`, and the parts of `fpowi` that all
//! numerics share.
//!
//! ```text
//! math.ipowi %x, 5    =>   square = x * x;  x * (square * square)
//! math.ipowi %x, %n   =>   a loop over the bits of %n
//! ```

use super::library;
use crate::compare::{Predicate, compare};
use crate::make::{cast_if_needed, select, with_constant};
use crate::shapes::with_element;
use crate::spelled::f64_type;
use sched_ir::{Attr, Builder, Type, Value, ops};

/// `base^exponent` for a positive exponent, with one or two multiplications for each of its bits.
pub(super) fn by_squaring(base: Value, exponent: u64, multiply: impl Fn(Value, Value) -> Value) -> Value {
    let mut power = base;
    for bit in (0..exponent.ilog2()).rev() {
        power = multiply(power, power);
        if exponent >> bit & 1 == 1 {
            power = multiply(power, base);
        }
    }
    power
}

/// `base^exponent` on integers. It wraps around, and a negative exponent gives 0 unless the base is 1 or -1.
pub(super) fn ipowi(builder: Builder, base: Value, exponent: Value) -> Value {
    if let Some(constant @ 1..) = constant_exponent(exponent) {
        return by_squaring(base, constant as u64, |a, b| builder.apply(ops::ARITH_MULI, &[a, b]));
    }
    let result_type = base.ty();
    let [base, exponent] = [base, exponent].map(|operand| without_index(builder, operand));
    let [zero, one, minus_one] = [0, 1, -1].map(|number| builder.int(base.ty(), number));

    // The powers of 1 and -1 depend on the lowest bit alone.
    let is_negative = compare(builder, exponent, Predicate::Less, zero);
    let bits = select(builder, is_negative, with_constant(builder, ops::ARITH_ANDI, exponent, 1), exponent);
    let power = unsigned_power(builder, base, bits);
    let is_unit =
        builder.apply(ops::ARITH_ORI, &[one, minus_one].map(|unit| compare(builder, base, Predicate::Equal, unit)));
    let result = select(builder, is_negative, select(builder, is_unit, power, zero), power);
    cast_if_needed(builder, ops::ARITH_INDEX_CAST, result, result_type)
}

fn constant_exponent(exponent: Value) -> Option<i64> {
    if let Some(broadcast) = exponent.def_named(ops::VECTOR_BROADCAST) {
        return constant_exponent(broadcast.operand(0));
    }
    if exponent.ty().element().bits() > Some(64) {
        return None;
    }
    let constant = exponent.constant()?;
    if exponent.ty().is_vector() { constant.as_splat().and_then(Attr::as_int) } else { constant.as_int() }
}

/// Squares and multiplies, for as many steps as the longest exponent of any lane has bits.
fn unsigned_power(builder: Builder, base: Value, exponent: Value) -> Value {
    let all_bits = library::or_of_lanes(builder, exponent);
    let width = builder.int(all_bits.ty(), all_bits.ty().bits().expect("it is an integer").into());
    let length = builder.apply(ops::ARITH_SUBI, &[width, builder.apply(ops::MATH_CTLZ, &[all_bits])]);
    let range = [builder.index(0), builder.cast(ops::ARITH_INDEX_CASTUI, length, Type::index()), builder.index(1)];
    let steps = builder.for_loop(range, &[builder.int(base.ty(), 1), base, exponent], |builder, _, carried| {
        let [product, square, bits] = [0, 1, 2].map(|position| carried[position]);
        let multiplied = builder.apply(ops::ARITH_MULI, &[product, square]);
        vec![
            select(builder, is_odd(builder, bits), multiplied, product),
            builder.apply(ops::ARITH_MULI, &[square, square]),
            with_constant(builder, ops::ARITH_SHRUI, bits, 1),
        ]
    });
    steps.result(0)
}

/// `x^n` by the C library's `pow` in `f64`.
pub(super) fn fpowi_from_library(builder: Builder, x: Value, n: Value) -> Value {
    let y = float_exponent(builder, n);
    let base = cast_if_needed(builder, ops::ARITH_EXTF, builder.apply(ops::MATH_ABSF, &[x]), y.ty());
    let size = library::call(builder, ops::MATH_POWF, &[base, y]);
    with_sign_of_power(builder, cast_if_needed(builder, ops::ARITH_TRUNCF, size, x.ty()), x, n)
}

/// The integer `n` as an `f64`.
pub(super) fn float_exponent(builder: Builder, n: Value) -> Value {
    builder.cast(ops::ARITH_SITOFP, without_index(builder, n), with_element(n.ty(), f64_type()))
}

/// `size` with the sign of `x^n`. This looks at the integer, since a huge one is always even as a float.
pub(super) fn with_sign_of_power(builder: Builder, size: Value, x: Value, n: Value) -> Value {
    let signed = builder.apply(ops::MATH_COPYSIGN, &[size, x]);
    select(builder, is_odd(builder, n), signed, size)
}

fn is_odd(builder: Builder, n: Value) -> Value {
    let lowest_bit = with_constant(builder, ops::ARITH_ANDI, n, 1);
    compare(builder, lowest_bit, Predicate::Unequal, builder.int(n.ty(), 0))
}

/// Turns an index into an `i64`, and leaves other integers as they are.
fn without_index(builder: Builder, integer: Value) -> Value {
    if !integer.ty().element().is_index() {
        return integer;
    }
    builder.cast(ops::ARITH_INDEX_CAST, integer, with_element(integer.ty(), Type::int(64)))
}
