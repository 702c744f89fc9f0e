//! Sets of numbers. The bits of an integer are read as signed, unless a method says otherwise.

use sched_ir::Type;

/// The type of a number.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum NumberType {
    /// An integer with this many bits.
    Integer(u32),
    /// A float, with the most by which it rounds, relative to the value.
    Float(f64),
}

impl NumberType {
    pub fn of(ty: Type) -> NumberType {
        match ty.element().bits() {
            Some(bits) if !ty.element().is_float() => NumberType::Integer(bits),
            Some(32..) => NumberType::Float(f32::EPSILON.into()),
            _ => NumberType::Float(half::bf16::EPSILON.into()),
        }
    }

    /// The width of an integer, and 0 for a float.
    pub fn bits(self) -> u32 {
        if let NumberType::Integer(bits) = self { bits } else { 0 }
    }

    /// All values of the type.
    pub fn whole(self) -> Range {
        match self {
            NumberType::Integer(bits) => Range::signed(bits),
            NumberType::Float(_) => Range::floats(f64::NEG_INFINITY, f64::INFINITY),
        }
    }
}

/// The numbers from `low` to `high`, both included.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Range {
    pub low: f64,
    pub high: f64,
    /// All the numbers are multiples of this. It is 0 for floats.
    pub step: f64,
    /// Whether zero is left out, though it may lie between the ends.
    pub skips_zero: bool,
}

/// Two to the power of `exponent`.
pub(super) fn power(exponent: u32) -> f64 {
    2_f64.powi(exponent as i32)
}

/// The greatest integer below 2^`exponent` that an `f64` holds.
pub(super) fn below_power(exponent: u32) -> f64 {
    (power(exponent) - 1.0).min(power(exponent).next_down())
}

pub(super) fn gcd(a: f64, b: f64) -> f64 {
    if b >= 1.0 && a.is_finite() { gcd(b, a % b) } else { a }
}

pub(super) fn lcm(a: f64, b: f64) -> f64 {
    a / gcd(a, b) * b
}

impl Range {
    pub const fn integers(low: f64, high: f64) -> Range {
        Range { low, high, step: 1.0, skips_zero: false }
    }

    pub const fn floats(low: f64, high: f64) -> Range {
        Range { low, high, step: 0.0, skips_zero: false }
    }

    /// The range that holds only `value`.
    pub fn integer(value: f64) -> Range {
        let step = if value == 0.0 {
            // Zero is a multiple of any power of two.
            power(64)
        } else if value.abs() < power(f64::MANTISSA_DIGITS) {
            value.abs()
        } else {
            // A longer number may have been rounded.
            1.0
        };
        Range { step, ..Range::integers(value, value) }
    }

    pub fn signed(bits: u32) -> Range {
        Range::integers(-power(bits.max(1) - 1), below_power(bits.max(1) - 1))
    }

    pub fn unsigned(bits: u32) -> Range {
        Range::integers(0.0, below_power(bits))
    }

    pub fn has(self, value: f64) -> bool {
        self.low <= value && value <= self.high
    }

    pub fn has_zero(self) -> bool {
        self.has(0.0) && !self.skips_zero
    }

    pub fn is_within(self, other: Range) -> bool {
        other.low <= self.low && self.high <= other.high
    }

    /// The greatest magnitude.
    pub fn size(self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    pub fn union(self, other: Range) -> Range {
        let (low, high) = (self.low.min(other.low), self.high.max(other.high));
        Range { low, high, step: gcd(self.step, other.step), skips_zero: !self.has_zero() && !other.has_zero() }
    }

    /// The results of a function that only rises or only falls in each operand.
    pub fn combine(self, other: Range, step: f64, function: impl Fn(f64, f64) -> f64) -> Range {
        let ends = [self.low, self.high].map(|a| [other.low, other.high].map(|b| function(a, b)));
        let ends = ends.as_flattened().iter().copied();
        if ends.clone().any(f64::is_nan) {
            return Range { low: f64::NEG_INFINITY, high: f64::INFINITY, step, skips_zero: false };
        }
        let low = ends.clone().fold(f64::INFINITY, f64::min);
        let high = ends.fold(f64::NEG_INFINITY, f64::max);
        Range { low, high, step, skips_zero: false }
    }

    /// The results of a function of one operand that only rises or only falls.
    pub fn map(self, step: f64, function: impl Fn(f64) -> f64) -> Range {
        self.combine(self, step, |x, _| function(x))
    }

    /// The values that the low `bits` of these integers have in `window`, which spans all such patterns.
    pub fn wrapped(self, bits: u32, window: Range) -> Range {
        if self.is_within(window) {
            return self;
        }
        let step = gcd(power(bits), self.step);
        // If all values wrap around once, in the same direction, they still form a range.
        if self.size() <= power(bits) {
            for offset in [power(bits), -power(bits)] {
                let moved = self.map(step, |x| (x + offset).min(below_power(64)));
                if moved.is_within(window) {
                    return moved;
                }
            }
        }
        let skips_zero = !self.has_zero() && self.size() < power(bits);
        Range { step, skips_zero, ..window }
    }

    pub fn as_unsigned(self, bits: u32) -> Range {
        self.wrapped(bits, Range::unsigned(bits))
    }
}
