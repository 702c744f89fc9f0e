//! Chooses instructions for floating-point arithmetic: fused multiply-adds, and `math` functions.
//!
//! The coefficients are minimax fits of the relative error. `docs/backend.md` gives the error bounds.

use super::llvm;
use crate::target::{Numerics, Target};
use sched_interpreter::ir::{Attr, Builder, Module, Op, Type, Value};
use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// Functions that LLVM has no intrinsic for, or that MLIR would expand into a form that cancels near zero.
const FROM_LIBM: [&str; 8] = ["acosh", "asinh", "atanh", "cbrt", "erf", "erfc", "expm1", "log1p"];

pub(super) fn select(module: &Module, target: &Target) {
    let exact = target.numerics == Numerics::Strict;
    let (contract, none) = (Attr::parse("#arith.fastmath<contract>"), Attr::parse("#arith.fastmath<none>"));
    for op in module.op().walk() {
        if let Some(function) = op.name().strip_prefix("math.") {
            let narrow = op.result(0).ty().element().bits() <= Some(32);
            match approximation(function).filter(|_| !exact && narrow) {
                Some(approximate) => {
                    in_f32_or_wider(op, |builder, x| approximate(Math { builder, ty: x.ty(), target }, x))
                }
                None if FROM_LIBM.contains(&function) => {
                    in_f32_or_wider(op, |builder, x| libm(module.op(), builder, function, x))
                }
                None => {}
            }
        } else if !exact
            && matches!(op.name(), "arith.addf" | "arith.subf" | "arith.mulf")
            && op.attr("fastmath").is_none_or(|flags| flags == none)
        {
            op.set_attr("fastmath", contract);
        }
    }
}

fn approximation(function: &str) -> Option<fn(Math, Value) -> Value> {
    Some(match function {
        "exp" => exp,
        "log" => log,
        "erf" => erf,
        "tanh" => tanh,
        _ => return None,
    })
}

/// `ty` with another element type.
fn like(ty: Type, element: Type) -> Type {
    if ty.is_vector() { element.vector(&ty.static_shape().expect("a vector has static sizes")) } else { element }
}

/// Replaces a unary op by `compute`, which gets 16-bit floats widened.
fn in_f32_or_wider(op: Op, compute: impl FnOnce(Builder, Value) -> Value) {
    let (builder, x) = (Builder::before(op), op.operand(0));
    if x.ty().is_scalable() {
        return;
    }
    let result = if x.ty().element().bits() < Some(32) {
        let wide = builder.cast("arith.extf", x, like(x.ty(), Type::parse("f32")));
        builder.cast("arith.truncf", compute(builder, wide), x.ty())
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
    let lanes = builder.op("vector.to_elements", &[x], &vec![element; count as usize], &[]).results();
    builder.value("vector.from_elements", &lanes.into_iter().map(call).collect::<Vec<_>>(), x.ty(), &[])
}

/// Builds arithmetic on `ty`, which is `f32` or a vector of it.
#[derive(Clone, Copy)]
struct Math<'a> {
    builder: Builder,
    ty: Type,
    target: &'a Target,
}

impl Math<'_> {
    fn number(self, value: f64) -> Value {
        self.builder.float(self.ty, value)
    }

    fn int_type(self) -> Type {
        like(self.ty, Type::int(32))
    }

    /// An integer op with a constant right operand.
    fn int_op(self, name: &str, left: Value, right: i64) -> Value {
        self.builder.apply(name, &[left, self.builder.int(self.int_type(), right)])
    }

    fn bits(self, x: Value) -> Value {
        self.builder.cast("arith.bitcast", x, self.int_type())
    }

    fn with_bits(self, bits: Value) -> Value {
        self.builder.cast("arith.bitcast", bits, self.ty)
    }

    fn mul(self, a: Value, b: Value) -> Value {
        self.builder.apply("arith.mulf", &[a, b])
    }

    fn add(self, a: Value, b: f64) -> Value {
        self.builder.apply("arith.addf", &[a, self.number(b)])
    }

    /// `a * b + c`, fused where the CPU can.
    fn mul_add(self, a: Value, b: Value, c: Value) -> Value {
        self.builder.apply("llvm.intr.fmuladd", &[a, b, c])
    }

    /// `then` where the comparison of `x` with `limit` holds, and `otherwise` elsewhere and at NaN.
    fn when(self, x: Value, comparison: Comparison, limit: f64, then: Value, otherwise: Value) -> Value {
        let attrs = [("predicate", Attr::int(Type::int(64), comparison as i64))];
        let holds = self.builder.value("arith.cmpf", &[x, self.number(limit)], like(self.ty, Type::int(1)), &attrs);
        self.builder.value("arith.select", &[holds, then, otherwise], then.ty(), &[])
    }

    /// Keeps NaN, and is one instruction for each end on x86.
    fn clamp(self, x: Value, low: f64, high: f64) -> Value {
        let x = self.when(x, Comparison::Less, low, self.number(low), x);
        self.when(x, Comparison::Greater, high, self.number(high), x)
    }

    /// The coefficients start with the constant one.
    fn polynomial(self, x: Value, coefficients: &[f64]) -> Value {
        let terms = coefficients.iter().rev().map(|coefficient| self.number(*coefficient));
        terms.reduce(|sum, coefficient| self.mul_add(sum, x, coefficient)).expect("there are coefficients")
    }

    /// `x P(x²) / Q(x²)` for an odd function that is 1, to within rounding, from `flat_from` on.
    fn sigmoid(self, x: Value, flat_from: f64, numerator: &[f64], denominator: &[f64]) -> Value {
        let x = self.clamp(x, -flat_from, flat_from);
        let square = self.mul(x, x);
        let above = self.mul(x, self.polynomial(square, numerator));
        self.clamp(self.builder.apply("arith.divf", &[above, self.polynomial(square, denominator)]), -1.0, 1.0)
    }
}

/// The ordered predicates of `arith.cmpf`.
#[derive(Clone, Copy)]
enum Comparison {
    Equal = 1,
    Greater = 2,
    Less = 4,
}

/// The leading bits of ln 2, so few that a product with an exponent is exact.
const LN_2_HEAD: f64 = 0.693_359_375;
const MANTISSA_BITS: i64 = 23;
const EXPONENT_BIAS: i64 = 127;

/// `2^n e^r`, with `n` the nearest integer to `x / ln 2`.
fn exp(math: Math, x: Value) -> Value {
    // Adding this rounds to an integer, which then stands in the low bits.
    const ROUNDER: f64 = 12_582_912.0;
    // Past these ends the result is 0 or infinity.
    let x = math.clamp(x, -104.0, 89.0);
    let shifted = math.mul_add(x, math.number(LOG2_E), math.number(ROUNDER));
    let n = math.add(shifted, -ROUNDER);
    let r = math.mul_add(n, math.number(-LN_2_HEAD), x);
    let r = math.mul_add(n, math.number(LN_2_HEAD - LN_2), r);
    let power =
        math.polynomial(r, &[1.0, 0.999_999_702, 0.499_991_506, 0.166_676_372, 0.041_897_963_7, 0.008_290_308_53]);
    if math.target.cpu.has("avx512f") && math.ty.shape() == [Some(16)] {
        // All lanes, in the current rounding mode.
        let (lanes, rounding) = (math.builder.int(Type::int(16), -1), math.builder.int(Type::int(32), 4));
        return llvm::intrinsic(
            math.builder,
            "llvm.x86.avx512.mask.scalef.ps.512",
            &[power, n, power, lanes, rounding],
            math.ty,
        );
    }
    // In two steps, since 2^n itself may be out of range when the result is not.
    let n = math.int_op("arith.subi", math.bits(shifted), i64::from((ROUNDER as f32).to_bits()));
    let half = math.int_op("arith.shrsi", n, 1);
    [half, math.builder.apply("arith.subi", &[n, half])].into_iter().fold(power, |product, exponent| {
        let biased = math.int_op("arith.addi", exponent, EXPONENT_BIAS);
        math.mul(product, math.with_bits(math.int_op("arith.shli", biased, MANTISSA_BITS)))
    })
}

/// `e ln 2 + ln m`, where `x = 2^e m` and `m` is within a factor of √2 from 1.
fn log(math: Math, x: Value) -> Value {
    let smallest_normal = f64::from(f32::MIN_POSITIVE);
    let normal =
        math.when(x, Comparison::Less, smallest_normal, math.mul(x, math.number(f64::from(1 << MANTISSA_BITS))), x);
    let scaled_by =
        math.when(x, Comparison::Less, smallest_normal, math.number(MANTISSA_BITS as f64), math.number(0.0));
    let above_low_end = math.int_op("arith.subi", math.bits(normal), i64::from((FRAC_1_SQRT_2 as f32).to_bits()));
    let exponent = math.int_op("arith.shrsi", above_low_end, MANTISSA_BITS);
    let mantissa =
        math.builder.apply("arith.subi", &[math.bits(normal), math.int_op("arith.shli", exponent, MANTISSA_BITS)]);
    let r = math.add(math.with_bits(mantissa), -1.0);
    let e = math.builder.apply("arith.subf", &[math.builder.cast("arith.sitofp", exponent, math.ty), scaled_by]);
    let coefficients = [
        -0.499_999_911,
        0.333_339_512,
        -0.250_017_554,
        0.199_620_724,
        -0.165_705_085,
        0.149_179_742,
        -0.143_075_213,
        0.087_348_423_9,
    ];
    let small = math.mul_add(math.mul(r, r), math.polynomial(r, &coefficients), r);
    let small = math.mul_add(e, math.number(LN_2 - LN_2_HEAD), small);
    let result = math.mul_add(e, math.number(LN_2_HEAD), small);
    // Infinity and NaN are their own logarithms.
    let result = math.when(x, Comparison::Less, f64::INFINITY, result, x);
    let result = math.when(x, Comparison::Less, 0.0, math.number(f64::NAN), result);
    math.when(x, Comparison::Equal, 0.0, math.number(f64::NEG_INFINITY), result)
}

fn erf(math: Math, x: Value) -> Value {
    let numerator =
        [1.128_379_11, 0.190_406_993, 0.052_748_799_3, 0.003_765_641_48, 0.000_284_883_572, 2.050_086_78e-6];
    let denominator = [1.0, 0.502_076_566, 0.114_109_337, 0.014_969_265_1, 0.001_162_542_03, 3.809_175_54e-5];
    math.sigmoid(x, 4.5, &numerator, &denominator)
}

fn tanh(math: Math, x: Value) -> Value {
    let numerator = [1.0, 0.133_797_199, 0.003_494_036_15, 2.058_350_76e-5, 1.331_910_49e-8];
    let denominator = [1.0, 0.467_130_333, 0.025_871_079_4, 0.000_328_309_543, 7.762_033_65e-7];
    math.sigmoid(x, 10.0, &numerator, &denominator)
}
