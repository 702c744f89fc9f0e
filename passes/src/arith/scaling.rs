//! Writes `arith.scaling_extf` and `arith.scaling_truncf` as a cast and a multiplication or division by a power of two.
//!
//! ```text
//! arith.scaling_extf %x, %scale   =>   arith.mulf (arith.extf %x), (2 to the exponent of %scale)
//! ```

use crate::compare::{Predicate, compare};
use crate::make::{cast_if_needed, with_constant};
use crate::shapes::with_element;
use crate::spelled::{exponent_type, f32_type};
use sched_ir::{Builder, Op, Type, Value, ops};

/// Where the exponent of an `f32` starts.
const EXPONENT: i64 = 23;

pub(super) fn expand(op: Op) {
    let (builder, ty) = (Builder::before(op), op.result(0).ty());
    if !matches!(op.name(), ops::ARITH_SCALING_EXTF | ops::ARITH_SCALING_TRUNCF) {
        return;
    }
    let Some(scale) = power_of_two(builder, op.operand(1)) else { return };
    let (x, attrs) = (op.operand(0), op.attrs());
    let flags = Vec::from_iter(op.attr("fastmath").map(|flags| ("fastmath", flags)));
    let result = if op.is(ops::ARITH_SCALING_EXTF) {
        builder.value(ops::ARITH_MULF, &[resize(builder, x, ty), resize(builder, scale, ty)], ty, &flags)
    } else {
        let quotient = builder.value(ops::ARITH_DIVF, &[x, resize(builder, scale, x.ty())], x.ty(), &flags);
        builder.value(ops::ARITH_TRUNCF, &[quotient], ty, &attrs)
    };
    op.replace_with(&[result]);
}

/// A scale as an `f32`. Only its exponent counts, as in MLIR's own expansion.
fn power_of_two(builder: Builder, scale: Value) -> Option<Value> {
    let (single, word) = (with_element(scale.ty(), f32_type()), with_element(scale.ty(), Type::int(32)));
    let bits = if scale.ty().element() == exponent_type() {
        let byte = builder.cast(ops::ARITH_BITCAST, scale, with_element(word, Type::int(8)));
        with_constant(builder, ops::ARITH_SHLI, builder.cast(ops::ARITH_EXTUI, byte, word), EXPONENT)
    } else if scale.ty().element().bits() >= Some(16) {
        let all_bits = builder.cast(ops::ARITH_BITCAST, resize(builder, scale, single), word);
        with_constant(builder, ops::ARITH_ANDI, all_bits, 0xff << EXPONENT)
    } else {
        return None;
    };
    // One more bit turns zero into 2^-127, and infinity into NaN.
    let ends = [0, 0xff << EXPONENT].map(|end| compare(builder, bits, Predicate::Equal, builder.int(word, end)));
    let extra = builder.cast(ops::ARITH_EXTUI, builder.apply(ops::ARITH_ORI, &ends), word);
    let bits = builder.apply(ops::ARITH_ORI, &[bits, with_constant(builder, ops::ARITH_SHLI, extra, EXPONENT - 1)]);
    Some(builder.cast(ops::ARITH_BITCAST, bits, single))
}

/// Casts a float to a wider or a narrower type.
fn resize(builder: Builder, x: Value, ty: Type) -> Value {
    let widens = x.ty().element().bits() < ty.element().bits();
    cast_if_needed(builder, if widens { ops::ARITH_EXTF } else { ops::ARITH_TRUNCF }, x, ty)
}
