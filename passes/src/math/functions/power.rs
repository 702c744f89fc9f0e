//! `powf` and `fpowi`.
//!
//! ```text
//! math.powf %x, 3.0   =>   x * x * x
//! math.powf %x, %y    =>   2^(y log2 |x|), with the sign and the special values of C's `pow`
//! ```
//!
//! The exponential magnifies an error in its argument up to 745 times, so that argument is computed with extra digits.

use super::exponential::{Reduced, exp2_of_parts, exp2_range};
use super::format::{Format, Split, nearest_integer};
use super::logarithm::with_special_logs;
use super::pair::Pair;
use super::root::rsqrt;
use crate::compare::FloatPredicate::{Equal, Greater, Less, Unequal};
use crate::compare::compare_floats;
use crate::math::arithmetic::Math;
use crate::math::integer_power::{by_squaring, float_exponent, with_sign_of_power};
use crate::math::library;
use crate::spelled::bf16_type;
use sched_ir::{Value, ops};

/// The whole exponents for which multiplications stay within the error bound, even in the type of the result.
const SHORT_EXPONENTS: std::ops::RangeInclusive<f64> = -2.0..=4.0;
/// Up to this exponent, multiplying in `f64` is faster than the general formula for `f32`.
const LONGEST_EXPONENT: f64 = 1024.0;

/// `log2((1 + s) / (1 - s)) / s` as a polynomial in `s²`, to 37 bits.
const LOG2_RATIO: [f64; 5] = [
    2.885_390_081_790_081,
    0.961_796_673_349_738_6,
    0.577_083_583_296_749_7,
    0.411_672_826_312_182_9,
    0.340_728_007_218_451_26,
];
/// `(atanh s - s - s³/3) / s⁵` as a polynomial in `s²`.
const ATANH_TAIL: [f64; 8] = [
    0.199_999_999_999_999_9,
    0.142_857_142_857_225_5,
    0.111_111_111_087_697_56,
    0.090_909_094_349_705_34,
    0.076_922_784_482_308_56,
    0.066_681_582_201_694_98,
    0.058_374_191_781_104_03,
    0.059_944_239_856_167_03,
];

/// The value of `exponent`, if it is a constant that [`constant_power`] takes.
pub(super) fn simple_exponent(exponent: Value, is_double: bool) -> Option<f64> {
    let value = constant_in_all_lanes(exponent)?;
    let is_short = if is_double { SHORT_EXPONENTS.contains(&value) } else { value.abs() <= LONGEST_EXPONENT };
    let is_simple = (value.fract() == 0.0 && is_short) || [-0.5, 0.5, 1.5].contains(&value);
    is_simple.then_some(value)
}

fn constant_in_all_lanes(value: Value) -> Option<f64> {
    if let Some(broadcast) = value.def_named(ops::VECTOR_BROADCAST) {
        return constant_in_all_lanes(broadcast.operand(0));
    }
    if let Some(narrow) = before_widening(value) {
        return constant_in_all_lanes(narrow);
    }
    if value.ty().element().bits() > Some(64) {
        return None;
    }
    let constant = value.constant()?;
    let element = if value.ty().is_vector() { constant.as_splat()? } else { constant };
    // An `i1` that is set counts as -1, but reads as 1.
    let sign = if value.ty().element().bits() == Some(1) { -1.0 } else { 1.0 };
    element.as_float().or_else(|| Some(sign * element.as_int()? as f64))
}

/// The `bf16` of which [`crate::bf16`] has made this `f32`.
fn before_widening(value: Value) -> Option<Value> {
    let shift = value.def_named(ops::ARITH_BITCAST)?.operand(0).def_named(ops::ARITH_SHLI)?;
    let bits = shift.operand(0).def_named(ops::ARITH_EXTUI)?.operand(0);
    let narrow = bits.def_named(ops::ARITH_BITCAST)?.operand(0);
    let is_upper_half =
        constant_in_all_lanes(shift.operand(1)) == Some(16.0) && value.ty().element().bits() == Some(32);
    (is_upper_half && narrow.ty().element() == bf16_type()).then_some(narrow)
}

/// `x^exponent`, from multiplications and roots.
pub(super) fn constant_power(math: Math, x: Value, exponent: f64) -> Value {
    if exponent == 0.0 {
        return math.number(1.0);
    }
    if exponent.fract() != 0.0 {
        // Unlike a root, a power takes -0 as 0 and -∞ as ∞.
        let x = math.when(x, Equal, f64::NEG_INFINITY, math.number(f64::INFINITY), math.add(x, 0.0));
        return match exponent {
            -0.5 if math.is_double() => math.div(math.number(1.0), math.sqrt(x)),
            -0.5 => rsqrt(math, x),
            0.5 => math.sqrt(x),
            _ => math.mul(x, math.sqrt(x)),
        };
    }
    if SHORT_EXPONENTS.contains(&exponent) {
        return whole_power(math, x, exponent);
    }
    let wide = math.in_double();
    math.convert(whole_power(wide, wide.convert(x), exponent))
}

fn whole_power(math: Math, x: Value, exponent: f64) -> Value {
    // The division comes first, since `x²` may overflow where `1 / x²` is not yet zero.
    let base = if exponent < 0.0 { math.div(math.number(1.0), x) } else { x };
    by_squaring(base, exponent.abs() as u64, |a, b| math.mul(a, b))
}

pub(super) fn powf(math: Math, x: Value, y: Value) -> Value {
    if math.is_double() && !math.has_fma() {
        return library::call(math.builder, ops::MATH_POWF, &[x, y]);
    }
    // An infinite exponent acts like a huge even one, which keeps 0 * ∞ out of `(-1)^∞`.
    let y = math.clamp(y, -1e30, 1e30);
    let size = power_of_size(math, math.abs(x), math.in_double().convert(y));

    let has_fraction = |number| compare_floats(math.builder, math.trunc(number), Unequal, number);
    let is_odd_if_whole = has_fraction(math.times(y, 0.5));
    let if_whole = math.select(is_odd_if_whole, math.copy_sign(size, x), size);
    let is_negative = math.both(math.is(x, Less, 0.0), math.is(x, Greater, f64::NEG_INFINITY));
    let if_fraction = math.select(is_negative, math.number(f64::NAN), size);
    let result = math.select(has_fraction(y), if_fraction, if_whole);

    // These hold even if the other operand is NaN.
    let is_one = math.either(math.is(x, Equal, 1.0), math.is(y, Equal, 0.0));
    math.select(is_one, math.number(1.0), result)
}

/// `x^n` for an integer `n`.
pub(super) fn fpowi(math: Math, x: Value, n: Value) -> Value {
    let (wide, y) = (math.in_double(), float_exponent(math.builder, n));
    let size = if math.is_double() && !math.has_fma() {
        library::call(math.builder, ops::MATH_POWF, &[math.abs(x), y])
    } else {
        math.select(wide.is(y, Equal, 0.0), math.number(1.0), power_of_size(math, math.abs(x), y))
    };
    with_sign_of_power(math.builder, size, x, n)
}

/// `x^y`, where `x` is not negative, and `y` is an `f64` other than zero or an infinity.
fn power_of_size(math: Math, x: Value, y: Value) -> Value {
    let Split { exponent, mantissa } = Split::of(math, x);
    // The mantissa is always finite, so the exponent carries the logarithms of zero, infinity and NaN.
    let split = Split { exponent: with_special_logs(math, x, exponent), mantissa };
    if math.is_double() { double_power(math, split, y) } else { single_power(math, split, y) }
}

/// Computes `y log2 x` in `f64`, and its exponential in `f32`.
fn single_power(math: Math, x: Split, y: Value) -> Value {
    let wide = math.in_double();
    let mantissa = wide.convert(x.mantissa);
    let s = wide.div(wide.add(mantissa, -1.0), wide.add(mantissa, 1.0));
    let log2_x = wide.mul_add(s, wide.polynomial(wide.mul(s, s), &LOG2_RATIO), wide.convert(x.exponent));

    let [low, high] = exp2_range(math);
    let product = wide.clamp(wide.mul(y, log2_x), low, high);
    let n = nearest_integer(wide, product);
    exp2_of_parts(math, math.convert(n), math.convert(wide.sub(product, n)))
}

/// Computes `y ln x` in a pair of `f64`.
fn double_power(math: Math, x: Split, y: Value) -> Value {
    let Format { ln_2, exp_range: [low, high], .. } = Format::of(math);
    let [half_high, half_low] = ln_2.map(|part| math.times(x.exponent, part / 2.0));
    let half_log_x = half_log(math, x.mantissa).added_to(math, half_high).plus_small(math, half_low);
    let product = half_log_x.times(math, math.times(y, 2.0));

    let clamped = math.clamp(product.high, low, high);
    let is_in_range = compare_floats(math.builder, clamped, Equal, product.high);
    let mut reduced = Reduced::of(math, clamped);
    reduced.r = math.sum(reduced.r, math.select(is_in_range, product.low, math.number(0.0)));
    reduced.scale(math, math.add(reduced.exp_r_minus_1(math), 1.0))
}

/// `ln(m) / 2 = atanh s = s + s³ (1/3 + s²/5 + ...)`, where `s = (m - 1) / (m + 1)`.
fn half_log(math: Math, mantissa: Value) -> Pair {
    /// What 1/3 loses when it is rounded.
    const REST_OF_THIRD: f64 = 1.850_371_707_708_594e-17;
    let above = math.add(mantissa, -1.0);
    let below = Pair::sum(math, math.number(1.0), mantissa);
    let reciprocal = math.div(math.number(1.0), below.high);
    let s = math.mul(above, reciprocal);
    let minus_s = math.negate(s);
    let remainder = math.mul_add(minus_s, below.low, math.fma(minus_s, below.high, above));
    let rest_of_s = math.mul(remainder, reciprocal);

    let square = Pair::product(math, s, s);
    let tail = math.mul(square.high, math.polynomial(square.high, &ATANH_TAIL));
    let factor = Pair::sum(math, math.number(1.0 / 3.0), tail).plus_small(math, math.number(REST_OF_THIRD));
    let atanh_s = square.times(math, s).times_pair(math, factor).added_to(math, s);
    // The rest of `s` counts with the slope of atanh, which is 1 + s² + s⁴ + ...
    let slope = math.polynomial(square.high, &[1.0, 1.0, 1.0]);
    atanh_s.plus_small(math, math.mul(rest_of_s, slope))
}
