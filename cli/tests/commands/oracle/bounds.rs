//! The least and the greatest `f32` that default numerics admit for a value.

/// How many steps an approximated function may be off, with one to spare for the C library.
const APPROXIMATION_STEPS: usize = 7;

#[derive(Clone, Copy, Debug)]
pub enum Bounds {
    /// Just this value, which may be infinite or NaN.
    Exactly(f32),
    /// Finite ends.
    Between(f32, f32),
    /// A rounding decides whether it is finite.
    Unknown,
}

use Bounds::{Between, Exactly, Unknown};

impl Bounds {
    /// The narrowest bounds that hold all of `values`.
    pub fn around(values: &[f32]) -> Bounds {
        if values.iter().all(|value| value.to_bits() == values[0].to_bits()) {
            return Exactly(values[0]);
        } else if !values.iter().all(|value| value.is_finite()) {
            return Unknown;
        }
        Between(values.iter().copied().fold(f32::MAX, f32::min), values.iter().copied().fold(f32::MIN, f32::max))
    }

    pub fn ends(self) -> Option<[f32; 2]> {
        match self {
            Exactly(value) => Some([value; 2]),
            Between(low, high) => Some([low, high]),
            Unknown => None,
        }
    }

    pub fn admit(self, value: f32) -> bool {
        self.ends().is_none_or(|[low, high]| (low..=high).contains(&value) || low.is_nan() && value.is_nan())
    }

    pub fn may_be_zero(self) -> bool {
        !matches!(self, Exactly(_)) && self.admit(0.0)
    }

    pub fn union(self, other: Bounds) -> Bounds {
        self.ends().zip(other.ends()).map_or(Unknown, |(own, other)| Bounds::around(&[own, other].concat()))
    }

    /// The result of a function whose extremes lie at the ends of its arguments. Rounding keeps it so.
    pub fn through<const N: usize>(arguments: [Bounds; N], function: impl Fn([f32; N]) -> f32) -> Bounds {
        let Some(ends) = arguments.iter().map(|bounds| bounds.ends()).collect::<Option<Vec<_>>>() else {
            return Unknown;
        };
        // Zero times an infinity is NaN, which no corner shows.
        let has_infinity = ends.iter().flatten().any(|end| end.is_infinite());
        if has_infinity && arguments.iter().any(|bounds| bounds.may_be_zero()) {
            return Unknown;
        }
        let corner = |bits: usize| function(std::array::from_fn(|at| ends[at][bits >> at & 1]));
        Bounds::around(&Vec::from_iter((0..1 << N).map(corner)))
    }

    /// The same with room for an approximation.
    pub fn approximately(self) -> Bounds {
        let step = |value, next: fn(f32) -> f32| (0..APPROXIMATION_STEPS).fold(value, |value, _| next(value));
        match self.ends() {
            Some([low, high]) if low.is_finite() => {
                Bounds::around(&[step(low, f32::next_down), step(high, f32::next_up)])
            }
            _ => self,
        }
    }

    /// The sum of `terms` in any order, each of which may be an unrounded product.
    pub fn sum(terms: &[Bounds]) -> Bounds {
        let Some(ends) = terms.iter().map(|term| term.ends()).collect::<Option<Vec<_>>>() else { return Unknown };
        let total = |side: usize| ends.iter().map(|ends| f64::from(ends[side])).sum::<f64>();
        let size: f64 = ends.iter().map(|[low, high]| f64::from(low.abs().max(high.abs()))).sum();
        if size.is_nan() || size > f64::from(f32::MAX) / 2.0 {
            return Unknown;
        }
        let is_exact = size < 1e6 && ends.iter().all(|[low, high]| low == high && low.fract() == 0.0 && *low != 0.0);
        let roundings = if is_exact { 0.0 } else { terms.len() as f64 + 1.0 };
        let error = roundings * (size * f64::from(f32::EPSILON) + f64::from(f32::from_bits(1)));
        // Even an exact zero may have either sign.
        Between((total(0) - error) as f32, (total(1) + error) as f32)
    }
}
