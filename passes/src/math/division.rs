//! Divides all lanes by one number without a divide instruction, and rounds just as that instruction would.
//!
//! ```text
//! x / d   =>   q = x * (1 / d);  q - fma(q, d, -x) * (1 / d)
//! ```
//!
//! The estimate `q` may be off by one place. Its excess `q * d - x` is exact in a fused multiply-add, and corrects it.

use super::arithmetic::Math;
use crate::compare::FloatPredicate::{Greater, Less};
use sched_ir::{Attr, Builder, Op, Value, ops};
use sched_machine::Target;

/// The quotient of an `arith.divf`, if it divides `f32` or `f64` lanes by one number.
pub(super) fn by_reciprocal(op: Op, target: &Target) -> Option<Value> {
    let (builder, ty) = (Builder::before(op), op.result(0).ty());
    let (scalar, lanes) = (Math { builder, ty: ty.element(), target }, Math { builder, ty, target });
    let divisor = match op.operand(1).constant() {
        Some(constant) => builder.constant(constant.as_splat()?),
        None => op.operand(1).def_named(ops::VECTOR_BROADCAST)?.operand(0),
    };
    // LLVM multiplies by the reciprocal of a power of two, which is exact.
    let is_power_of_two =
        divisor.constant().and_then(Attr::as_float).is_some_and(|value| value.abs().log2().fract() == 0.0);
    if divisor.ty() != scalar.ty || !matches!(scalar.ty.bits(), Some(32 | 64)) || is_power_of_two {
        return None;
    }

    // Both sides are scaled so that the divisor is positive, and its reciprocal far from overflow and underflow.
    let far = 2_f64.powi(if scalar.is_double() { 512 } else { 64 });
    let size = scalar.abs(divisor);
    let scale = scalar.when(size, Less, far.recip(), scalar.number(far), scalar.number(1.0));
    let scale = scalar.when(size, Greater, far, scalar.number(far.recip()), scale);
    let scaled_size = scalar.mul(size, scale);
    let reciprocal = scalar.div(scalar.number(1.0), scaled_size);
    let signed_scale = scalar.copy_sign(scale, divisor);
    let [scale, divisor, reciprocal] =
        [signed_scale, scaled_size, reciprocal].map(|number| builder.cast(ops::VECTOR_BROADCAST, number, ty));

    let negated = |value| builder.apply(ops::ARITH_NEGF, &[value]);
    let dividend = lanes.mul(op.operand(0), scale);
    let estimate = lanes.mul(dividend, reciprocal);
    let excess = builder.apply(ops::MATH_FMA, &[estimate, divisor, negated(dividend)]);
    let corrected = builder.apply(ops::MATH_FMA, &[negated(excess), reciprocal, estimate]);
    // At the infinities the estimate is exact, and the correction is NaN.
    Some(lanes.replace_nan(corrected, estimate))
}
