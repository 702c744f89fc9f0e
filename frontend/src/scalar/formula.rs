//! Formulas that give one element of a result, as in `x * (x * 0.2 + 0.5).min(1.0)`.
//!
//! `evaluate` computes a formula on constants, and `linalg::body` writes it as the body of an op.

use super::element::{Element, FLAG, Number};
use crate::Outcome;
use std::rc::Rc;

#[derive(Clone)]
pub struct Formula {
    pub element: Element,
    pub step: Rc<Step>,
}

/// The last step of a formula.
pub enum Step {
    /// The element of the operand with this number.
    Operand(usize),
    /// Where the element lies on this axis of the result.
    Position(usize),
    Number(Number),
    Cast(Formula),
    Unary(Unary, Formula),
    Binary(Binary, [Formula; 2]),
    Compare(Comparison, [Formula; 2]),
    /// A condition, the value if it holds, and the other one.
    Select([Formula; 3]),
}

/// The functions of a float. All but `Neg` have the name that they have in MLIR's math dialect.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unary {
    AbsF,
    Acos,
    Acosh,
    Asin,
    Asinh,
    Atan,
    Atanh,
    Ceil,
    Cos,
    Cosh,
    Erf,
    Exp,
    Floor,
    Log,
    Neg,
    RoundEven,
    Rsqrt,
    Sin,
    Sinh,
    Sqrt,
    Tan,
    Tanh,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// A quotient of integers is rounded towards zero.
    Div,
    /// It has the sign of the dividend.
    Rem,
    /// This and `Max` pass a NaN on.
    Min,
    Max,
    Pow,
    CopySign,
    And,
    Or,
    Xor,
    /// This and `ShiftRight` are defined for less than the type's width.
    ShiftLeft,
    ShiftRight,
}

/// Only `Unequal` holds for a NaN.
#[derive(Clone, Copy)]
pub enum Comparison {
    Equal,
    Unequal,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Binary {
    fn takes(self, element: Element) -> bool {
        match self {
            Binary::CopySign | Binary::Pow => element.is_float(),
            Binary::And | Binary::Or | Binary::Xor | Binary::ShiftLeft | Binary::ShiftRight => !element.is_float(),
            Binary::Add | Binary::Sub | Binary::Mul | Binary::Div | Binary::Rem | Binary::Min | Binary::Max => true,
        }
    }
}

/// A formula, or a number that takes the type of the formula beside it.
pub trait Term {
    fn into_formula(self, element: Element) -> Formula;
}

impl Term for Formula {
    fn into_formula(self, _: Element) -> Formula {
        self
    }
}

impl Term for &Formula {
    fn into_formula(self, _: Element) -> Formula {
        self.clone()
    }
}

impl<T: Into<Number>> Term for T {
    fn into_formula(self, element: Element) -> Formula {
        Formula::new(element, Step::Number(element.fit(self.into())))
    }
}

impl Formula {
    fn new(element: Element, step: Step) -> Formula {
        Formula { element, step: Rc::new(step) }
    }

    pub fn operand(number: usize, element: Element) -> Formula {
        Formula::new(element, Step::Operand(number))
    }

    pub fn position(axis: usize) -> Formula {
        Formula::new(Element::Index, Step::Position(axis))
    }

    /// A number of this formula's type.
    pub fn number(&self, number: impl Into<Number>) -> Formula {
        number.into_formula(self.element)
    }

    pub fn cast(&self, to: Element) -> Formula {
        if self.element == to {
            self.clone()
        } else if to == FLAG {
            self.compare(Comparison::Unequal, 0)
        } else {
            Formula::new(to, Step::Cast(self.clone()))
        }
    }

    pub fn unary(&self, function: Unary) -> Formula {
        Formula::new(self.element, Step::Unary(function, self.clone()))
    }

    pub fn binary(&self, op: Binary, right: impl Term) -> Formula {
        Formula::new(self.element, Step::Binary(op, [self.clone(), right.into_formula(self.element)]))
    }

    pub fn compare(&self, comparison: Comparison, right: impl Term) -> Formula {
        Formula::new(FLAG, Step::Compare(comparison, [self.clone(), right.into_formula(self.element)]))
    }

    /// `then` where this flag is set.
    pub fn select(&self, then: &Formula, otherwise: impl Term) -> Formula {
        Formula::new(then.element, Step::Select([self.clone(), then.clone(), otherwise.into_formula(then.element)]))
    }

    pub fn min(&self, other: impl Term) -> Formula {
        self.binary(Binary::Min, other)
    }

    pub fn max(&self, other: impl Term) -> Formula {
        self.binary(Binary::Max, other)
    }

    pub fn equals(&self, other: impl Term) -> Formula {
        self.compare(Comparison::Equal, other)
    }

    pub fn is_below(&self, other: impl Term) -> Formula {
        self.compare(Comparison::Less, other)
    }

    pub fn is_above(&self, other: impl Term) -> Formula {
        self.compare(Comparison::Greater, other)
    }

    pub fn is_nan(&self) -> Formula {
        self.compare(Comparison::Unequal, self)
    }

    pub fn negated(&self) -> Formula {
        if self.element.is_float() { self.unary(Unary::Neg) } else { self.number(0) - self }
    }

    pub fn abs(&self) -> Formula {
        match self.element {
            Element::Float(_) | Element::Half => self.unary(Unary::AbsF),
            Element::Signed(_) | Element::Index => self.max(self.negated()),
            Element::Unsigned(_) => self.clone(),
        }
    }

    pub fn exp(&self) -> Formula {
        self.unary(Unary::Exp)
    }

    /// `exp(x) - 1`, also near zero. Unlike `math.expm1`, its parts have vector code.
    pub fn exp_minus_one(&self) -> Formula {
        (self * 0.5).unary(Unary::Tanh) * (self.exp() + 1.0)
    }

    /// `log(1 + x)` for a finite `x`, also near zero. The quotient makes up for how the sum was rounded.
    pub fn log_of_one_plus(&self) -> Formula {
        let sum = self + 1.0;
        sum.equals(1.0).select(self, sum.unary(Unary::Log) * (self / (&sum - 1.0)))
    }

    fn parts(&self) -> &[Formula] {
        match &*self.step {
            Step::Operand(_) | Step::Position(_) | Step::Number(_) => &[],
            Step::Cast(part) | Step::Unary(_, part) => std::slice::from_ref(part),
            Step::Binary(_, parts) | Step::Compare(_, parts) => parts,
            Step::Select(parts) => parts,
        }
    }

    pub fn uses_position(&self) -> bool {
        matches!(*self.step, Step::Position(_)) || self.parts().iter().any(Formula::uses_position)
    }

    /// Refuses a step on types that it does not take.
    pub fn check(&self) -> Outcome<()> {
        self.parts().iter().try_for_each(Formula::check)?;
        if let [.., left, right] = self.parts()
            && left.element != right.element
        {
            return Err(format!("that mixes {} and {}", left.element.name(), right.element.name()));
        }
        match &*self.step {
            Step::Unary(_, part) if !part.element.is_float() => Err(format!("on {}", part.element.name())),
            Step::Binary(op, _) if !op.takes(self.element) => Err(format!("on {}", self.element.name())),
            Step::Select([flag, ..]) if flag.element != FLAG => Err("whose condition is no bool".to_owned()),
            _ => Ok(()),
        }
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $op:ident),*) => {$(
        impl<T: Term> std::ops::$operator<T> for Formula {
            type Output = Formula;

            fn $method(self, right: T) -> Formula {
                self.binary(Binary::$op, right)
            }
        }

        impl<T: Term> std::ops::$operator<T> for &Formula {
            type Output = Formula;

            fn $method(self, right: T) -> Formula {
                self.binary(Binary::$op, right)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Rem rem Rem);
operators!(BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);
