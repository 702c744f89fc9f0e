//! Gives one result to the ops that may have several, so that under strict numerics all code agrees on it.
//!
//! ```text
//! arith.addf %a, %b fastmath<fast>   =>   arith.addf %a, %b
//! arith.maxnumf %a, %b               =>   arith.maximumf (isnan(%a) ? %b : %a), (isnan(%b) ? %a : %b)
//! ```

use crate::compare::has_nan;
use crate::make::select;
use crate::spelled::FastMath;
use sched_ir::{Builder, Op, ops};

pub(super) fn pin_down(op: Op) {
    if op.attr("fastmath").is_some() && matches!(op.dialect(), "arith" | "math" | "vector" | "complex") {
        op.set_attr("fastmath", FastMath::None.attr());
    }
    // These may give either of two zeros. Their twins, which differ in how they treat NaN, order them.
    let ordered = match op.name() {
        ops::ARITH_MAXNUMF => ops::ARITH_MAXIMUMF,
        ops::ARITH_MINNUMF => ops::ARITH_MINIMUMF,
        _ => return,
    };
    let (builder, a, b) = (Builder::before(op), op.operand(0), op.operand(1));
    if !a.ty().is_scalable() {
        let a_or_b = select(builder, has_nan(builder, a, a), b, a);
        let b_or_a = select(builder, has_nan(builder, b, b), a, b);
        op.replace_with(&[builder.apply(ordered, &[a_or_b, b_or_a])]);
    }
}
