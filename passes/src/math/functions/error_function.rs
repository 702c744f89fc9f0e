//! `erf` and `erfc`.

use super::exponential::Reduced;
use super::pair::Pair;
use crate::compare::FloatPredicate::Less;
use crate::math::arithmetic::Math;
use crate::math::library;
use sched_ir::{Value, ops};

/// `erf(x) / x - 1` as a polynomial in `x²`, for `|x| <= 1`.
const DOUBLE_ERF: [f64; 12] = [
    0.128_379_167_095_512_56,
    -0.376_126_389_031_835_2,
    0.112_837_916_709_441_84,
    -0.026_866_170_643_111_285,
    0.005_223_977_606_117_093_5,
    -0.000_854_832_592_925_269_9,
    0.000_120_552_935_751_694_37,
    -1.492_471_227_080_213_8e-5,
    1.644_713_120_921_937_4e-6,
    -1.620_631_114_494_154_2e-7,
    1.371_096_971_375_462_4e-8,
    -7.779_449_587_825_871e-10,
];

/// The polynomial `P` of [`positive_erfc`].
const SINGLE_ERFC: [f64; 9] = [
    0.553_956_807,
    -1.478_969_45,
    1.629_687_67,
    -0.634_489,
    -0.465_561_986,
    0.415_274_203,
    0.274_345_189,
    -0.212_263_703,
    -0.205_366_85,
];
const DOUBLE_ERFC: [f64; 22] = [
    0.465_990_237_251_105,
    -1.490_464_941_864_461_5,
    3.103_967_100_549_885,
    -5.118_381_333_024_021,
    7.003_512_552_885_517_6,
    -8.008_123_665_970_006,
    7.525_960_508_013_933,
    -5.537_037_032_394_664_5,
    2.780_834_228_129_887_5,
    -0.408_931_414_478_282_35,
    -0.734_056_999_678_662,
    0.651_963_218_667_868_1,
    -0.070_028_858_599_515_53,
    -0.259_761_312_604_523_45,
    0.151_709_517_704_000_18,
    0.071_292_349_050_958_46,
    -0.103_103_967_872_342_9,
    -0.012_674_103_110_338_971,
    0.058_325_150_071_585_82,
    0.004_273_455_176_050_434,
    -0.024_917_313_291_929_76,
    -0.007_650_539_908_129_353,
];

pub(super) fn single_erf(math: Math, x: Value) -> Value {
    let numerator =
        [1.128_379_11, 0.190_406_993, 0.052_748_799_3, 0.003_765_641_48, 0.000_284_883_572, 2.050_086_78e-6];
    let denominator = [1.0, 0.502_076_566, 0.114_109_337, 0.014_969_265_1, 0.001_162_542_03, 3.809_175_54e-5];
    // Products that are rounded in `f32` would exceed the error bound.
    let inner = if math.has_fma() { math } else { math.in_double() };
    math.convert(inner.sigmoid(inner.convert(x), 4.5, &numerator, &denominator))
}

/// A polynomial near zero, and `1 - erfc |x|` elsewhere.
pub(super) fn double_erf(math: Math, x: Value) -> Value {
    if !math.has_fma() {
        return library::call(math.builder, ops::MATH_ERF, &[x]);
    }
    let size = math.abs(x);
    let near_zero = math.mul_add(x, math.polynomial(math.mul(x, x), &DOUBLE_ERF), x);
    // From 6 on the result is 1. Stopping there keeps slow subnormal numbers out.
    let far = math.sub_from(1.0, positive_erfc(math, math.at_most(size, 6.0)));
    math.when(size, Less, 1.0, near_zero, math.copy_sign(far, x))
}

pub(super) fn erfc(math: Math, x: Value) -> Value {
    if !math.has_fma() {
        return library::call(math.builder, ops::MATH_ERFC, &[x]);
    }
    let zero_from = if math.is_double() { 27.3 } else { 10.1 };
    let tail = positive_erfc(math, math.at_most(math.abs(x), zero_from));
    math.when(x, Less, 0.0, math.sub_from(2.0, tail), tail)
}

/// `e^(-x²) (1 + w P(w - 1/2)) / (1 + 2x)`, where `w = x / (x + center)` maps all positive numbers into `[0, 1)`.
fn positive_erfc(math: Math, x: Value) -> Value {
    let center = if math.is_double() { 4.0 } else { 2.0 };
    let w = math.div(x, math.add(x, center));
    let curve = math.polynomial_for_type(math.add(w, -0.5), &SINGLE_ERFC, &DOUBLE_ERFC);
    let numerator = math.mul_add(w, curve, math.number(1.0));
    let factor = math.div(numerator, math.mul_add(x, math.number(2.0), math.number(1.0)));

    // The exponential would magnify the rounding of the square.
    let exponent = Pair::product(math, math.negate(x), x);
    let mut reduced = Reduced::of(math, exponent.high);
    reduced.r = math.sum(reduced.r, exponent.low);
    reduced.scale(math, math.mul_add(factor, reduced.exp_r_minus_1(math), factor))
}
