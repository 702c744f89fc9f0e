//! Chooses instructions for floating-point arithmetic: fused multiply-adds, and `math` functions.
//!
//! ```text
//! %p = arith.mulf %a, %b           %p = arith.mulf %a, %b fastmath<contract>
//! %s = arith.addf %p, %c     =>    %s = arith.addf %p, %c fastmath<contract>
//! %e = math.exp %s                 %e = a polynomial in %s, times a power of two
//! ```
//!
//! `fusing` decides which products may fuse. `functions`, `division` and `extremum` hold the formulas, which they write
//! with `arithmetic`. `chains` interleaves the formulas of neighbouring ops.

mod arithmetic;
mod chains;
mod division;
mod extremum;
mod functions;
mod fusing;

pub(crate) use functions::is_approximated;
pub(crate) use fusing::mark_rounded_products;

use crate::shapes::{element_count, with_element};
use crate::spelled::{FastMath, f32_type};
use crate::{freedoms, llvm};
use arithmetic::Math;
use chains::Chains;
use fusing::must_be_rounded;
use sched_ir::{Builder, Module, Op, OpName, Value, ops};
use sched_machine::{Numerics, Target};
use std::collections::BTreeSet;

/// Functions that LLVM has no intrinsic for, or that MLIR would expand into a form that cancels near zero.
const FROM_LIBM: [OpName; 8] = [
    ops::MATH_ACOSH,
    ops::MATH_ASINH,
    ops::MATH_ATANH,
    ops::MATH_CBRT,
    ops::MATH_ERF,
    ops::MATH_ERFC,
    ops::MATH_EXPM1,
    ops::MATH_LOG1P,
];

/// Rewrites the floating-point ops of `module`, and returns the freedoms that it took.
pub(crate) fn select(module: &Module, target: &Target) -> BTreeSet<&'static str> {
    let may_round_otherwise = target.numerics != Numerics::Strict;
    let has_fma = target.cpu.has("fma") || target.cpu.has("neon");
    let (contract, no_flags) = (FastMath::Contract.attr(), FastMath::None.attr());
    let (mut chains, mut taken) = (Chains::default(), BTreeSet::new());
    for op in module.op().walk() {
        match op.name() {
            ops::ARITH_ADDF | ops::ARITH_SUBF | ops::ARITH_MULF if may_round_otherwise => {
                let has_own_flags = op.attr("fastmath").is_some_and(|flags| flags != no_flags);
                if must_be_rounded(op) || has_own_flags {
                    continue;
                }
                op.set_attr("fastmath", contract);
                if has_fma && adds_fusable_product(op) {
                    taken.insert(freedoms::FUSED);
                }
            }
            ops::ARITH_DIVF if may_round_otherwise && has_fma => {
                if let Some(quotient) = division::by_reciprocal(op, target) {
                    op.replace_with(&[quotient]);
                }
            }
            ops::ARITH_MAXIMUMF | ops::ARITH_MINIMUMF | ops::ARITH_MAXNUMF | ops::ARITH_MINNUMF => {
                if let Some(result) = extremum::select(op, target) {
                    op.replace_with(&[result]);
                }
            }
            name if op.dialect() == "math" => {
                let bits = op.result(0).ty().element().bits().unwrap_or(0).max(32);
                if may_round_otherwise && let Some(formula) = functions::approximation(name, bits) {
                    let compute = |builder, x: Value| formula(Math { builder, ty: x.ty(), target }, x);
                    chains.expand(op, || replace_unary(op, compute));
                    taken.insert(freedoms::APPROXIMATED);
                } else if FROM_LIBM.contains(&name) {
                    replace_unary(op, |builder, x| call_libm(module.op(), builder, name, x));
                }
            }
            _ => {}
        }
    }
    taken
}

/// Whether `op` is a sum or a difference, and one of its terms a product that may fuse with it.
fn adds_fusable_product(op: Op) -> bool {
    let mut products = op.operands().into_iter().filter_map(|term| term.def_named(ops::ARITH_MULF));
    !op.is(ops::ARITH_MULF) && products.any(|product| !must_be_rounded(product))
}

/// Replaces a unary op by what `compute` makes of its operand. A float of fewer than 32 bits is widened for it.
fn replace_unary(op: Op, compute: impl FnOnce(Builder, Value) -> Value) {
    let (builder, x) = (Builder::before(op), op.operand(0));
    if x.ty().is_scalable() {
        return;
    }
    let result = if x.ty().element().bits() < Some(32) {
        let wide = builder.cast(ops::ARITH_EXTF, x, with_element(x.ty(), f32_type()));
        builder.cast(ops::ARITH_TRUNCF, compute(builder, wide), x.ty())
    } else {
        compute(builder, x)
    };
    op.replace_with(&[result]);
}

/// Calls the C library's function for the `math` op `name` on each element of `x`.
fn call_libm(module: Op, builder: Builder, name: OpName, x: Value) -> Value {
    let element = x.ty().element();
    let suffix = if element.bits() == Some(32) { "f" } else { "" };
    let symbol = format!("{}{suffix}", name.trim_start_matches("math."));
    let call = |scalar| llvm::call_external(module, builder, &symbol, &[scalar], element);
    if !x.ty().is_vector() {
        return call(x);
    }
    let lanes = builder.op(ops::VECTOR_TO_ELEMENTS, &[x], &vec![element; element_count(x) as usize], &[]).results();
    let results: Vec<_> = lanes.into_iter().map(call).collect();
    builder.value(ops::VECTOR_FROM_ELEMENTS, &results, x.ty(), &[])
}
