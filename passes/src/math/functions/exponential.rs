//! `exp`, `exp2` and `expm1`. Each splits off a power of two, which leaves an argument near zero.

use super::format::{Format, nearest_integer};
use crate::compare::FloatPredicate::Less;
use crate::llvm;
use crate::math::arithmetic::Math;
use sched_ir::{Value, ops};
use std::f64::consts::{LN_2, LOG2_E};

/// Below this size, `e^x - 1` and `sinh x` round to `x`.
pub(super) const TINY: f64 = 1e-20;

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
pub(super) struct Reduced {
    n: Value,
    /// `n` plus [`Format::rounder`].
    shifted_n: Value,
    pub r: Value,
}

impl Reduced {
    pub fn of(math: Math, x: Value) -> Reduced {
        let format = Format::of(math);
        let shifted_n = math.mul_add(x, math.number(LOG2_E), math.number(format.rounder()));
        let n = math.add(shifted_n, -format.rounder());
        let mut r = x;
        for part in format.ln_2 {
            r = math.mul_add(n, math.number(-part), r);
        }
        Reduced { n, shifted_n, r }
    }

    /// `e^r - 1`, which does not cancel near zero.
    pub fn exp_r_minus_1(self, math: Math) -> Value {
        let single = [0.499_999_97, 0.166_665_435, 0.041_667_200_6, 0.008_366_580_12, 0.001_388_251_9];
        let curve = math.polynomial_for_type(self.r, &single, &exp_series()[1..]);
        math.mul_add(math.mul(self.r, self.r), curve, self.r)
    }

    /// `x 2^n`.
    pub fn scale(self, math: Math, x: Value) -> Value {
        scale(math, x, self.n, self.shifted_n)
    }
}

/// `x 2^n`, where `shifted_n` is the integer `n` plus [`Format::rounder`].
fn scale(math: Math, x: Value, n: Value, shifted_n: Value) -> Value {
    if let Some(name) = math.avx512("mask.scalef") {
        let operands = [x, n, x, math.all_lanes(), math.usual_rounding()];
        return llvm::intrinsic(math.builder, &name, &operands, math.ty);
    }
    // This takes two steps, since 2^n itself may be out of range when the result is not.
    let format = Format::of(math);
    let n = math.int_sub(math.bits(shifted_n), math.bits(math.number(format.rounder())));
    let half = math.int_op(ops::ARITH_SHRSI, n, 1);
    let mut product = x;
    for exponent in [half, math.int_sub(n, half)] {
        let biased = math.int_op(ops::ARITH_ADDI, exponent, format.exponent_bias);
        let power = math.with_bits(math.int_op(ops::ARITH_SHLI, biased, format.mantissa_bits));
        product = math.mul(product, power);
    }
    product
}

/// `2^n e^r`, with `n` the nearest integer to `x / ln 2`.
pub(super) fn exp(math: Math, x: Value) -> Value {
    let [low, high] = Format::of(math).exp_range;
    let reduced = Reduced::of(math, math.clamp(x, low, high));
    let coefficients = if math.is_double() {
        [vec![1.0], exp_series()].concat()
    } else {
        vec![1.0, 0.999_999_702, 0.499_991_506, 0.166_676_372, 0.041_897_963_7, 0.008_290_308_53]
    };
    reduced.scale(math, math.polynomial(reduced.r, &coefficients))
}

/// `2^n 2^f`, with `n` the nearest integer to `x`.
pub(super) fn exp2(math: Math, x: Value) -> Value {
    let [low, high] = exp2_range(math);
    let x = math.clamp(x, low, high);
    let n = nearest_integer(math, x);
    exp2_of_parts(math, n, math.sub(x, n))
}

/// Past these ends, `exp2` is 0 or infinity.
pub(super) fn exp2_range(math: Math) -> [f64; 2] {
    Format::of(math).exp_range.map(|end| end * LOG2_E)
}

/// `2^(n + fraction)`, for an integer `n` and `|fraction| <= 1/2`.
pub(super) fn exp2_of_parts(math: Math, n: Value, fraction: Value) -> Value {
    let single = [0.693_147_182, 0.240_226_477, 0.055_503_323_7, 0.009_618_436_92, 0.001_339_887_39, 0.000_153_533_852];
    let double: Vec<_> = exp_series().into_iter().zip(1..).map(|(term, power)| term * LN_2.powi(power)).collect();
    let slope = math.polynomial_for_type(fraction, &single, &double);
    let near_one = math.mul_add(slope, fraction, math.number(1.0));
    let shifted_n = math.add(n, Format::of(math).rounder());
    scale(math, near_one, n, shifted_n)
}

pub(super) fn expm1(math: Math, x: Value) -> Value {
    let result = math.times(quarter_expm1(math, x), 4.0);
    math.when(math.abs(x), Less, TINY, x, result)
}

/// `(e^x - 1) / 4`, which is finite wherever `sinh x` is. It loses digits where it is subnormal.
pub(super) fn quarter_expm1(math: Math, x: Value) -> Value {
    /// From here down, `e^x - 1` rounds to -1.
    const FLAT_BELOW: f64 = -40.0;
    let format = Format::of(math);
    let reduced = Reduced::of(math, math.clamp(x, FLAT_BELOW, format.exp_range[1] + 0.5));
    // e^x - 1 = 2^n (e^r - 1) + (2^n - 1), which does not cancel near zero.
    let quarter_power = format.power_of_two(math, reduced.shifted_n, -2);
    math.mul_add(quarter_power, reduced.exp_r_minus_1(math), math.add(quarter_power, -0.25))
}
