//! Numbers with twice the digits of their type, for the steps whose rounding a later one would magnify.

use crate::math::arithmetic::Math;
use sched_ir::Value;

/// The sum of a rounded number and a far smaller correction. Products need a CPU with fused multiply-adds.
#[derive(Clone, Copy)]
pub(super) struct Pair {
    pub high: Value,
    pub low: Value,
}

impl Pair {
    /// The exact `a * b`.
    pub fn product(math: Math, a: Value, b: Value) -> Pair {
        let high = math.mul(a, b);
        Pair { high, low: math.fma(a, b, math.negate(high)) }
    }

    /// The exact `large + small`, where `large` is zero or has the greater or the same exponent.
    pub fn sum(math: Math, large: Value, small: Value) -> Pair {
        let high = math.sum(large, small);
        Pair { high, low: math.sum(math.sub(large, high), small) }
    }

    /// Adds a number that is as small as the correction.
    pub fn plus_small(self, math: Math, small: Value) -> Pair {
        Pair { high: self.high, low: math.sum(self.low, small) }
    }

    /// Adds this pair to a number that is `large` in the sense of [`Pair::sum`].
    pub fn added_to(self, math: Math, large: Value) -> Pair {
        Pair::sum(math, large, self.high).plus_small(math, self.low)
    }

    pub fn times(self, math: Math, factor: Value) -> Pair {
        let Pair { high, low } = Pair::product(math, self.high, factor);
        Pair { high, low: math.mul_add(self.low, factor, low) }
    }

    pub fn times_pair(self, math: Math, other: Pair) -> Pair {
        let Pair { high, low } = self.times(math, other.high);
        Pair { high, low: math.mul_add(self.high, other.low, low) }
    }
}
