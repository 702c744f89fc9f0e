//! `rsqrt` and `cbrt`. Each improves an estimate by Newton's method.

use super::format::{Format, Split};
use crate::compare::FloatPredicate::{Equal, Less};
use crate::llvm;
use crate::math::arithmetic::Math;
use sched_ir::{Value, ops};

/// The CPU's estimate and one Newton step, or else a root and a division.
pub(super) fn rsqrt(math: Math, x: Value) -> Value {
    let Some(name) = math.avx512("rsqrt14") else {
        return math.div(math.number(1.0), math.builder.apply(ops::MATH_SQRT, &[x]));
    };
    let estimate = llvm::intrinsic(math.builder, &name, &[x, x, math.all_lanes()], math.ty);
    let minus_half = math.mul(estimate, math.number(-0.5));
    let excess = math.mul_add(math.mul(x, estimate), estimate, math.number(-1.0));
    // At zero and infinity the estimate is exact, and the step is NaN.
    math.when(excess, Less, 1.0, math.mul_add(minus_half, excess, estimate), estimate)
}

/// `2^n cbrt(2^k m)`, where `|x| = 2^(3n + k) m` and `k` is -1, 0 or 1.
pub(super) fn cbrt(math: Math, x: Value) -> Value {
    let (format, size) = (Format::of(math), math.abs(x));
    let Split { exponent, mantissa } = Split::of(math, size);
    let shifted_n = math.mul_add(exponent, math.number(1.0 / 3.0), math.number(format.rounder()));
    let k = math.mul_add(math.add(shifted_n, -format.rounder()), math.number(-3.0), exponent);
    // A parabola goes through the three values of `base^k`.
    let to_the_k =
        |base: f64| math.polynomial(k, &[1.0, (base - base.recip()) / 2.0, (base + base.recip()) / 2.0 - 1.0]);
    let cube = math.mul(mantissa, to_the_k(2.0));

    // The estimate has 16 bits, and each step doubles them.
    let coefficients = [1.000_004_29, 0.333_217_293, -0.111_547_053, 0.065_784_603_4, -0.037_787_951_5];
    let mut root = math.mul(math.polynomial(math.add(mantissa, -1.0), &coefficients), to_the_k(2_f64.cbrt()));
    for _ in 0..if math.is_double() { 2 } else { 1 } {
        let square = math.mul(root, root);
        let excess = math.mul_add(square, root, math.negate(cube));
        root = math.sub(root, math.div(excess, math.times(square, 3.0)));
    }
    let result = math.copy_sign(math.mul(root, format.power_of_two(math, shifted_n, 0)), x);
    // Zero, infinity and NaN are their own roots.
    math.when(size, Less, f64::INFINITY, math.when(size, Equal, 0.0, x, result), x)
}
