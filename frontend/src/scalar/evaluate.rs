//! Computes formulas on constants. Integers are exact, and floats have 64 bits until they are cast or stored.

use super::element::{Element, Number};
use super::formula::{Binary, Comparison, Formula, Step, Unary};

impl Formula {
    /// The value at a position of the result, given the operands' elements there.
    pub fn evaluate(&self, operands: &[Number], position: &[i64]) -> Number {
        let value = |part: &Formula| part.evaluate(operands, position);
        match &*self.step {
            Step::Operand(number) => operands[*number],
            Step::Position(axis) => position[*axis].into(),
            Step::Number(number) => *number,
            Step::Cast(part) => self.element.fit(value(part)),
            Step::Unary(function, part) => function.evaluate(value(part).float()).into(),
            Step::Binary(op, [left, right]) => op.evaluate(value(left), value(right), self.element),
            Step::Compare(comparison, [left, right]) => i64::from(comparison.holds(value(left), value(right))).into(),
            Step::Select([flag, then, otherwise]) => value(if value(flag).integer() != 0 { then } else { otherwise }),
        }
    }
}

impl Unary {
    fn evaluate(self, x: f64) -> f64 {
        match self {
            Unary::AbsF => x.abs(),
            Unary::Acos => libm::acos(x),
            Unary::Acosh if x < 1.0 => f64::NAN,
            Unary::Acosh => libm::acosh(x),
            Unary::Asin => libm::asin(x),
            Unary::Asinh => libm::asinh(x),
            Unary::Atan => libm::atan(x),
            Unary::Atanh => libm::atanh(x),
            Unary::Ceil => x.ceil(),
            Unary::Cos => libm::cos(x),
            Unary::Cosh => libm::cosh(x),
            Unary::Erf => libm::erf(x),
            Unary::Exp => libm::exp(x),
            Unary::Floor => x.floor(),
            Unary::Log => libm::log(x),
            Unary::Neg => -x,
            Unary::RoundEven => x.round_ties_even(),
            Unary::Rsqrt => x.sqrt().recip(),
            Unary::Sin => libm::sin(x),
            Unary::Sinh => libm::sinh(x),
            Unary::Sqrt => x.sqrt(),
            Unary::Tan => libm::tan(x),
            Unary::Tanh => libm::tanh(x),
        }
    }
}

impl Binary {
    pub fn evaluate(self, left: Number, right: Number, element: Element) -> Number {
        if element.is_float() {
            Number::Float(self.on_floats(left.float(), right.float()))
        } else {
            element.fit(Number::Integer(self.on_integers(left.integer(), right.integer())))
        }
    }

    fn on_floats(self, a: f64, b: f64) -> f64 {
        match self {
            Binary::Add => a + b,
            Binary::Sub => a - b,
            Binary::Mul => a * b,
            Binary::Div => a / b,
            Binary::Rem => a % b,
            Binary::Min => libm::fminimum(a, b),
            Binary::Max => libm::fmaximum(a, b),
            Binary::Pow => libm::pow(a, b),
            Binary::CopySign => a.copysign(b),
            _ => unreachable!("`Formula::check` refuses ops on the bits of a float"),
        }
    }

    /// The low 64 bits are right. What is undefined gives zero.
    fn on_integers(self, a: i128, b: i128) -> i128 {
        match self {
            Binary::Add => a + b,
            Binary::Sub => a - b,
            Binary::Mul => a.wrapping_mul(b),
            Binary::Div => a.checked_div(b).unwrap_or(0),
            Binary::Rem => a.checked_rem(b).unwrap_or(0),
            Binary::Min => a.min(b),
            Binary::Max => a.max(b),
            Binary::And => a & b,
            Binary::Or => a | b,
            Binary::Xor => a ^ b,
            Binary::ShiftLeft => a.unbounded_shl(b as u32),
            Binary::ShiftRight => a.unbounded_shr(b as u32),
            Binary::CopySign | Binary::Pow => unreachable!("`Formula::check` refuses these on integers"),
        }
    }
}

impl Comparison {
    fn holds(self, a: Number, b: Number) -> bool {
        match self {
            Comparison::Equal => a == b,
            Comparison::Unequal => a != b,
            Comparison::Less => a < b,
            Comparison::LessOrEqual => a <= b,
            Comparison::Greater => a > b,
            Comparison::GreaterOrEqual => a >= b,
        }
    }
}
