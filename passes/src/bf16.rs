//! Computes on `bf16` in `f32`, and converts between the two with integer instructions.
//!
//! LLVM's own conversion flushes subnormal numbers on some CPUs, and is a library call on others.
//!
//! ```text
//! arith.addf %a, %b : bf16   =>   round(arith.addf (%a << 16), (%b << 16) : f32)
//! ```

use crate::compare::has_nan;
use crate::make::{select, with_constant};
use crate::shapes::with_element;
use crate::spelled::{bf16_type, f32_type};
use sched_ir::{Builder, Module, Op, OpName, Type, Value, ops};

/// Ops that only move their operands' bits.
const MOVES: [OpName; 3] = [ops::ARITH_CONSTANT, ops::ARITH_SELECT, ops::ARITH_BITCAST];

pub(crate) fn expand(module: &Module) {
    let (bf16, f32) = (bf16_type(), f32_type());
    for op in module.op().walk() {
        if !matches!(op.dialect(), "arith" | "math") || MOVES.contains(&op.name()) || op.results().len() != 1 {
            continue;
        }
        let (builder, ty) = (Builder::before(op), op.result(0).ty());
        let is_narrow = |value: &Value| value.ty().element() == bf16;
        let has_bf16 = op.operands().iter().chain(&op.results()).any(is_narrow);
        if !has_bf16 || ty.is_scalable() || rounds_otherwise(op, f32) {
            continue;
        }
        let operands: Vec<_> =
            op.operands().iter().map(|x| if is_narrow(x) { widen(builder, *x) } else { *x }).collect();
        let wide_type = if ty.element() == bf16 { with_element(ty, f32) } else { ty };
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

/// A `bf16` is the upper half of an `f32`.
fn widen(builder: Builder, x: Value) -> Value {
    let bits = builder.cast(ops::ARITH_BITCAST, x, with_element(x.ty(), Type::int(16)));
    let bits = builder.cast(ops::ARITH_EXTUI, bits, with_element(x.ty(), Type::int(32)));
    let bits = with_constant(builder, ops::ARITH_SHLI, bits, 16);
    builder.cast(ops::ARITH_BITCAST, bits, with_element(x.ty(), f32_type()))
}

/// Rounds an `f32` to the nearest `bf16`, with ties to even.
fn round(builder: Builder, x: Value, ty: Type) -> Value {
    let bits = builder.cast(ops::ARITH_BITCAST, x, with_element(ty, Type::int(32)));
    let with = |name, left, right| with_constant(builder, name, left, right);
    let is_odd = with(ops::ARITH_ANDI, with(ops::ARITH_SHRUI, bits, 16), 1);
    let rounded = builder.apply(ops::ARITH_ADDI, &[with(ops::ARITH_ADDI, bits, 0x7fff), is_odd]);
    let is_nan = has_nan(builder, x, x);
    // A NaN is made quiet, so that it stays one without its low bits.
    let bits = select(builder, is_nan, with(ops::ARITH_ORI, bits, 0x40_0000), rounded);
    let half = builder.cast(ops::ARITH_TRUNCI, with(ops::ARITH_SHRUI, bits, 16), with_element(ty, Type::int(16)));
    builder.cast(ops::ARITH_BITCAST, half, ty)
}
