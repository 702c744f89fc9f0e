//! Linear sums of unknowns, and comparisons of them as conditions.

use std::collections::BTreeMap;
use std::ops::{Add, Mul, Sub};

/// A sum of unknowns with constant factors, plus a constant.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Form {
    terms: BTreeMap<usize, i64>,
    constant: i64,
}

impl Form {
    /// The unknown of this number.
    pub(super) fn unknown(number: usize) -> Form {
        Form { terms: BTreeMap::from([(number, 1)]), constant: 0 }
    }

    /// The factor of each of the first `unknowns` unknowns, and then the constant.
    pub(super) fn row(&self, unknowns: usize) -> impl Iterator<Item = i64> {
        (0..unknowns).map(|unknown| self.terms.get(&unknown).copied().unwrap_or(0)).chain([self.constant])
    }

    /// Whether its numbers are so small that sums and products of them stay exact.
    pub(super) fn is_modest(&self) -> bool {
        self.terms.values().chain([&self.constant]).all(|number| number.unsigned_abs() < 1 << 31)
    }

    /// The number, if it has no unknowns.
    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }
}

impl From<i64> for Form {
    fn from(constant: i64) -> Form {
        Form { terms: BTreeMap::new(), constant }
    }
}

impl From<&Form> for Form {
    fn from(form: &Form) -> Form {
        form.clone()
    }
}

impl<T: Into<Form>> Add<T> for Form {
    type Output = Form;

    fn add(mut self, other: T) -> Form {
        let other = other.into();
        for (unknown, factor) in other.terms {
            let sum = self.terms.entry(unknown).or_default();
            *sum = sum.saturating_add(factor);
        }
        self.terms.retain(|_, factor| *factor != 0);
        Form { constant: self.constant.saturating_add(other.constant), ..self }
    }
}

impl<T: Into<Form>> Sub<T> for Form {
    type Output = Form;

    fn sub(self, other: T) -> Form {
        self + other.into() * -1
    }
}

impl Mul<i64> for Form {
    type Output = Form;

    fn mul(self, scale: i64) -> Form {
        if scale == 0 {
            return Form::default();
        }
        let terms = self.terms.into_iter();
        Form {
            terms: terms.map(|(unknown, factor)| (unknown, factor.saturating_mul(scale))).collect(),
            constant: self.constant.saturating_mul(scale),
        }
    }
}

/// The condition `high >= low`.
pub fn at_least(high: impl Into<Form>, low: impl Into<Form>) -> Form {
    high.into() - low
}

/// The condition `high > low`.
pub fn above(high: impl Into<Form>, low: impl Into<Form>) -> Form {
    high.into() - low - 1
}

/// The two conditions that make `a == b`.
pub fn equal(a: impl Into<Form>, b: impl Into<Form>) -> [Form; 2] {
    let difference = a.into() - b;
    [difference.clone(), difference * -1]
}
