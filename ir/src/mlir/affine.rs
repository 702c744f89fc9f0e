//! Affine maps as plain data.

use serde::{Deserialize, Serialize};
use std::fmt;

/// An affine map. Symbols are numbered after the dimensions, like the operands of `affine.apply`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AffineMap {
    /// The number of dimensions and symbols.
    pub inputs: usize,
    /// One expression for each result.
    pub results: Vec<AffineExpr>,
}

/// One result of an affine map.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AffineExpr {
    /// A dimension or symbol.
    Input(usize),
    /// An integer.
    Constant(i64),
    /// `a + b`.
    Add(Box<[AffineExpr; 2]>),
    /// `a * b`.
    Mul(Box<[AffineExpr; 2]>),
    /// `a mod b`.
    Mod(Box<[AffineExpr; 2]>),
    /// `a floordiv b`.
    FloorDiv(Box<[AffineExpr; 2]>),
    /// `a ceildiv b`.
    CeilDiv(Box<[AffineExpr; 2]>),
}

/// A sum of inputs with constant factors, plus a constant.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Linear {
    /// The factor of each input.
    pub factors: Vec<i64>,
    /// The constant.
    pub offset: i64,
}

impl AffineMap {
    pub(super) fn read(map: melior::ir::AffineMap) -> AffineMap {
        let results = (0..map.result_count()).filter_map(|index| map.result(index).ok());
        AffineMap {
            inputs: map.input_count(),
            results: results.map(|result| AffineExpr::read(result, map.dim_count())).collect(),
        }
    }

    /// The results as sums, if none has a division, a remainder or a product of inputs.
    pub fn linear(&self) -> Option<Vec<Linear>> {
        self.results.iter().map(|result| result.linear(self.inputs)).collect()
    }

    /// Whether any result depends on this input.
    pub fn uses(&self, input: usize) -> bool {
        self.results.iter().any(|result| result.uses(input))
    }
}

impl AffineExpr {
    fn read(expr: melior::ir::AffineExpr, dims: usize) -> AffineExpr {
        let sides = || Box::new([Self::read(expr.lhs(), dims), Self::read(expr.rhs(), dims)]);
        if expr.is_dim() {
            Self::Input(expr.dim_position())
        } else if expr.is_symbol() {
            Self::Input(dims + expr.symbol_position())
        } else if expr.is_constant() {
            Self::Constant(expr.constant_value())
        } else if expr.is_add() {
            Self::Add(sides())
        } else if expr.is_mul() {
            Self::Mul(sides())
        } else if expr.is_mod() {
            Self::Mod(sides())
        } else if expr.is_floor_div() {
            Self::FloorDiv(sides())
        } else {
            Self::CeilDiv(sides())
        }
    }

    /// The input, if the expression is nothing else.
    pub fn as_input(&self) -> Option<usize> {
        if let Self::Input(input) = self { Some(*input) } else { None }
    }

    /// Whether the expression depends on this input.
    pub fn uses(&self, input: usize) -> bool {
        match self {
            Self::Input(own) => *own == input,
            Self::Constant(_) => false,
            Self::Add(sides) | Self::Mul(sides) | Self::Mod(sides) | Self::FloorDiv(sides) | Self::CeilDiv(sides) => {
                sides.iter().any(|side| side.uses(input))
            }
        }
    }

    /// The expression as a sum over `inputs` inputs, if it is one.
    pub fn linear(&self, inputs: usize) -> Option<Linear> {
        match self {
            Self::Input(input) => Some(Linear::input(*input, inputs)),
            Self::Constant(offset) => Some(Linear { factors: vec![0; inputs], offset: *offset }),
            Self::Add(sides) => {
                let (left, right) = (sides[0].linear(inputs)?, sides[1].linear(inputs)?);
                let factors = left.factors.iter().zip(&right.factors).map(|(a, b)| a.checked_add(*b));
                Some(Linear {
                    factors: factors.collect::<Option<_>>()?,
                    offset: left.offset.checked_add(right.offset)?,
                })
            }
            // MLIR keeps a constant factor on the right.
            Self::Mul(sides) => {
                let (left, Self::Constant(scale)) = (sides[0].linear(inputs)?, &sides[1]) else { return None };
                let factors = left.factors.iter().map(|factor| factor.checked_mul(*scale));
                Some(Linear { factors: factors.collect::<Option<_>>()?, offset: left.offset.checked_mul(*scale)? })
            }
            Self::Mod(_) | Self::FloorDiv(_) | Self::CeilDiv(_) => None,
        }
    }
}

impl Linear {
    /// One of `count` inputs.
    pub fn input(input: usize, count: usize) -> Linear {
        Linear { factors: (0..count).map(|other| i64::from(other == input)).collect(), offset: 0 }
    }

    /// Some of `count` inputs, each on its own.
    pub fn inputs(inputs: &[usize], count: usize) -> Vec<Linear> {
        inputs.iter().map(|input| Linear::input(*input, count)).collect()
    }

    /// The factor of an input. It is 0 for one that the sum does not have.
    pub fn factor(&self, input: usize) -> i64 {
        self.factors.get(input).copied().unwrap_or(0)
    }

    /// The sum in terms of `count` other inputs, given each of its own in those terms.
    pub fn substitute(&self, inputs: &[Linear], count: usize) -> Linear {
        let total = |part: &dyn Fn(&Linear) -> i64| {
            self.factors.iter().zip(inputs).map(|(factor, input)| factor * part(input)).sum::<i64>()
        };
        let factors = (0..count).map(|other| total(&|input| input.factor(other))).collect();
        Linear { factors, offset: self.offset + total(&|input| input.offset) }
    }

    /// The sum for these inputs.
    pub fn at(&self, inputs: &[i64]) -> i64 {
        self.offset + self.factors.iter().zip(inputs).map(|(factor, input)| factor * input).sum::<i64>()
    }

    /// How far the sum ranges, with both ends, while each input takes this many values.
    pub fn span(&self, sizes: &[i64]) -> i64 {
        1 + self.factors.iter().zip(sizes).map(|(factor, size)| factor.abs() * (size - 1)).sum::<i64>()
    }

    /// The input, if the sum is nothing else.
    pub fn as_input(&self) -> Option<usize> {
        let mut used = self.factors.iter().enumerate().filter(|(_, factor)| **factor != 0);
        match (used.next(), used.next(), self.offset) {
            (Some((input, 1)), None, 0) => Some(input),
            _ => None,
        }
    }
}

impl fmt::Display for AffineExpr {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (sides, operator) = match self {
            Self::Input(input) => return write!(formatter, "d{input}"),
            Self::Constant(value) => return write!(formatter, "{value}"),
            Self::Add(sides) => return write!(formatter, "{} + {}", sides[0], sides[1]),
            Self::Mul(sides) => (sides, "*"),
            Self::Mod(sides) => (sides, "mod"),
            Self::FloorDiv(sides) => (sides, "floordiv"),
            Self::CeilDiv(sides) => (sides, "ceildiv"),
        };
        let [left, right] = sides.each_ref().map(|side| match side {
            Self::Input(_) | Self::Constant(_) => side.to_string(),
            _ => format!("({side})"),
        });
        write!(formatter, "{left} {operator} {right}")
    }
}

impl fmt::Display for AffineMap {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let inputs: Vec<_> = (0..self.inputs).map(|input| format!("d{input}")).collect();
        let results: Vec<_> = self.results.iter().map(ToString::to_string).collect();
        write!(formatter, "affine_map<({}) -> ({})>", inputs.join(", "), results.join(", "))
    }
}
