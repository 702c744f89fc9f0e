//! `log`, `log2`, `log10` and `log1p`. Each splits its argument into `2^e m`, and takes the logarithm of `m` near 1.

use super::format::{Format, Split};
use crate::compare::FloatPredicate::{Equal, Less};
use crate::math::arithmetic::Math;
use sched_ir::{Value, ops};
use std::f64::consts::{LOG2_E, LOG10_E};

/// `e ln 2 + ln m`.
pub(super) fn log(math: Math, x: Value) -> Value {
    let Split { exponent, mantissa } = Split::of(math, x);
    let log_mantissa = log_near_one(math, math.add(mantissa, -1.0));
    with_special_logs(math, x, add_multiple(math, log_mantissa, exponent, Format::of(math).ln_2))
}

/// `e + ln m / ln 2`.
pub(super) fn log2(math: Math, x: Value) -> Value {
    let Split { exponent, mantissa } = Split::of(math, x);
    let log_mantissa = log_near_one(math, math.add(mantissa, -1.0));
    with_special_logs(math, x, math.mul_add(log_mantissa, math.number(LOG2_E), exponent))
}

/// `e log10 2 + ln m / ln 10`.
pub(super) fn log10(math: Math, x: Value) -> Value {
    /// The leading bits of log10 2, so few that a product with an exponent is exact, and the rest.
    const LOG10_2: [f64; 2] = [1233.0 / 4096.0, 4.605_038_981_195_214e-6];
    let Split { exponent, mantissa } = Split::of(math, x);
    let log_mantissa = math.times(log_near_one(math, math.add(mantissa, -1.0)), LOG10_E);
    with_special_logs(math, x, add_multiple(math, log_mantissa, exponent, LOG10_2))
}

/// The logarithm of `1 + x`, with the digits of `x` that this sum loses put back into its mantissa.
pub(super) fn log1p(math: Math, x: Value) -> Value {
    let sum = math.add(x, 1.0);
    let lost = math.sub(x, math.add(sum, -1.0));
    let Split { exponent, mantissa } = Split::of_normal(math, sum);

    // This is 2^-exponent, or zero where that is too small to be normal.
    let exponent_field = math.int_sub(math.bits(sum), math.bits(mantissa));
    let scale_bits = math.int_sub(math.bits(math.number(1.0)), exponent_field);
    let scale = math.with_bits(math.int_op(ops::ARITH_MAXSI, scale_bits, 0));

    let log_mantissa = log_near_one(math, math.mul_add(lost, scale, math.add(mantissa, -1.0)));
    let result = add_multiple(math, log_mantissa, exponent, Format::of(math).ln_2);
    // The sign matters at -0.
    math.copy_sign(with_special_logs(math, sum, result), x)
}

/// `sum + count (high + low)`.
fn add_multiple(math: Math, sum: Value, count: Value, [high, low]: [f64; 2]) -> Value {
    math.mul_add(count, math.number(high), math.mul_add(count, math.number(low), sum))
}

/// `result` where `x` is positive and finite, and the logarithm of `x` elsewhere.
pub(super) fn with_special_logs(math: Math, x: Value, result: Value) -> Value {
    // Infinity and NaN are their own logarithms.
    let result = math.when(x, Less, f64::INFINITY, result, x);
    let result = math.when(x, Less, 0.0, math.number(f64::NAN), result);
    math.when(x, Equal, 0.0, math.number(f64::NEG_INFINITY), result)
}

/// `ln(1 + r)`, where `1 + r` is within a factor of √2 from 1.
fn log_near_one(math: Math, r: Value) -> Value {
    if math.is_double() { double_log_1p(math, r) } else { single_log_1p(math, r) }
}

/// `ln(1 + r)` in `f64`, as `2 atanh(s) = r - s (r - 2 s²/3 - 2 s⁴/5 - ...)`, where `s = r / (2 + r)`.
fn double_log_1p(math: Math, r: Value) -> Value {
    let series: Vec<_> = (1..=10).map(|k| 2.0 / f64::from(2 * k + 1)).collect();
    let s = math.div(r, math.add(r, 2.0));
    let square = math.mul(s, s);
    let tail = math.sub(math.mul(square, math.polynomial(square, &series)), r);
    math.mul_add(s, tail, r)
}

/// `ln(1 + r)` in `f32`, as `r + r² P(r)`.
fn single_log_1p(math: Math, r: Value) -> Value {
    let coefficients = [
        -0.499_999_911,
        0.333_339_512,
        -0.250_017_554,
        0.199_620_724,
        -0.165_705_085,
        0.149_179_742,
        -0.143_075_213,
        0.087_348_423_9,
    ];
    math.mul_add(math.mul(r, r), math.polynomial(r, &coefficients), r)
}
