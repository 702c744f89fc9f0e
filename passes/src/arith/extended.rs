//! The ops with two results, as ops with one.

use crate::compare::{Predicate, compare};
use crate::math::like;
use sched_ir::{Builder, Op, Type};

pub(super) fn split(op: Op) {
    let (builder, ty) = (Builder::before(op), op.result(0).ty());
    let (widen, narrow) = match (op.name(), ty.element().is_index()) {
        ("arith.addui_extended", _) => {
            let sum = builder.apply("arith.addi", &op.operands());
            return op.replace_with(&[sum, compare(builder, sum, Predicate::UnsignedLess, op.operand(0))]);
        }
        ("arith.mulsi_extended", false) => ("arith.extsi", "arith.trunci"),
        ("arith.mului_extended", false) => ("arith.extui", "arith.trunci"),
        ("arith.mulsi_extended", true) => ("arith.index_cast", "arith.index_cast"),
        ("arith.mului_extended", true) => ("arith.index_castui", "arith.index_cast"),
        _ => return,
    };
    let bits = ty.element().bits().unwrap_or(64);
    let factors = [0, 1].map(|at| builder.cast(widen, op.operand(at), like(ty, Type::int(2 * bits))));
    let product = builder.apply("arith.muli", &factors);
    let high = builder.apply("arith.shrui", &[product, builder.int(product.ty(), bits.into())]);
    op.replace_with(&[product, high].map(|half| builder.cast(narrow, half, ty)));
}
