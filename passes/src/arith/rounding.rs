//! Casts to floats that round once, in the direction that the op names.
//!
//! LLVM takes a rounding mode as a promise about the processor's state, and rounds to the nearest all the same. The
//! processor reaches 16 bits only from `f32`. A number is first rounded *to odd*, which keeps a trace of the lost
//! bits in the last one, so that the second rounding gives what a single one would.

use crate::compare::{FloatPredicate, Predicate, compare, compare_floats};
use crate::math::like;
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

/// In the order of `arith`'s attribute.
const MODES: [Mode; 5] = [Mode::NearestEven, Mode::Downward, Mode::Upward, Mode::TowardZero, Mode::NearestAway];

/// The significant bits of `f32` and `f64`.
const SINGLE_DIGITS: u32 = 24;
const DOUBLE_DIGITS: u32 = 53;

pub(super) fn expand(op: Op) {
    let (builder, ty) = (Builder::before(op), op.result(0).ty());
    let bits = |ty: Type| ty.element().bits().unwrap_or(0);
    let result = match op.name() {
        ops::ARITH_TRUNCF if matches!((bits(op.operand(0).ty()), bits(ty)), (32.., 16 | 32 | 64)) => {
            let mode = op.int("roundingmode").map(|mode| MODES[mode as usize]);
            if mode.is_none() && (bits(ty) > 16 || bits(op.operand(0).ty()) == 32) {
                return;
            }
            narrow(builder, op.operand(0), ty, mode.unwrap_or(Mode::NearestEven))
        }
        // An integer that `f32` would round is beyond the range of `f16`.
        ops::ARITH_SITOFP | ops::ARITH_UITOFP
            if ty.element() == Type::parse("bf16") && (SINGLE_DIGITS + 1..=64).contains(&bits(op.operand(0).ty())) =>
        {
            narrow(builder, to_double(builder, op.name(), op.operand(0)), ty, Mode::NearestEven)
        }
        _ => return,
    };
    op.replace_with(&[result]);
}

/// Converts an integer with `cast`. Of one that is too long, the low bits are first rounded to odd.
fn to_double(builder: Builder, cast: OpName, x: Value) -> Value {
    let double = |x: Value| builder.cast(cast, x, like(x.ty(), Type::parse("f64")));
    if x.ty().element().bits() <= Some(DOUBLE_DIGITS) {
        return double(x);
    }
    let low = (1 << (64 - DOUBLE_DIGITS)) - 1;
    let with = |name, left, right| builder.apply(name, &[left, builder.int(x.ty(), right)]);
    let carry = with(ops::ARITH_ADDI, with(ops::ARITH_ANDI, x, low), low);
    let odd = with(ops::ARITH_ANDI, builder.apply(ops::ARITH_ORI, &[x, carry]), !low);
    let (plain, limit) = (double(x), 2_f64.powi(DOUBLE_DIGITS as i32));
    let size = builder.apply(ops::MATH_ABSF, &[plain]);
    let is_exact = compare_floats(builder, size, FloatPredicate::Less, builder.float(plain.ty(), limit));
    builder.value(ops::ARITH_SELECT, &[is_exact, plain, double(odd)], plain.ty(), &[])
}

fn narrow(builder: Builder, x: Value, ty: Type, mode: Mode) -> Value {
    let (width, single) = (ty.element().bits().expect("it is a float"), like(ty, Type::parse("f32")));
    let x = if width == 16 && x.ty() != single { narrow(builder, x, single, Mode::Odd) } else { x };
    let nearest = builder.cast(ops::ARITH_TRUNCF, x, ty);
    if mode == Mode::NearestEven {
        return nearest;
    }
    // The bits of a float count its steps away from zero.
    let bits = builder.cast(ops::ARITH_BITCAST, nearest, like(ty, Type::int(width)));
    let with =
        |name, bits: Value, holds| builder.apply(name, &[bits, builder.cast(ops::ARITH_EXTUI, holds, bits.ty())]);
    let size_of = |bits| {
        let wide = builder.cast(ops::ARITH_EXTF, builder.cast(ops::ARITH_BITCAST, bits, ty), x.ty());
        builder.apply(ops::MATH_ABSF, &[wide])
    };
    let (size, rounded) = (builder.apply(ops::MATH_ABSF, &[x]), size_of(bits));
    let truncated = with(ops::ARITH_SUBI, bits, compare_floats(builder, size, FloatPredicate::Less, rounded));
    let inexact = compare_floats(builder, size, FloatPredicate::Unequal, rounded);
    let bits = match mode {
        Mode::Odd => with(ops::ARITH_ORI, truncated, inexact),
        Mode::Downward | Mode::Upward => {
            let side = if mode == Mode::Downward { Predicate::Less } else { Predicate::AtLeast };
            let grows = compare(builder, bits, side, builder.int(bits.ty(), 0));
            with(ops::ARITH_ADDI, truncated, builder.apply(ops::ARITH_ANDI, &[inexact, grows]))
        }
        Mode::NearestAway => {
            let next = size_of(builder.apply(ops::ARITH_ADDI, &[bits, builder.int(bits.ty(), 1)]));
            let halves = [rounded, next].map(|end| builder.apply(ops::ARITH_MULF, &[end, builder.float(x.ty(), 0.5)]));
            let is_tie = compare_floats(builder, size, FloatPredicate::Equal, builder.apply(ops::ARITH_ADDF, &halves));
            with(ops::ARITH_ADDI, bits, is_tie)
        }
        _ => truncated,
    };
    builder.cast(ops::ARITH_BITCAST, bits, ty)
}
