//! Approximations of `math` functions.
//!
//! ```text
//! math.exp %x   =>   n = round(x / ln 2);  r = x - n ln 2;  2^n * (1 + r + r²/2 + ...)
//! ```
//!
//! The coefficients for `f32` are minimax fits of the relative error, and those for `f64` are Taylor's.
//! `docs/backend.md` gives the error bounds.

use super::arithmetic::Math;
use crate::compare::FloatPredicate::{Equal, Less};
use crate::llvm;
use sched_ir::{Op, OpName, Value, ops};
use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// Whether default numerics compute `op` by a formula of sched's own.
pub(crate) fn is_approximated(op: Op) -> bool {
    approximation(op.name(), 32).is_some()
}

/// The formula for the op `name` on floats of this many bits, if there is one.
pub(super) fn approximation(name: OpName, bits: u32) -> Option<fn(Math, Value) -> Value> {
    Some(match (name.strip_prefix("math.")?, bits) {
        ("exp", 32 | 64) => exp,
        ("log", 32 | 64) => log,
        ("log1p", 32 | 64) => log1p,
        ("erf", 32) => erf,
        ("tanh", 32) => tanh,
        ("tanh", 64) => double_tanh,
        ("rsqrt", 32) => rsqrt,
        _ => return None,
    })
}

/// The facts of a float type.
struct Format {
    mantissa_bits: i64,
    exponent_bias: i64,
    /// The leading bits of ln 2, so few that a product with an exponent is exact, and the rest.
    ln_2: [f64; 2],
    /// Past these ends, `exp` is 0 or infinity.
    exp_range: [f64; 2],
}

impl Format {
    fn of(math: Math) -> Format {
        if math.is_double() {
            Format {
                mantissa_bits: 52,
                exponent_bias: 1023,
                ln_2: [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10],
                exp_range: [-746.0, 710.0],
            }
        } else {
            Format {
                mantissa_bits: 23,
                exponent_bias: 127,
                ln_2: [0.693_359_375, LN_2 - 0.693_359_375],
                exp_range: [-104.0, 89.0],
            }
        }
    }

    /// The number that, added to another, rounds that to an integer and leaves it in the low bits of the sum.
    fn rounder(&self) -> f64 {
        (3_i64 << (self.mantissa_bits - 1)) as f64
    }
}

/// The coefficients of `(e^r - 1) / r`, enough for `f64` where `|r| <= ln 2 / 2`.
fn exp_series() -> Vec<f64> {
    let (mut coefficients, mut factorial) = (Vec::new(), 1.0);
    for power in 1..=13 {
        factorial *= f64::from(power);
        coefficients.push(1.0 / factorial);
    }
    coefficients
}

/// A number as `n ln 2 + r`, where `n` is an integer and `|r| <= ln 2 / 2`.
#[derive(Clone, Copy)]
struct Reduced {
    n: Value,
    /// `n` plus [`Format::rounder`].
    shifted_n: Value,
    r: Value,
}

impl Reduced {
    fn of(math: Math, x: Value) -> Reduced {
        let format = Format::of(math);
        let shifted_n = math.mul_add(x, math.number(LOG2_E), math.number(format.rounder()));
        let n = math.add(shifted_n, -format.rounder());
        let mut r = x;
        for part in format.ln_2 {
            r = math.mul_add(n, math.number(-part), r);
        }
        Reduced { n, shifted_n, r }
    }

    /// `x 2^n`.
    fn scale(self, math: Math, x: Value) -> Value {
        if let Some(name) = math.avx512("mask.scalef") {
            let operands = [x, self.n, x, math.all_lanes(), math.usual_rounding()];
            return llvm::intrinsic(math.builder, &name, &operands, math.ty);
        }
        // This takes two steps, since 2^n itself may be out of range when the result is not.
        let format = Format::of(math);
        let n = math.int_sub(math.bits(self.shifted_n), math.bits(math.number(format.rounder())));
        let half = math.int_op(ops::ARITH_SHRSI, n, 1);
        let mut product = x;
        for exponent in [half, math.int_sub(n, half)] {
            let biased = math.int_op(ops::ARITH_ADDI, exponent, format.exponent_bias);
            let power = math.with_bits(math.int_op(ops::ARITH_SHLI, biased, format.mantissa_bits));
            product = math.mul(product, power);
        }
        product
    }
}

/// `2^n e^r`, with `n` the nearest integer to `x / ln 2`.
fn exp(math: Math, x: Value) -> Value {
    let [low, high] = Format::of(math).exp_range;
    let reduced = Reduced::of(math, math.clamp(x, low, high));
    let coefficients = if math.is_double() {
        [vec![1.0], exp_series()].concat()
    } else {
        vec![1.0, 0.999_999_702, 0.499_991_506, 0.166_676_372, 0.041_897_963_7, 0.008_290_308_53]
    };
    reduced.scale(math, math.polynomial(reduced.r, &coefficients))
}

/// `e ln 2 + ln m`, where `x = 2^e m` and `m` is within a factor of √2 from 1.
fn log(math: Math, x: Value) -> Value {
    let Format { mantissa_bits, exponent_bias, .. } = Format::of(math);
    // A subnormal number is first lifted into the normal range.
    let smallest_normal = 2_f64.powi(1 - exponent_bias as i32);
    let lifted = math.mul(x, math.number((1_i64 << mantissa_bits) as f64));
    let normal = math.when(x, Less, smallest_normal, lifted, x);
    let lifted_by = math.when(x, Less, smallest_normal, math.number(mantissa_bits as f64), math.number(0.0));

    let above_low_end = math.int_sub(math.bits(normal), math.bits(math.number(FRAC_1_SQRT_2)));
    let exponent = math.int_op(ops::ARITH_SHRSI, above_low_end, mantissa_bits);
    let mantissa = math.int_sub(math.bits(normal), math.int_op(ops::ARITH_SHLI, exponent, mantissa_bits));
    let r = math.add(math.with_bits(mantissa), -1.0);
    let e = math.sub(math.builder.cast(ops::ARITH_SITOFP, exponent, math.ty), lifted_by);
    with_special_logs(math, x, log_of_parts(math, e, r))
}

/// The logarithm of `1 + x`, with the digits of `x` that this sum loses put back into its mantissa.
fn log1p(math: Math, x: Value) -> Value {
    let mantissa_bits = Format::of(math).mantissa_bits;
    let sum = math.add(x, 1.0);
    let lost = math.sub(x, math.add(sum, -1.0));

    let above_low_end = math.int_sub(math.bits(sum), math.bits(math.number(FRAC_1_SQRT_2)));
    let exponent = math.int_op(ops::ARITH_SHRSI, above_low_end, mantissa_bits);
    let exponent_field = math.int_op(ops::ARITH_SHLI, exponent, mantissa_bits);
    let mantissa = math.with_bits(math.int_sub(math.bits(sum), exponent_field));
    // This is 2^-exponent, or zero where that is too small to be normal.
    let scale_bits = math.int_sub(math.bits(math.number(1.0)), exponent_field);
    let scale = math.with_bits(math.int_op(ops::ARITH_MAXSI, scale_bits, 0));

    let r = math.mul_add(lost, scale, math.add(mantissa, -1.0));
    let e = math.builder.cast(ops::ARITH_SITOFP, exponent, math.ty);
    // The sign matters at -0.
    math.copy_sign(with_special_logs(math, sum, log_of_parts(math, e, r)), x)
}

/// `e ln 2 + ln(1 + r)`.
fn log_of_parts(math: Math, e: Value, r: Value) -> Value {
    let mut result = if math.is_double() { double_log_1p(math, r) } else { single_log_1p(math, r) };
    for part in Format::of(math).ln_2.into_iter().rev() {
        result = math.mul_add(e, math.number(part), result);
    }
    result
}

/// `result` where `x` is positive and finite, and the logarithm of `x` elsewhere.
fn with_special_logs(math: Math, x: Value, result: Value) -> Value {
    // Infinity and NaN are their own logarithms.
    let result = math.when(x, Less, f64::INFINITY, result, x);
    let result = math.when(x, Less, 0.0, math.number(f64::NAN), result);
    math.when(x, Equal, 0.0, math.number(f64::NEG_INFINITY), result)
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

/// The CPU's estimate and one Newton step, or else a root and a division.
fn rsqrt(math: Math, x: Value) -> Value {
    let Some(name) = math.avx512("rsqrt14") else {
        return math.div(math.number(1.0), math.builder.apply(ops::MATH_SQRT, &[x]));
    };
    let estimate = llvm::intrinsic(math.builder, &name, &[x, x, math.all_lanes()], math.ty);
    let minus_half = math.mul(estimate, math.number(-0.5));
    let excess = math.mul_add(math.mul(x, estimate), estimate, math.number(-1.0));
    // At zero and infinity the estimate is exact, and the step is NaN.
    math.when(excess, Less, 1.0, math.mul_add(minus_half, excess, estimate), estimate)
}

/// `t / (t + 2)`, where `t = e^(2|x|) - 1`.
fn double_tanh(math: Math, x: Value) -> Value {
    let doubled = math.mul(math.abs(x), math.number(2.0));
    let reduced = Reduced::of(math, math.clamp(doubled, 0.0, 40.0));
    // t = 2^n (e^r - 1) + (2^n - 1), which does not cancel near zero.
    let exp_r_minus_1 = math.mul(reduced.r, math.polynomial(reduced.r, &exp_series()));
    let power = reduced.scale(math, math.number(1.0));
    let t = math.mul_add(power, exp_r_minus_1, math.add(power, -1.0));
    math.copy_sign(math.div(t, math.add(t, 2.0)), x)
}

fn erf(math: Math, x: Value) -> Value {
    let numerator =
        [1.128_379_11, 0.190_406_993, 0.052_748_799_3, 0.003_765_641_48, 0.000_284_883_572, 2.050_086_78e-6];
    let denominator = [1.0, 0.502_076_566, 0.114_109_337, 0.014_969_265_1, 0.001_162_542_03, 3.809_175_54e-5];
    math.sigmoid(x, 4.5, &numerator, &denominator)
}

fn tanh(math: Math, x: Value) -> Value {
    let numerator = [1.0, 0.133_797_199, 0.003_494_036_15, 2.058_350_76e-5, 1.331_910_49e-8];
    let denominator = [1.0, 0.467_130_333, 0.025_871_079_4, 0.000_328_309_543, 7.762_033_65e-7];
    math.sigmoid(x, 10.0, &numerator, &denominator)
}
