//! The hyperbolic functions, from `expm1`, and their inverses, from `log1p`.

use super::exponential::{TINY, quarter_expm1};
use super::logarithm::log1p;
use crate::compare::FloatPredicate::{Greater, Less};
use crate::math::arithmetic::Math;
use sched_ir::Value;
use std::f64::consts::LN_2;

/// Above this, `asinh x` and `acosh x` are `ln 2x` to within rounding. Below it, `x²` does not overflow.
const HUGE: f64 = 1e18;

/// `(t + t / (t + 1)) / 2`, where `t = e^|x| - 1`.
pub(super) fn sinh(math: Math, x: Value) -> Value {
    let size = math.abs(x);
    let quarter_t = quarter_expm1(math, size);
    let half_exp = math.mul_add(quarter_t, math.number(2.0), math.number(0.5));
    let result = math.mul_add(quarter_t, math.number(2.0), math.div(quarter_t, half_exp));
    math.when(size, Less, TINY, x, math.copy_sign(result, x))
}

/// `h + 1 / 4h`, where `h = e^|x| / 2`.
pub(super) fn cosh(math: Math, x: Value) -> Value {
    let half_exp = math.mul_add(quarter_expm1(math, math.abs(x)), math.number(2.0), math.number(0.5));
    math.sum(half_exp, math.div(math.number(0.25), half_exp))
}

/// `t / (t + 2)`, where `t = e^(2|x|) - 1`.
pub(super) fn double_tanh(math: Math, x: Value) -> Value {
    let size = math.abs(x);
    let quarter_t = quarter_expm1(math, math.at_most(math.times(size, 2.0), 40.0));
    let result = math.div(quarter_t, math.add(quarter_t, 0.5));
    math.when(size, Less, TINY, x, math.copy_sign(result, x))
}

pub(super) fn single_tanh(math: Math, x: Value) -> Value {
    let numerator = [1.0, 0.133_797_199, 0.003_494_036_15, 2.058_350_76e-5, 1.331_910_49e-8];
    let denominator = [1.0, 0.467_130_333, 0.025_871_079_4, 0.000_328_309_543, 7.762_033_65e-7];
    math.sigmoid(x, 10.0, &numerator, &denominator)
}

/// `ln(1 + |x| + x² / (1 + √(1 + x²)))`.
pub(super) fn asinh(math: Math, x: Value) -> Value {
    let size = math.abs(x);
    let root = math.sqrt(math.mul_add(size, size, math.number(1.0)));
    let above_one = math.mul_add(size, math.div(size, math.add(root, 1.0)), size);
    math.copy_sign(log1p_unless_huge(math, size, above_one), x)
}

/// `ln(1 + t + √(t² + 2t))`, where `t = x - 1`.
pub(super) fn acosh(math: Math, x: Value) -> Value {
    let t = math.add(x, -1.0);
    let above_one = math.sum(t, math.sqrt(math.mul_add(t, t, math.times(t, 2.0))));
    math.when(x, Less, 1.0, math.number(f64::NAN), log1p_unless_huge(math, x, above_one))
}

/// `ln(1 + above_one)`, or `ln 2x` where `x` is huge.
fn log1p_unless_huge(math: Math, x: Value, above_one: Value) -> Value {
    let logarithm = log1p(math, math.when(x, Greater, HUGE, x, above_one));
    math.sum(logarithm, math.when(x, Greater, HUGE, math.number(LN_2), math.number(0.0)))
}

/// `ln(1 + 2|x| / (1 - |x|)) / 2`.
pub(super) fn atanh(math: Math, x: Value) -> Value {
    let size = math.abs(x);
    let above_one = math.div(math.times(size, 2.0), math.sub_from(1.0, size));
    math.copy_sign(math.times(log1p(math, above_one), 0.5), x)
}
