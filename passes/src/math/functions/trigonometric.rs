//! `sin`, `cos` and `tan`. Each takes whole quarter turns off its argument, which leaves an angle of at most π/4.

use super::format::Format;
use crate::compare::FloatPredicate::Greater;
use crate::compare::{Predicate, compare};
use crate::math::arithmetic::Math;
use crate::math::library;
use sched_ir::{OpName, Value, ops};
use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

/// π/2 as a sum of three numbers of each type.
const SINGLE_QUARTER_TURN: [f64; 3] =
    [FRAC_PI_2 as f32 as f64, -4.371_138_828_673_793e-8, -1.715_124_510_005_881_9e-15];
const DOUBLE_QUARTER_TURN: [f64; 3] = [FRAC_PI_2, 6.123_233_995_736_766e-17, -1.497_384_904_859_169_8e-33];

/// `(sin r - r) / r³` as a polynomial in `r²`.
const SINGLE_SIN: [f64; 3] = [-0.166_666_538, 0.008_332_112_8, -0.000_195_087_428];
const DOUBLE_SIN: [f64; 6] = [
    -0.166_666_666_666_666_27,
    0.008_333_333_333_320_94,
    -0.000_198_412_698_286_189_85,
    2.755_731_327_607_205_3e-6,
    -2.505_069_248_125_529e-8,
    1.589_296_196_516_107_8e-10,
];

/// `(cos r - 1) / r²` as a polynomial in `r²`.
const SINGLE_COS: [f64; 4] = [-0.5, 0.041_666_615_8, -0.001_388_659, 2.437_507_28e-5];
const DOUBLE_COS: [f64; 7] = [
    -0.5,
    0.041_666_666_666_666_44,
    -0.001_388_888_888_885_914_3,
    2.480_158_728_262_581e-5,
    -2.755_731_273_725_604e-7,
    2.087_553_396_366_36e-9,
    -1.135_090_363_737_882e-11,
];

/// An angle as `n π/2 + r`.
struct Angle {
    /// An integer whose low bits are those of `n`.
    n: Value,
    sin_r: Value,
    cos_r: Value,
}

impl Angle {
    fn of(math: Math, x: Value) -> Angle {
        let rounder = Format::of(math).rounder();
        let shifted_n = math.mul_add(x, math.number(FRAC_2_PI), math.number(rounder));
        let n = math.add(shifted_n, -rounder);
        let mut r = x;
        for part in if math.is_double() { DOUBLE_QUARTER_TURN } else { SINGLE_QUARTER_TURN } {
            r = math.fma(n, math.number(-part), r);
        }
        let square = math.mul(r, r);
        let sin_r = math.odd_polynomial(r, square, &SINGLE_SIN, &DOUBLE_SIN);
        let cos_curve = math.polynomial_for_type(square, &SINGLE_COS, &DOUBLE_COS);
        Angle { n: math.bits(shifted_n), sin_r, cos_r: math.mul_add(square, cos_curve, math.number(1.0)) }
    }

    /// `odd` where `n` is odd, and `even` elsewhere.
    fn by_parity(&self, math: Math, odd: Value, even: Value) -> Value {
        let is_odd = compare(math.builder, bit_as_sign(math, self.n, 0), Predicate::Less, math.int(0));
        math.select(is_odd, odd, even)
    }
}

/// Moves one bit of an integer to the place of the sign.
fn bit_as_sign(math: Math, integer: Value, bit: i64) -> Value {
    let sign_bit = if math.is_double() { 63 } else { 31 };
    math.int_op(ops::ARITH_SHLI, integer, sign_bit - bit)
}

/// For `n` = 0, 1, 2, 3, this is `sin r`, `cos r`, `-sin r`, `-cos r`.
pub(super) fn sin(math: Math, x: Value) -> Value {
    of_angle(math, ops::MATH_SIN, x, |angle| {
        let unsigned = angle.by_parity(math, angle.cos_r, angle.sin_r);
        let of_size = math.flip_sign(unsigned, bit_as_sign(math, angle.n, 1));
        math.flip_sign(of_size, math.bits(x))
    })
}

/// The sine of a quarter turn more.
pub(super) fn cos(math: Math, x: Value) -> Value {
    of_angle(math, ops::MATH_COS, x, |angle| {
        let unsigned = angle.by_parity(math, angle.sin_r, angle.cos_r);
        let next_n = math.int_op(ops::ARITH_ADDI, angle.n, 1);
        math.flip_sign(unsigned, bit_as_sign(math, next_n, 1))
    })
}

/// `sin r / cos r` for an even `n`, and `-cos r / sin r` for an odd one.
pub(super) fn tan(math: Math, x: Value) -> Value {
    of_angle(math, ops::MATH_TAN, x, |angle| {
        let above = angle.by_parity(math, math.negate(angle.cos_r), angle.sin_r);
        let below = angle.by_parity(math, angle.sin_r, angle.cos_r);
        math.flip_sign(math.div(above, below), math.bits(x))
    })
}

/// What `formula` makes of the angle `|x|`. Where three parts of π/2 are too few, the C library computes the op `name`.
fn of_angle(math: Math, name: OpName, x: Value, formula: impl FnOnce(Angle) -> Value) -> Value {
    if !math.has_fma() {
        return library::call(math.builder, name, &[x]);
    }
    let size = math.abs(x);
    let is_huge = math.is(size, Greater, if math.is_double() { 1e9 } else { 1e5 });
    library::call_where(math.builder, is_huge, name, x, formula(Angle::of(math, size)))
}
