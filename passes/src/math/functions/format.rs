//! The layout of `f32` and `f64`, and ways to build and take apart their numbers.

use crate::compare::FloatPredicate::Less;
use crate::make::with_constant;
use crate::math::arithmetic::Math;
use crate::shapes::with_element;
use sched_ir::{Type, Value, ops};
use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

/// The facts of a float type.
pub(super) struct Format {
    pub mantissa_bits: i64,
    pub exponent_bias: i64,
    /// The leading bits of ln 2, so few that a product with an exponent is exact, and the rest.
    pub ln_2: [f64; 2],
    /// Past these ends, `exp` is 0 or infinity.
    pub exp_range: [f64; 2],
}

impl Format {
    pub fn of(math: Math) -> Format {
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
    pub fn rounder(&self) -> f64 {
        (3_i64 << (self.mantissa_bits - 1)) as f64
    }

    /// `2^(n + offset)`, where `shifted_n` is the integer `n` plus [`Format::rounder`]. The result must be normal.
    pub fn power_of_two(&self, math: Math, shifted_n: Value, offset: i64) -> Value {
        let biased = math.int_op(ops::ARITH_ADDI, math.bits(shifted_n), self.exponent_bias + offset);
        math.with_bits(math.int_op(ops::ARITH_SHLI, biased, self.mantissa_bits))
    }
}

/// Rounds a number that is far smaller than [`Format::rounder`]. Unlike `math.roundeven`, this is fast on every CPU.
pub(super) fn nearest_integer(math: Math, x: Value) -> Value {
    let rounder = Format::of(math).rounder();
    math.add(math.add(x, rounder), -rounder)
}

/// A positive, finite number as `2^exponent mantissa`, where the mantissa is within a factor of √2 from 1.
/// Any other number gives parts that are finite and mean nothing.
#[derive(Clone, Copy)]
pub(super) struct Split {
    pub exponent: Value,
    pub mantissa: Value,
}

impl Split {
    pub fn of(math: Math, x: Value) -> Split {
        let Format { mantissa_bits, exponent_bias, .. } = Format::of(math);
        // A subnormal number is first lifted into the normal range.
        let smallest_normal = 2_f64.powi(1 - exponent_bias as i32);
        let lifted = math.times(x, (1_i64 << mantissa_bits) as f64);
        let normal = math.when(x, Less, smallest_normal, lifted, x);
        let lifted_by = math.when(x, Less, smallest_normal, math.number(mantissa_bits as f64), math.number(0.0));
        let Split { exponent, mantissa } = Split::of_normal(math, normal);
        Split { exponent: math.sub(exponent, lifted_by), mantissa }
    }

    /// Splits a number that is not subnormal.
    pub fn of_normal(math: Math, x: Value) -> Split {
        let format = Format::of(math);
        let above_low_end = math.int_sub(math.bits(x), math.bits(math.number(FRAC_1_SQRT_2)));
        let exponent_field = math.int_op(ops::ARITH_ANDI, above_low_end, -1 << format.mantissa_bits);
        let mantissa = math.with_bits(math.int_sub(math.bits(x), exponent_field));
        // Only AVX-512 converts integers of 64 bits, so the exponent is taken from the upper 32.
        let (upper, bits_below) = if math.is_double() {
            let shifted = math.int_op(ops::ARITH_SHRUI, above_low_end, 32);
            let upper = math.builder.cast(ops::ARITH_TRUNCI, shifted, with_element(math.ty, Type::int(32)));
            (upper, format.mantissa_bits - 32)
        } else {
            (above_low_end, format.mantissa_bits)
        };
        let exponent = with_constant(math.builder, ops::ARITH_SHRSI, upper, bits_below);
        Split { exponent: math.builder.cast(ops::ARITH_SITOFP, exponent, math.ty), mantissa }
    }
}
