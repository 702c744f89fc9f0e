//! Gives one result to the ops that may have several, so that under strict numerics all code agrees on it.

use crate::compare::has_nan;
use sched_ir::{Attr, Builder, Op, ops};

pub(super) fn pin_down(op: Op) {
    if op.attr("fastmath").is_some() && matches!(op.dialect(), "arith" | "math" | "vector" | "complex") {
        op.set_attr("fastmath", Attr::parse("#arith.fastmath<none>"));
    }
    // These may give either of two zeros. Their twins, which differ in how they treat NaN, order them.
    let ordered = match op.name() {
        ops::ARITH_MAXNUMF => ops::ARITH_MAXIMUMF,
        ops::ARITH_MINNUMF => ops::ARITH_MINIMUMF,
        _ => return,
    };
    let (builder, a, b) = (Builder::before(op), op.operand(0), op.operand(1));
    if !a.ty().is_scalable() {
        let number = |(x, other)| builder.value(ops::ARITH_SELECT, &[has_nan(builder, x, x), other, x], a.ty(), &[]);
        op.replace_with(&[builder.apply(ordered, &[(a, b), (b, a)].map(number))]);
    }
}
