//! Chooses instructions for floating-point arithmetic: fused multiply-adds, and `math` functions.

mod arithmetic;
mod functions;
mod fusing;

pub(super) use fusing::mark_rounded_products;

use crate::{compare, freedoms, llvm};
use arithmetic::Math;
use compare::FloatPredicate;
use functions::approximation;
use sched_ir::{Attr, Builder, Module, Op, Type, Value, ops};
use sched_machine::{Numerics, Target};
use std::collections::BTreeSet;

/// Functions that LLVM has no intrinsic for, or that MLIR would expand into a form that cancels near zero.
const FROM_LIBM: [&str; 8] = ["acosh", "asinh", "atanh", "cbrt", "erf", "erfc", "expm1", "log1p"];

/// Returns the freedoms that it took.
pub(super) fn select(module: &Module, target: &Target) -> BTreeSet<&'static str> {
    let exact = target.numerics == Numerics::Strict;
    let (contract, none) = (Attr::parse("#arith.fastmath<contract>"), Attr::parse("#arith.fastmath<none>"));
    let (mut chains, mut taken) = (Chains::default(), BTreeSet::new());
    let can_fuse = target.cpu.has("fma") || target.cpu.has("neon");
    for op in module.op().walk() {
        let math = |x: Value| Math { builder: Builder::before(op), ty: x.ty(), target };
        match op.name() {
            ops::ARITH_ADDF | ops::ARITH_SUBF | ops::ARITH_MULF
                if !exact
                    && op.attr(fusing::ROUNDED).is_none()
                    && op.attr("fastmath").is_none_or(|flags| flags == none) =>
            {
                op.set_attr("fastmath", contract);
                let mut products = op.operands().into_iter().filter_map(|term| term.def_named(ops::ARITH_MULF));
                let adds_product =
                    !op.is(ops::ARITH_MULF) && products.any(|product| product.attr(fusing::ROUNDED).is_none());
                taken.extend((can_fuse && adds_product).then_some(freedoms::FUSED));
            }
            ops::ARITH_DIVF if !exact && can_fuse => {
                by_reciprocal(op, target).into_iter().for_each(|quotient| op.replace_with(&[quotient]));
            }
            ops::ARITH_MAXIMUMF | ops::ARITH_MINIMUMF | ops::ARITH_MAXNUMF | ops::ARITH_MINNUMF => {
                extremum(math(op.result(0)), op).into_iter().for_each(|result| op.replace_with(&[result]));
            }
            name => {
                let Some(function) = name.strip_prefix("math.") else { continue };
                let bits = op.result(0).ty().element().bits().unwrap_or(0).max(32);
                match approximation(function, bits).filter(|_| !exact) {
                    Some(approximate) => {
                        chains.expand(op, || in_f32_or_wider(op, |_, x| approximate(math(x), x)));
                        taken.insert(freedoms::APPROXIMATED);
                    }
                    None if FROM_LIBM.contains(&function) => {
                        in_f32_or_wider(op, |builder, x| libm(module.op(), builder, function, x))
                    }
                    None => {}
                }
            }
        }
    }
    taken
}

/// Whether default numerics compute `op` by a formula of sched's own.
pub(super) fn is_approximated(op: Op) -> bool {
    let function = op.name().as_str().strip_prefix("math.");
    function.is_some_and(|function| approximation(function, 32).is_some())
}

/// The expansions of the last few functions, if those stood side by side and did not use each other.
#[derive(Default)]
struct Chains {
    ops: Vec<Vec<Op>>,
    /// The op that follows them.
    next: Option<Op>,
}

impl Chains {
    /// Has `expansion` replace `op`, and interleaves the result with its neighbours'.
    fn expand(&mut self, op: Op, expansion: impl FnOnce()) {
        let uses_one = op.operand(0).def().is_some_and(|def| self.ops.iter().any(|chain| chain.contains(&def)));
        if self.next != Some(op) || uses_one || !op.result(0).ty().is_vector() {
            self.ops.clear();
        }
        let (marker, end) = (
            Builder::before(op).index(0).def().expect("it is a result"),
            op.next().expect("a block ends in a terminator"),
        );
        expansion();
        self.ops.push(std::iter::successors(marker.next(), |op| op.next()).take_while(|op| *op != end).collect());
        marker.erase();
        self.next = Some(end);
        for step in 0..self.ops.iter().map(Vec::len).max().unwrap_or(0) {
            self.ops.iter().filter_map(|chain| chain.get(step)).for_each(|op| op.move_before(end));
        }
    }
}

/// A division of all lanes by one number, without a divide instruction, and rounded just as that would round it.
///
/// `q = x * (1 / d)` may be off by one place. The remainder `x - q * d` is exact in a fused multiply-add, and corrects it.
fn by_reciprocal(op: Op, target: &Target) -> Option<Value> {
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
    let size = builder.apply(ops::MATH_ABSF, &[divisor]);
    let scale = scalar.when(size, FloatPredicate::Less, far.recip(), scalar.number(far), scalar.number(1.0));
    let scale = scalar.when(size, FloatPredicate::Greater, far, scalar.number(far.recip()), scale);
    let scaled_size = scalar.mul(size, scale);
    let reciprocal = builder.apply(ops::ARITH_DIVF, &[scalar.number(1.0), scaled_size]);
    let signed_scale = builder.apply(ops::MATH_COPYSIGN, &[scale, divisor]);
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

/// The greater or lesser of two registers, in fewer instructions than LLVM takes.
fn extremum(math: Math, op: Op) -> Option<Value> {
    let (builder, [a, b]) = (math.builder, [op.operand(0), op.operand(1)]);
    if op.is(ops::ARITH_MAXIMUMF)
        && b.constant().and_then(Attr::as_splat).and_then(Attr::as_float).map(f64::to_bits) == Some(0)
    {
        // The addition makes a negative zero positive.
        return math.target.cpu.has("sse2").then(|| math.add(math.when(a, FloatPredicate::Less, 0.0, b, a), 0.0));
    }
    // Against any other constant, LLVM needs just one.
    let intrinsic = math.avx512("mask.range").filter(|_| math.target.cpu.has("avx512dq") && b.constant().is_none())?;
    // The number or the greater one, with its own sign.
    let mode = builder.int(Type::int(32), 4 + i64::from(op.name().starts_with("arith.max")));
    let number =
        llvm::intrinsic(builder, &intrinsic, &[a, b, mode, a, math.all_lanes(), math.usual_rounding()], math.ty);
    if op.name().ends_with("numf") {
        return Some(number);
    }
    let has_nan = compare::has_nan(builder, a, b);
    Some(builder.value(ops::ARITH_SELECT, &[has_nan, math.number(f64::NAN), number], math.ty, &[]))
}

/// `ty` with another element type.
pub(super) fn like(ty: Type, element: Type) -> Type {
    if ty.is_vector() { element.vector(&ty.static_shape().expect("a vector has static sizes")) } else { element }
}

/// Replaces a unary op by `compute`, which gets 16-bit floats widened.
fn in_f32_or_wider(op: Op, compute: impl FnOnce(Builder, Value) -> Value) {
    let (builder, x) = (Builder::before(op), op.operand(0));
    if x.ty().is_scalable() {
        return;
    }
    let result = if x.ty().element().bits() < Some(32) {
        let wide = builder.cast(ops::ARITH_EXTF, x, like(x.ty(), Type::parse("f32")));
        builder.cast(ops::ARITH_TRUNCF, compute(builder, wide), x.ty())
    } else {
        compute(builder, x)
    };
    op.replace_with(&[result]);
}

fn libm(module: Op, builder: Builder, function: &str, x: Value) -> Value {
    let element = x.ty().element();
    let name = format!("{function}{}", if element.bits() == Some(32) { "f" } else { "" });
    let call = |x| llvm::call_external(module, builder, &name, &[x], element);
    if !x.ty().is_vector() {
        return call(x);
    }
    let count: i64 = x.ty().shape().into_iter().flatten().product();
    let lanes = builder.op(ops::VECTOR_TO_ELEMENTS, &[x], &vec![element; count as usize], &[]).results();
    builder.value(ops::VECTOR_FROM_ELEMENTS, &lanes.into_iter().map(call).collect::<Vec<_>>(), x.ty(), &[])
}
