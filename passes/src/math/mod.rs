//! Chooses instructions for floating-point arithmetic: fused multiply-adds, and `math` functions.
//!
//! ```text
//! %p = arith.mulf %a, %b           %p = arith.mulf %a, %b fastmath<contract>
//! %s = arith.addf %p, %c     =>    %s = arith.addf %p, %c fastmath<contract>
//! %e = math.exp %s                 %e = a polynomial in %s, times a power of two
//! ```
//!
//! `fusing` decides which products may fuse. `functions`, `division` and `extremum` hold the formulas, which they write
//! with `arithmetic`. `chains` interleaves the formulas of neighbouring ops. `exact` and `integer_power` expand the ops
//! that MLIR does not lower, and `library` calls the C library.

mod arithmetic;
mod chains;
mod division;
mod exact;
mod extremum;
mod functions;
mod fusing;
mod integer_power;
mod library;

pub(crate) use exact::expand as expand_exact_ops;
pub(crate) use functions::is_approximated;
pub(crate) use fusing::mark_rounded_products;

use crate::make::cast_if_needed;
use crate::shapes::with_element;
use crate::spelled::{FastMath, f32_type};
use crate::{bf16, freedoms};
use arithmetic::{Math, flatten, has_fma};
use chains::Chains;
use functions::Formula;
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
    let has_fma = has_fma(target);
    let (contract, no_flags) = (FastMath::Contract.attr(), FastMath::None.attr());
    let (mut chains, mut taken) = (Chains::default(), BTreeSet::new());
    exact::expand(module);
    // The halves of a `math.sincos` may still be in `bf16`.
    bf16::expand(module);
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
            // With narrower vectors, a corrected reciprocal saves hardly any time.
            ops::ARITH_DIVF if may_round_otherwise && target.cpu.has("avx512f") => {
                if let Some(quotient) = division::by_reciprocal(op, target) {
                    op.replace_with(&[quotient]);
                }
            }
            ops::ARITH_MAXIMUMF | ops::ARITH_MINIMUMF | ops::ARITH_MAXNUMF | ops::ARITH_MINNUMF => {
                if let Some(result) = extremum::select(op, target) {
                    op.replace_with(&[result]);
                }
            }
            ops::MATH_IPOWI => replace(op, |builder, operands| integer_power::ipowi(builder, operands[0], operands[1])),
            name if op.dialect() == "math" => {
                if may_round_otherwise && let Some(formula) = Formula::of(op) {
                    let compute = |builder, operands: &[Value]| {
                        formula.apply(Math { builder, ty: operands[0].ty(), target }, operands)
                    };
                    chains.expand(op, || replace(op, compute));
                    taken.insert(freedoms::APPROXIMATED);
                } else if name == ops::MATH_FPOWI && op.result(0).ty().element().bits() <= Some(64) {
                    replace(op, |builder, operands| {
                        integer_power::fpowi_from_library(builder, operands[0], operands[1])
                    });
                } else if FROM_LIBM.contains(&name) {
                    replace(op, |builder, operands| library::call(builder, name, operands));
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

/// Replaces `op` by what `compute` makes of its operands. For that, vectors get one axis, and floats at least 32 bits.
fn replace(op: Op, compute: impl FnOnce(Builder, &[Value]) -> Value) {
    let (builder, ty) = (Builder::before(op), op.result(0).ty());
    if ty.is_scalable() {
        return;
    }
    let prepare = |operand: Value| {
        let flat = flatten(builder, operand);
        let is_narrow = flat.ty().element().is_float() && flat.ty().element().bits() < Some(32);
        if is_narrow { builder.cast(ops::ARITH_EXTF, flat, with_element(flat.ty(), f32_type())) } else { flat }
    };
    let operands: Vec<_> = op.operands().into_iter().map(prepare).collect();
    let result = compute(builder, &operands);
    let rounded = cast_if_needed(builder, ops::ARITH_TRUNCF, result, with_element(result.ty(), ty.element()));
    op.replace_with(&[cast_if_needed(builder, ops::VECTOR_SHAPE_CAST, rounded, ty)]);
}
