//! Writes the `arith` ops with two results as ops with one.
//!
//! ```text
//! %sum, %carry = arith.addui_extended %a, %b   =>   %sum = arith.addi %a, %b;  %carry = arith.cmpi ult, %sum, %a
//! ```

use crate::compare::{Predicate, compare};
use crate::shapes::with_element;
use sched_ir::{Builder, Op, Type, ops};

pub(super) fn split(op: Op) {
    let (builder, ty) = (Builder::before(op), op.result(0).ty());
    let (widen, narrow) = match (op.name(), ty.element().is_index()) {
        (ops::ARITH_ADDUI_EXTENDED, _) => {
            let sum = builder.apply(ops::ARITH_ADDI, &op.operands());
            return op.replace_with(&[sum, compare(builder, sum, Predicate::UnsignedLess, op.operand(0))]);
        }
        (ops::ARITH_MULSI_EXTENDED, false) => (ops::ARITH_EXTSI, ops::ARITH_TRUNCI),
        (ops::ARITH_MULUI_EXTENDED, false) => (ops::ARITH_EXTUI, ops::ARITH_TRUNCI),
        (ops::ARITH_MULSI_EXTENDED, true) => (ops::ARITH_INDEX_CAST, ops::ARITH_INDEX_CAST),
        (ops::ARITH_MULUI_EXTENDED, true) => (ops::ARITH_INDEX_CASTUI, ops::ARITH_INDEX_CAST),
        _ => return,
    };
    let bits = ty.element().bits().unwrap_or(64);
    let factors = [0, 1].map(|at| builder.cast(widen, op.operand(at), with_element(ty, Type::int(2 * bits))));
    let product = builder.apply(ops::ARITH_MULI, &factors);
    let high = builder.apply(ops::ARITH_SHRUI, &[product, builder.int(product.ty(), bits.into())]);
    op.replace_with(&[product, high].map(|half| builder.cast(narrow, half, ty)));
}
