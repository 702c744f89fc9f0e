//! Computes on `bf16` in `f32`, and converts between the two with integer instructions.
//!
//! LLVM's own conversion flushes subnormal numbers on some CPUs, and is a library call on others.

use crate::compare::has_nan;
use crate::math::like;
use sched_ir::{Builder, Module, Op, OpName, Type, Value, ops};

/// Ops that only move their operands' bits.
const MOVES: [OpName; 3] = [ops::ARITH_CONSTANT, ops::ARITH_SELECT, ops::ARITH_BITCAST];

pub(super) fn expand(module: &Module) {
    let (bf16, f32) = (Type::parse("bf16"), Type::parse("f32"));
    for op in module.op().walk() {
        if !matches!(op.dialect(), "arith" | "math") || MOVES.contains(&op.name()) || op.results().len() != 1 {
            continue;
        }
        let (builder, ty) = (Builder::before(op), op.result(0).ty());
        let is_narrow = |value: &Value| value.ty().element() == bf16;
        if ty.is_scalable() || rounds_otherwise(op, f32) || !op.operands().iter().chain(&op.results()).any(is_narrow) {
            continue;
        }
        let operands: Vec<_> =
            op.operands().iter().map(|x| if is_narrow(x) { widen(builder, *x) } else { *x }).collect();
        let wide_type = if ty.element() == bf16 { like(ty, f32) } else { ty };
        let wide = match op.name() {
            ops::ARITH_EXTF | ops::ARITH_TRUNCF if operands[0].ty() == wide_type => operands[0],
            name => builder.value(name, &operands, wide_type, &op.attrs()),
        };
        op.replace_with(&[if ty.element() == bf16 { round(builder, wide, ty) } else { wide }]);
    }
}

/// Whether going through `f32` would round twice, or in another direction.
fn rounds_otherwise(op: Op, f32: Type) -> bool {
    op.is(ops::ARITH_TRUNCF) && (op.operand(0).ty().element() != f32 || op.attr("roundingmode").is_some())
}

fn widen(builder: Builder, x: Value) -> Value {
    let bits = builder.cast(ops::ARITH_BITCAST, x, like(x.ty(), Type::int(16)));
    let bits = builder.cast(ops::ARITH_EXTUI, bits, like(x.ty(), Type::int(32)));
    let bits = builder.apply(ops::ARITH_SHLI, &[bits, builder.int(bits.ty(), 16)]);
    builder.cast(ops::ARITH_BITCAST, bits, like(x.ty(), Type::parse("f32")))
}

/// To the nearest, with ties to even.
fn round(builder: Builder, x: Value, ty: Type) -> Value {
    let bits = builder.cast(ops::ARITH_BITCAST, x, like(ty, Type::int(32)));
    let with = |name, left: Value, right| builder.apply(name, &[left, builder.int(bits.ty(), right)]);
    let is_odd = with(ops::ARITH_ANDI, with(ops::ARITH_SHRUI, bits, 16), 1);
    let rounded = builder.apply(ops::ARITH_ADDI, &[with(ops::ARITH_ADDI, bits, 0x7fff), is_odd]);
    let is_nan = has_nan(builder, x, x);
    let bits =
        builder.value(ops::ARITH_SELECT, &[is_nan, with(ops::ARITH_ORI, bits, 0x40_0000), rounded], bits.ty(), &[]);
    let half = builder.cast(ops::ARITH_TRUNCI, with(ops::ARITH_SHRUI, bits, 16), like(ty, Type::int(16)));
    builder.cast(ops::ARITH_BITCAST, half, ty)
}
