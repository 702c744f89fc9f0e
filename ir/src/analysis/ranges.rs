//! The ranges that users give to dynamic sizes, and sizes that follow from those.

use super::facts::UNBOUNDED;
use crate::mlir::Linear;
use num_integer::Integer;
use serde::{Deserialize, Serialize};
use std::fmt;

/// The values of one size of an argument, written `ARG.AXIS=LOW..HIGH%MULTIPLE`. An argument that is an integer is its
/// own axis 0, and `ARG` alone means `ARG.0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Dim {
    /// The argument's position.
    pub argument: usize,
    /// The axis of that argument.
    pub axis: usize,
    /// The least value.
    pub low: i64,
    /// The greatest value.
    pub high: i64,
    /// What all values are multiples of.
    pub multiple: i64,
}

impl Dim {
    /// A size that has one value.
    pub fn fixed(argument: usize, axis: usize, size: i64) -> Dim {
        Dim { argument, axis, low: size, high: size, multiple: 1 }
    }

    /// Like [`Dim::fixed`], if a size can have this value.
    pub fn checked(argument: usize, axis: usize, size: i64) -> Option<Dim> {
        (1..UNBOUNDED).contains(&size).then(|| Dim::fixed(argument, axis, size))
    }

    /// The part of the range that lies from `low` to `high`, if it has any values.
    pub fn within(self, low: i64, high: i64) -> Option<Dim> {
        let (low, high) = (self.low.max(low), self.high.min(high));
        let [low, high] = [low + self.multiple - 1, high].map(|end| end / self.multiple * self.multiple);
        (low <= high).then_some(Dim { low, high, ..self })
    }

    /// The value that lies about this share of the way from the least to the greatest.
    pub(crate) fn at_share(self, share: f64) -> i64 {
        self.low + (((self.high - self.low) / self.multiple) as f64 * share).round() as i64 * self.multiple
    }

    /// Whether the two are about one size.
    pub fn has_axis_of(self, other: Dim) -> bool {
        (self.argument, self.axis) == (other.argument, other.axis)
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Dim { argument, axis, low, high, multiple } = self;
        write!(formatter, "{argument}.{axis}={low}")?;
        if low != high {
            write!(formatter, "..{high}")?;
        }
        if low != high && *multiple != 1 { write!(formatter, "%{multiple}") } else { Ok(()) }
    }
}

impl std::str::FromStr for Dim {
    type Err = String;

    fn from_str(text: &str) -> Result<Dim, String> {
        let dim = parse_dim(text)
            .ok_or("expected ARG.AXIS=SIZE, ARG.AXIS=LOW..HIGH or ARG.AXIS=LOW..HIGH%MULTIPLE, as in 0.0=1..512")?;
        if ![dim.low, dim.high, dim.multiple].iter().all(|number| (1..UNBOUNDED).contains(number)) {
            return Err(format!("each number must be from 1 to {}", UNBOUNDED - 1));
        }
        dim.within(dim.low, dim.high).ok_or_else(|| "this range has no values".to_owned())
    }
}

/// Reads the numbers of `ARG.AXIS=LOW..HIGH%MULTIPLE`, and fills in those that are left out.
fn parse_dim(text: &str) -> Option<Dim> {
    let (size, values) = text.split_once('=')?;
    let (argument, axis) = size.split_once('.').unwrap_or((size, "0"));
    let (range, multiple) = values.split_once('%').unwrap_or((values, "1"));
    let (low, high) = range.split_once("..").unwrap_or((range, range));
    Some(Dim {
        argument: argument.parse().ok()?,
        axis: axis.parse().ok()?,
        low: low.parse().ok()?,
        high: high.parse().ok()?,
        multiple: multiple.parse().ok()?,
    })
}

impl From<Dim> for String {
    fn from(dim: Dim) -> String {
        dim.to_string()
    }
}

impl TryFrom<String> for Dim {
    type Error = String;

    fn try_from(text: String) -> Result<Dim, String> {
        text.parse()
    }
}

/// How a size follows from the independent ones: a sum of them, divided and rounded down. It never shrinks as they grow.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SizeRule {
    /// The sum.
    pub sum: Linear,
    /// What it is divided by.
    pub divisor: i64,
}

impl SizeRule {
    pub(super) fn constant(size: i64) -> SizeRule {
        SizeRule { sum: Linear { factors: Vec::new(), offset: size }, divisor: 1 }
    }

    /// The size for these independent ones.
    pub fn at(&self, sizes: &[i64]) -> i64 {
        self.terms().fold(self.sum.offset, |sum, (size, factor)| sum + factor * sizes[size]).div_euclid(self.divisor)
    }

    /// The independent sizes that count, each with its factor.
    pub fn terms(&self) -> impl Iterator<Item = (usize, i64)> {
        self.sum.factors.iter().copied().enumerate().filter(|(_, factor)| *factor != 0)
    }

    /// Whether it depends on no independent size.
    pub fn is_constant(&self) -> bool {
        self.terms().next().is_none()
    }

    /// A number that divides all of its values.
    pub fn multiple(&self, dims: &[Dim]) -> i64 {
        let common =
            self.terms().fold(self.sum.offset, |common, (size, factor)| common.gcd(&(factor * dims[size].multiple)));
        if common % self.divisor == 0 { (common / self.divisor).abs().max(1) } else { 1 }
    }
}

/// With the independent sizes as `size0` and so on.
impl fmt::Display for SizeRule {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let term = |(size, factor)| if factor == 1 { format!("size{size}") } else { format!("{factor} * size{size}") };
        let offset = (self.sum.offset != 0 || self.is_constant()).then(|| self.sum.offset.to_string());
        let sum = self.terms().map(term).chain(offset).collect::<Vec<_>>().join(" + ").replace("+ -", "- ");
        match self.divisor {
            1 if !sum.contains(' ') => formatter.write_str(&sum),
            1 => write!(formatter, "({sum})"),
            divisor => write!(formatter, "(({sum}) / {divisor})"),
        }
    }
}
