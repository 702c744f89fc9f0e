//! `atan`, `atan2`, `asin` and `acos`. Each finds a small angle by a polynomial, and mirrors it into place.

use crate::compare::FloatPredicate::{Equal, Greater, Less};
use crate::compare::{Predicate, compare, compare_floats};
use crate::math::arithmetic::Math;
use sched_ir::Value;
use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI};

/// `(atan t - t) / t³` as a polynomial in `t²`, for `|t| <= 1`.
const SINGLE_ATAN: [f64; 8] = [
    -0.333_331_525,
    0.199_937_731,
    -0.142_110_527,
    0.106_659_986,
    -0.075_522_050_3,
    0.043_211_784_2,
    -0.016_367_895_5,
    0.002_920_687_66,
];
const DOUBLE_ATAN: [f64; 20] = [
    -0.333_333_333_333_330_7,
    0.199_999_999_999_514_9,
    -0.142_857_142_825_768_22,
    0.111_111_110_070_755_08,
    -0.090_909_070_038_447_09,
    0.076_922_798_490_405_05,
    -0.066_664_041_357_271_46,
    0.058_805_282_724_180_26,
    -0.052_535_205_666_349_5,
    0.047_223_289_914_237_08,
    -0.042_191_965_907_582_29,
    0.036_642_268_309_344_42,
    -0.029_904_422_944_447_37,
    0.021_985_545_009_064_713,
    -0.013_901_210_492_570_142,
    0.007_196_963_303_965_72,
    -0.002_885_155_241_640_449_3,
    0.000_831_405_478_495_424_3,
    -0.000_152_178_986_297_420_95,
    1.322_689_119_029_113_6e-5,
];

/// `(asin s - s) / s³` as a polynomial in `s²`, for `|s| <= 1/2`.
const SINGLE_ASIN: [f64; 5] = [0.166_667_521, 0.074_952_974_9, 0.045_470_360_7, 0.024_179_583_4, 0.042_166_199_5];
const DOUBLE_ASIN: [f64; 12] = [
    0.166_666_666_666_654_08,
    0.075_000_000_003_369_79,
    0.044_642_856_828_352_41,
    0.030_381_959_136_045_952,
    0.022_371_758_071_738_964,
    0.017_359_704_448_747_508,
    0.013_885_238_527_619_739,
    0.012_169_191_799_138_742,
    0.006_528_059_848_731_707,
    0.019_528_037_677_274_56,
    -0.016_223_902_646_121_717,
    0.031_912_034_788_002_94,
];

/// Above 1, this is `π/2 - atan(1 / x)`.
pub(super) fn atan(math: Math, x: Value) -> Value {
    let size = math.abs(x);
    let is_steep = math.is(size, Greater, 1.0);
    let angle = small_atan(math, math.select(is_steep, math.div(math.number(1.0), size), size));
    math.copy_sign(math.select(is_steep, math.sub_from(FRAC_PI_2, angle), angle), x)
}

/// The angle of the point `(x, y)`.
pub(super) fn atan2(math: Math, y: Value, x: Value) -> Value {
    let (height, width) = (math.abs(y), math.abs(x));
    let is_steep = compare_floats(math.builder, height, Greater, width);
    let (shorter, longer) = (math.select(is_steep, width, height), math.select(is_steep, height, width));
    let angle = small_atan(math, math.div(shorter, longer));

    // Two zeros or two infinities have no quotient.
    let is_diagonal = compare_floats(math.builder, height, Equal, width);
    let diagonal = math.when(height, Equal, 0.0, height, math.number(FRAC_PI_4));
    let angle = math.select(is_diagonal, diagonal, angle);

    let in_quadrant = math.select(is_steep, math.sub_from(FRAC_PI_2, angle), angle);
    // The bits are compared so that -0 counts as left.
    let is_left = compare(math.builder, math.bits(x), Predicate::Less, math.int(0));
    math.copy_sign(math.select(is_left, math.sub_from(PI, in_quadrant), in_quadrant), y)
}

fn small_atan(math: Math, t: Value) -> Value {
    math.odd_polynomial(t, math.mul(t, t), &SINGLE_ATAN, &DOUBLE_ATAN)
}

pub(super) fn asin(math: Math, x: Value) -> Value {
    let (is_large, angle) = small_asin(math, x);
    let of_large = math.mul_add(angle, math.number(-2.0), math.number(FRAC_PI_2));
    math.copy_sign(math.select(is_large, of_large, angle), x)
}

pub(super) fn acos(math: Math, x: Value) -> Value {
    let (is_large, angle) = small_asin(math, x);
    let doubled = math.times(angle, 2.0);
    let of_large = math.when(x, Less, 0.0, math.sub_from(PI, doubled), doubled);
    math.select(is_large, of_large, math.sub_from(FRAC_PI_2, math.copy_sign(angle, x)))
}

/// Whether `|x| > 1/2`, and an angle. If so, that is `acos |x| / 2 = asin √((1 - |x|) / 2)`, and otherwise `asin |x|`.
fn small_asin(math: Math, x: Value) -> (Value, Value) {
    let size = math.abs(x);
    let is_large = math.is(size, Greater, 0.5);
    let half_rest = math.mul_add(size, math.number(-0.5), math.number(0.5));
    let sine = math.select(is_large, math.sqrt(half_rest), size);
    let square = math.select(is_large, half_rest, math.mul(x, x));
    (is_large, math.odd_polynomial(sine, square, &SINGLE_ASIN, &DOUBLE_ASIN))
}
