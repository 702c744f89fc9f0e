//! Writes the `math` ops that MLIR does not lower, or that have two results, as simpler ops. This changes no result.
//!
//! ```text
//! math.isinf %x             =>   llvm.is.fpclass(%x, INFINITE)
//! %s, %c = math.sincos %x   =>   %s = math.sin %x;  %c = math.cos %x
//! ```

use super::arithmetic::flatten;
use crate::make::cast_if_needed;
use crate::shapes::with_element;
use sched_ir::{Attr, Builder, Module, Op, Type, ops};

/// Sets of the classes that `llvm.is.fpclass` tests for, with both signs.
const INFINITE: i64 = 0x204;
const NORMAL: i64 = 0x108;

/// Expands these ops throughout `module`. LLVM merges the steps that a sine and a cosine have in common.
pub(crate) fn expand(module: &Module) {
    for op in module.op().walk() {
        if op.dialect() != "math" || op.result(0).ty().is_scalable() {
            continue;
        }
        let (builder, x) = (Builder::before(op), op.operand(0));
        match op.name() {
            ops::MATH_SINCOS => op.replace_with(&[ops::MATH_SIN, ops::MATH_COS].map(|name| builder.apply(name, &[x]))),
            ops::MATH_CLAMPF => {
                let at_most = builder.apply(ops::ARITH_MINIMUMF, &[x, op.operand(2)]);
                op.replace_with(&[builder.apply(ops::ARITH_MAXIMUMF, &[at_most, op.operand(1)])]);
            }
            ops::MATH_ISINF => test_class(op, INFINITE),
            ops::MATH_ISNORMAL => test_class(op, NORMAL),
            _ => {}
        }
    }
}

/// Replaces `op` by a test of whether its operand is in one of `classes`.
fn test_class(op: Op, classes: i64) {
    let (builder, x) = (Builder::before(op), op.operand(0));
    // LLVM has no types for narrower floats.
    if x.ty().element().bits() < Some(16) {
        return;
    }
    let attrs = [("bit", Attr::int(Type::int(32), classes))];
    let flat = flatten(builder, x);
    let is_in = builder.value(ops::LLVM_INTR_IS_FPCLASS, &[flat], with_element(flat.ty(), Type::int(1)), &attrs);
    op.replace_with(&[cast_if_needed(builder, ops::VECTOR_SHAPE_CAST, is_in, op.result(0).ty())]);
}
