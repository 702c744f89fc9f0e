//! Short ways to write floating-point formulas.

use crate::compare::{FloatPredicate, compare_floats, has_nan};
use crate::shapes::{flat_type, with_element};
use crate::spelled::{f32_type, f64_type};
use crate::{llvm, make};
use sched_ir::{Builder, OpName, Type, Value, ops};
use sched_machine::Target;

/// Gives a vector one axis, as the ops of the LLVM dialect need. A scalar stays as it is.
pub(super) fn flatten(builder: Builder, x: Value) -> Value {
    if x.ty().is_vector() { make::cast_if_needed(builder, ops::VECTOR_SHAPE_CAST, x, flat_type(x)) } else { x }
}

/// Whether the CPU has an instruction for a fused multiply-add.
pub(super) fn has_fma(target: &Target) -> bool {
    target.cpu.has("fma") || target.cpu.has("neon")
}

/// Builds arithmetic on `ty`, which is a float or a vector of them.
#[derive(Clone, Copy)]
pub(super) struct Math<'a> {
    pub builder: Builder,
    pub ty: Type,
    pub target: &'a Target,
}

impl Math<'_> {
    /// A constant in all lanes.
    pub fn number(self, value: f64) -> Value {
        self.builder.float(self.ty, value)
    }

    pub fn is_double(self) -> bool {
        self.ty.element().bits() == Some(64)
    }

    pub fn has_fma(self) -> bool {
        has_fma(self.target)
    }

    /// Arithmetic on as many lanes of `f64`.
    pub fn in_double(self) -> Self {
        Math { ty: with_element(self.ty, f64_type()), ..self }
    }

    /// Widens or rounds a float to this type.
    pub fn convert(self, x: Value) -> Value {
        let is_narrower = x.ty().element().bits() < self.ty.element().bits();
        make::cast_if_needed(self.builder, if is_narrower { ops::ARITH_EXTF } else { ops::ARITH_TRUNCF }, x, self.ty)
    }

    /// The name of an AVX-512 intrinsic for this type, if it is a whole register of such a CPU.
    pub fn avx512(self, stem: &str) -> Option<String> {
        if !self.target.cpu.has("avx512f") {
            return None;
        }
        let (register, suffix) =
            if self.is_double() { (f64_type().vector(&[8]), "pd") } else { (f32_type().vector(&[16]), "ps") };
        (self.ty == register).then(|| format!("llvm.x86.avx512.{stem}.{suffix}.512"))
    }

    /// The mask operand that has an AVX-512 intrinsic work on all lanes.
    pub fn all_lanes(self) -> Value {
        self.builder.int(Type::int(if self.is_double() { 8 } else { 16 }), -1)
    }

    /// The rounding operand that has an AVX-512 intrinsic round as other instructions do.
    pub fn usual_rounding(self) -> Value {
        self.builder.int(Type::int(32), 4)
    }

    /// The integer type of the same width and shape.
    pub fn int_type(self) -> Type {
        with_element(self.ty, Type::int(if self.is_double() { 64 } else { 32 }))
    }

    /// An integer constant in all lanes.
    pub fn int(self, value: i64) -> Value {
        self.builder.int(self.int_type(), value)
    }

    /// An integer op with a constant right operand.
    pub fn int_op(self, name: OpName, left: Value, right: i64) -> Value {
        self.builder.apply(name, &[left, self.int(right)])
    }

    pub fn int_sub(self, a: Value, b: Value) -> Value {
        self.builder.apply(ops::ARITH_SUBI, &[a, b])
    }

    /// The bits of a float, as an integer.
    pub fn bits(self, x: Value) -> Value {
        self.builder.cast(ops::ARITH_BITCAST, x, self.int_type())
    }

    /// The float that has these bits.
    pub fn with_bits(self, bits: Value) -> Value {
        self.builder.cast(ops::ARITH_BITCAST, bits, self.ty)
    }

    pub fn mul(self, a: Value, b: Value) -> Value {
        self.builder.apply(ops::ARITH_MULF, &[a, b])
    }

    pub fn div(self, a: Value, b: Value) -> Value {
        self.builder.apply(ops::ARITH_DIVF, &[a, b])
    }

    pub fn sub(self, a: Value, b: Value) -> Value {
        self.builder.apply(ops::ARITH_SUBF, &[a, b])
    }

    pub fn sum(self, a: Value, b: Value) -> Value {
        self.builder.apply(ops::ARITH_ADDF, &[a, b])
    }

    pub fn negate(self, x: Value) -> Value {
        self.builder.apply(ops::ARITH_NEGF, &[x])
    }

    pub fn sqrt(self, x: Value) -> Value {
        self.builder.apply(ops::MATH_SQRT, &[x])
    }

    pub fn trunc(self, x: Value) -> Value {
        self.builder.apply(ops::MATH_TRUNC, &[x])
    }

    pub fn abs(self, x: Value) -> Value {
        self.builder.apply(ops::MATH_ABSF, &[x])
    }

    /// The magnitude of `size` with the sign of `sign`.
    pub fn copy_sign(self, size: Value, sign: Value) -> Value {
        self.builder.apply(ops::MATH_COPYSIGN, &[size, sign])
    }

    /// Negates `x` where the integer `sign` is negative.
    pub fn flip_sign(self, x: Value, sign: Value) -> Value {
        let sign_bit = self.builder.apply(ops::ARITH_ANDI, &[sign, self.bits(self.number(-0.0))]);
        self.with_bits(self.builder.apply(ops::ARITH_XORI, &[self.bits(x), sign_bit]))
    }

    /// Multiplies by a constant.
    pub fn times(self, a: Value, b: f64) -> Value {
        self.mul(a, self.number(b))
    }

    /// Subtracts from a constant.
    pub fn sub_from(self, a: f64, b: Value) -> Value {
        self.sub(self.number(a), b)
    }

    /// Adds a constant.
    pub fn add(self, a: Value, b: f64) -> Value {
        self.builder.apply(ops::ARITH_ADDF, &[a, self.number(b)])
    }

    /// `a * b + c`, fused where the CPU can.
    pub fn mul_add(self, a: Value, b: Value, c: Value) -> Value {
        self.builder.apply(ops::LLVM_INTR_FMULADD, &[a, b, c])
    }

    /// `a * b + c`, always with one rounding. This is slow unless [`Math::has_fma`].
    pub fn fma(self, a: Value, b: Value, c: Value) -> Value {
        self.builder.apply(ops::MATH_FMA, &[a, b, c])
    }

    /// Compares `x` with a constant.
    pub fn is(self, x: Value, comparison: FloatPredicate, limit: f64) -> Value {
        compare_floats(self.builder, x, comparison, self.number(limit))
    }

    pub fn both(self, a: Value, b: Value) -> Value {
        self.builder.apply(ops::ARITH_ANDI, &[a, b])
    }

    pub fn either(self, a: Value, b: Value) -> Value {
        self.builder.apply(ops::ARITH_ORI, &[a, b])
    }

    pub fn select(self, condition: Value, then: Value, otherwise: Value) -> Value {
        make::select(self.builder, condition, then, otherwise)
    }

    /// `then` where the comparison of `x` with `limit` holds, and `otherwise` elsewhere and at NaN.
    pub fn when(self, x: Value, comparison: FloatPredicate, limit: f64, then: Value, otherwise: Value) -> Value {
        self.select(self.is(x, comparison, limit), then, otherwise)
    }

    /// `x`, with `otherwise` wherever that is NaN.
    pub fn replace_nan(self, x: Value, otherwise: Value) -> Value {
        /// For each class of `x`, four bits: 0 keeps `otherwise`, and 1 takes `x`. The first two are the kinds of NaN.
        const TABLE: i64 = 0x1111_1100;
        let builder = self.builder;
        let Some(name) = self.avx512("mask.fixupimm") else {
            return make::select(builder, has_nan(builder, x, x), otherwise, x);
        };
        let (table, no_exceptions) = (builder.int(self.int_type(), TABLE), builder.int(Type::int(32), 0));
        let operands = [otherwise, x, table, no_exceptions, self.all_lanes(), self.usual_rounding()];
        llvm::intrinsic(builder, &name, &operands, self.ty)
    }

    /// Limits `x` to a range. This keeps NaN, and is one instruction for each end on x86.
    pub fn clamp(self, x: Value, low: f64, high: f64) -> Value {
        self.at_most(self.when(x, FloatPredicate::Less, low, self.number(low), x), high)
    }

    /// Limits `x` from above, and keeps NaN.
    pub fn at_most(self, x: Value, high: f64) -> Value {
        self.when(x, FloatPredicate::Greater, high, self.number(high), x)
    }

    /// Evaluates a polynomial by Horner's rule. The coefficients start with the constant one.
    pub fn polynomial(self, x: Value, coefficients: &[f64]) -> Value {
        let terms = coefficients.iter().rev().map(|coefficient| self.number(*coefficient));
        terms.reduce(|sum, coefficient| self.mul_add(sum, x, coefficient)).expect("there are coefficients")
    }

    /// Evaluates the polynomial for `f32` or the one for `f64`.
    pub fn polynomial_for_type(self, x: Value, single: &[f64], double: &[f64]) -> Value {
        self.polynomial(x, if self.is_double() { double } else { single })
    }

    /// `x + x³ P(x²)`, with the `P` for `f32` or the one for `f64`.
    pub fn odd_polynomial(self, x: Value, square: Value, single: &[f64], double: &[f64]) -> Value {
        self.mul_add(self.mul(x, square), self.polynomial_for_type(square, single, double), x)
    }

    /// `x P(x²) / Q(x²)` for an odd function that is 1, to within rounding, from `flat_from` on.
    pub fn sigmoid(self, x: Value, flat_from: f64, numerator: &[f64], denominator: &[f64]) -> Value {
        let x = self.clamp(x, -flat_from, flat_from);
        let square = self.mul(x, x);
        let above = self.mul(x, self.polynomial(square, numerator));
        let below = self.polynomial(square, denominator);
        self.clamp(self.div(above, below), -1.0, 1.0)
    }
}
