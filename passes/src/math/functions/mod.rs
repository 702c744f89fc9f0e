//! Approximations of `math` functions, with one module for each family.
//!
//! ```text
//! math.exp %x   =>   n = round(x / ln 2);  r = x - n ln 2;  2^n * (1 + r + r²/2 + ...)
//! ```
//!
//! Each formula reduces its argument to a short range, and evaluates a polynomial there. Coefficients that are listed
//! are minimax fits of the function's relative error on that range, and those that are computed are Taylor's.
//! `docs/backend.md` gives the error bounds.

mod error_function;
mod exponential;
mod format;
mod hyperbolic;
mod inverse_trigonometric;
mod logarithm;
mod pair;
mod power;
mod root;
mod trigonometric;

use super::arithmetic::Math;
use sched_ir::{Op, OpName, Value, ops};

/// Computes a function of `f32` or `f64` lanes.
#[derive(Clone, Copy)]
pub(super) enum Formula {
    Unary(fn(Math, Value) -> Value),
    Binary(fn(Math, Value, Value) -> Value),
    /// A power whose exponent is this constant.
    Power(f64),
}

impl Formula {
    /// The formula for `op`, if there is one.
    pub fn of(op: Op) -> Option<Formula> {
        if op.dialect() != "math" {
            return None;
        }
        let element = op.result(0).ty().element();
        if !element.is_float() || element.bits() > Some(64) {
            return None;
        }
        let is_double = element.bits() == Some(64);
        if matches!(op.name(), ops::MATH_POWF | ops::MATH_FPOWI)
            && let Some(exponent) = power::simple_exponent(op.operand(1), is_double)
        {
            return Some(Formula::Power(exponent));
        }
        match op.name() {
            ops::MATH_ATAN2 => Some(Formula::Binary(inverse_trigonometric::atan2)),
            ops::MATH_FPOWI => Some(Formula::Binary(power::fpowi)),
            ops::MATH_POWF => Some(Formula::Binary(power::powf)),
            name => unary(name, is_double).map(Formula::Unary),
        }
    }

    pub fn apply(self, math: Math, operands: &[Value]) -> Value {
        match self {
            Formula::Unary(function) => function(math, operands[0]),
            Formula::Binary(function) => function(math, operands[0], operands[1]),
            Formula::Power(exponent) => power::constant_power(math, operands[0], exponent),
        }
    }
}

/// Whether default numerics compute `op` by a formula of sched's own.
pub(crate) fn is_approximated(op: Op) -> bool {
    Formula::of(op).is_some()
}

fn unary(name: OpName, is_double: bool) -> Option<fn(Math, Value) -> Value> {
    Some(match name {
        ops::MATH_ACOS => inverse_trigonometric::acos,
        ops::MATH_ACOSH => hyperbolic::acosh,
        ops::MATH_ASIN => inverse_trigonometric::asin,
        ops::MATH_ASINH => hyperbolic::asinh,
        ops::MATH_ATAN => inverse_trigonometric::atan,
        ops::MATH_ATANH => hyperbolic::atanh,
        ops::MATH_CBRT => root::cbrt,
        ops::MATH_COS => trigonometric::cos,
        ops::MATH_COSH => hyperbolic::cosh,
        ops::MATH_ERF if is_double => error_function::double_erf,
        ops::MATH_ERF => error_function::single_erf,
        ops::MATH_ERFC => error_function::erfc,
        ops::MATH_EXP => exponential::exp,
        ops::MATH_EXP2 => exponential::exp2,
        ops::MATH_EXPM1 => exponential::expm1,
        ops::MATH_LOG => logarithm::log,
        ops::MATH_LOG10 => logarithm::log10,
        ops::MATH_LOG1P => logarithm::log1p,
        ops::MATH_LOG2 => logarithm::log2,
        ops::MATH_RSQRT if !is_double => root::rsqrt,
        ops::MATH_SIN => trigonometric::sin,
        ops::MATH_SINH => hyperbolic::sinh,
        ops::MATH_TAN => trigonometric::tan,
        ops::MATH_TANH if is_double => hyperbolic::double_tanh,
        ops::MATH_TANH => hyperbolic::single_tanh,
        _ => return None,
    })
}
