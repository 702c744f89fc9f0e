//! Casts to floats that round once, in the direction that the op names.
//!
//! LLVM takes a rounding mode as a promise about the processor's state, and rounds to the nearest all the same. The
//! processor reaches 16 bits only from `f32`. A number is first rounded *to odd*, which keeps a trace of the lost
//! bits in the last one, so that the second rounding gives what a single one would.
//!
//! ```text
//! arith.truncf %x : f64 to f16   =>   arith.truncf (%x as f32, rounded to odd) : f32 to f16
//! ```

use crate::compare::{FloatPredicate, Predicate, compare, compare_floats};
use crate::make::{select, with_constant};
use crate::shapes::with_element;
use crate::spelled::{bf16_type, f32_type, f64_type};
use sched_ir::{Builder, Op, OpName, Type, Value, ops};

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    NearestEven,
    Downward,
    Upward,
    TowardZero,
    NearestAway,
    Odd,
}

/// The modes in the order in which `arith`'s attribute numbers them.
const MODES: [Mode; 5] = [Mode::NearestEven, Mode::Downward, Mode::Upward, Mode::TowardZero, Mode::NearestAway];

/// The significant bits of `f32` and `f64`.
const SINGLE_DIGITS: u32 = 24;
const DOUBLE_DIGITS: u32 = 53;

pub(super) fn expand(op: Op) {
    let result = match op.name() {
        ops::ARITH_TRUNCF => truncate(op),
        ops::ARITH_SITOFP | ops::ARITH_UITOFP => integer_to_bf16(op),
        _ => None,
    };
    if let Some(result) = result {
        op.replace_with(&[result]);
    }
}

fn width_of(value: Value) -> u32 {
    value.ty().element().bits().unwrap_or(0)
}

/// The result of an `arith.truncf`, unless LLVM rounds it rightly.
fn truncate(op: Op) -> Option<Value> {
    let (from, to) = (width_of(op.operand(0)), width_of(op.result(0)));
    if from < 32 || !matches!(to, 16 | 32 | 64) {
        return None;
    }
    let mode = match op.int("roundingmode") {
        Some(mode) => MODES[mode as usize],
        // The processor would take two steps, and round in each.
        None if from > 32 && to == 16 => Mode::NearestEven,
        None => return None,
    };
    Some(narrow(Builder::before(op), op.operand(0), op.result(0).ty(), mode))
}

/// The result of a cast to `bf16` from an integer that `f32` would round. Such an integer is beyond the range of `f16`.
fn integer_to_bf16(op: Op) -> Option<Value> {
    let (builder, x, ty) = (Builder::before(op), op.operand(0), op.result(0).ty());
    if ty.element() != bf16_type() || !(SINGLE_DIGITS + 1..=64).contains(&width_of(x)) {
        return None;
    }
    Some(narrow(builder, to_double(builder, op.name(), x), ty, Mode::NearestEven))
}

/// Converts an integer with `cast`. Of one that is too long, the low bits are first rounded to odd.
fn to_double(builder: Builder, cast: OpName, x: Value) -> Value {
    let double = |x: Value| builder.cast(cast, x, with_element(x.ty(), f64_type()));
    if width_of(x) <= DOUBLE_DIGITS {
        return double(x);
    }
    let low_mask = (1 << (64 - DOUBLE_DIGITS)) - 1;
    let low_bits = with_constant(builder, ops::ARITH_ANDI, x, low_mask);
    // This carries into the lowest bit that is kept, unless the low bits are all zero.
    let carry = with_constant(builder, ops::ARITH_ADDI, low_bits, low_mask);
    let odd = with_constant(builder, ops::ARITH_ANDI, builder.apply(ops::ARITH_ORI, &[x, carry]), !low_mask);
    let plain = double(x);
    let size = builder.apply(ops::MATH_ABSF, &[plain]);
    let limit = builder.float(plain.ty(), 2_f64.powi(DOUBLE_DIGITS as i32));
    let is_exact = compare_floats(builder, size, FloatPredicate::Less, limit);
    select(builder, is_exact, plain, double(odd))
}

/// Rounds `x` to the narrower type `ty`: to the nearest first, and then one step further if `mode` wants that.
fn narrow(builder: Builder, x: Value, ty: Type, mode: Mode) -> Value {
    let (width, single) = (ty.element().bits().expect("it is a float"), with_element(ty, f32_type()));
    let x = if width == 16 && x.ty() != single { narrow(builder, x, single, Mode::Odd) } else { x };
    let nearest = builder.cast(ops::ARITH_TRUNCF, x, ty);
    if mode == Mode::NearestEven {
        return nearest;
    }
    // The bits of a float count its steps away from zero.
    let bits = builder.cast(ops::ARITH_BITCAST, nearest, with_element(ty, Type::int(width)));
    let with_flag =
        |name, bits: Value, flag| builder.apply(name, &[bits, builder.cast(ops::ARITH_EXTUI, flag, bits.ty())]);
    let size_of = |bits| {
        let wide = builder.cast(ops::ARITH_EXTF, builder.cast(ops::ARITH_BITCAST, bits, ty), x.ty());
        builder.apply(ops::MATH_ABSF, &[wide])
    };
    let size = builder.apply(ops::MATH_ABSF, &[x]);
    let rounded_size = size_of(bits);
    let has_grown = compare_floats(builder, size, FloatPredicate::Less, rounded_size);
    let toward_zero = with_flag(ops::ARITH_SUBI, bits, has_grown);
    let is_inexact = compare_floats(builder, size, FloatPredicate::Unequal, rounded_size);
    let bits = match mode {
        Mode::NearestEven => bits,
        Mode::TowardZero => toward_zero,
        Mode::Odd => with_flag(ops::ARITH_ORI, toward_zero, is_inexact),
        Mode::Downward | Mode::Upward => {
            let side = if mode == Mode::Downward { Predicate::Less } else { Predicate::AtLeast };
            let is_away_from_zero = compare(builder, bits, side, builder.int(bits.ty(), 0));
            with_flag(ops::ARITH_ADDI, toward_zero, builder.apply(ops::ARITH_ANDI, &[is_inexact, is_away_from_zero]))
        }
        Mode::NearestAway => {
            let next_size = size_of(with_constant(builder, ops::ARITH_ADDI, bits, 1));
            let halve = |size| builder.apply(ops::ARITH_MULF, &[size, builder.float(x.ty(), 0.5)]);
            let midpoint = builder.apply(ops::ARITH_ADDF, &[halve(rounded_size), halve(next_size)]);
            let is_tie = compare_floats(builder, size, FloatPredicate::Equal, midpoint);
            with_flag(ops::ARITH_ADDI, bits, is_tie)
        }
    };
    builder.cast(ops::ARITH_BITCAST, bits, ty)
}
