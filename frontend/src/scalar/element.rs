//! The types of elements, and their values.

use half::f16;
use std::fmt;

/// The type of an element. Unlike MLIR's, an integer has a sign or none. It displays as MLIR's type.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Element {
    Float(u32),
    /// A model's `float16`, held in 32 bits, since sums in 16 would stall. `Float(16)` is only ever cast.
    Half,
    Signed(u32),
    Unsigned(u32),
    /// A position on an axis.
    Index,
}

pub const FLAG: Element = Element::Unsigned(1);
pub const I64: Element = Element::Signed(64);
pub const F32: Element = Element::Float(32);
pub const F64: Element = Element::Float(64);

/// The value of an element of any type. A flag is 0 or 1.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Number {
    Float(f64),
    Integer(i128),
}

impl Number {
    pub fn float(self) -> f64 {
        match self {
            Number::Float(float) => float,
            Number::Integer(integer) => integer as f64,
        }
    }

    /// Rounds towards zero.
    pub fn integer(self) -> i128 {
        match self {
            Number::Float(float) => float as i128,
            Number::Integer(integer) => integer,
        }
    }
}

impl From<f64> for Number {
    fn from(float: f64) -> Number {
        Number::Float(float)
    }
}

impl From<i64> for Number {
    fn from(integer: i64) -> Number {
        Number::Integer(integer.into())
    }
}

impl Element {
    /// The type that this one has in an argument or a result.
    pub fn stored(self) -> Element {
        if self == Element::Half { Element::Float(16) } else { self }
    }

    /// The one of three that is for floats, for signed integers, or for unsigned ones.
    pub fn choose<T: Copy>(self, [float, signed, unsigned]: [T; 3]) -> T {
        match self {
            Element::Float(_) | Element::Half => float,
            Element::Signed(_) | Element::Index => signed,
            Element::Unsigned(_) => unsigned,
        }
    }

    pub fn is_float(self) -> bool {
        self.choose([true, false, false])
    }

    pub fn is_unsigned(self) -> bool {
        self.choose([false, false, true])
    }

    pub fn bits(self) -> u32 {
        match self {
            Element::Float(bits) | Element::Signed(bits) | Element::Unsigned(bits) => bits,
            Element::Half => 32,
            Element::Index => 64,
        }
    }

    pub fn bytes(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    /// What NumPy calls it.
    pub fn name(self) -> String {
        if self == FLAG {
            return "bool".to_owned();
        }
        format!("{}{}", self.choose(["float", "int", "uint"]), self.stored().bits())
    }

    /// The least and the greatest value.
    pub fn limits(self) -> [Number; 2] {
        let half = 1_i128 << (self.bits() - 1);
        self.choose([
            [f64::NEG_INFINITY, f64::INFINITY].map(Number::Float),
            [-half, half - 1].map(Number::Integer),
            [0, 2 * half - 1].map(Number::Integer),
        ])
    }

    /// Casts a number to this type: a float is rounded, and an integer wraps around.
    pub fn fit(self, number: Number) -> Number {
        if self == FLAG {
            return Number::Integer((number.float() != 0.0).into());
        }
        if !self.is_float() {
            let spare = 128 - self.bits();
            let top = number.integer() << spare;
            return Number::Integer(if self.is_unsigned() { (top as u128 >> spare) as i128 } else { top >> spare });
        }
        Number::Float(match (self.bits(), number) {
            (16, _) => round_to_half(number.float()),
            (32, Number::Integer(integer)) => (integer as f32).into(),
            (32, Number::Float(float)) => (float as f32).into(),
            _ => number.float(),
        })
    }

    /// The number in the little-endian bytes of one element.
    pub fn decode(self, bytes: &[u8]) -> Number {
        let word = bytes.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte));
        match (self.is_float(), self.bits()) {
            (true, 16) => Number::Float(f16::from_bits(word as u16).into()),
            (true, 32) => Number::Float(f32::from_bits(word as u32).into()),
            (true, _) => Number::Float(f64::from_bits(word)),
            (false, _) => self.fit(Number::Integer(word.into())),
        }
    }

    /// Appends a number, cast to this type, as little-endian bytes.
    pub fn encode(self, number: Number, bytes: &mut Vec<u8>) {
        let word = match (self.fit(number), self.bits()) {
            (Number::Float(float), 16) => f16::from_f64(float).to_bits().into(),
            (Number::Float(float), 32) => (float as f32).to_bits().into(),
            (Number::Float(float), _) => float.to_bits(),
            (Number::Integer(integer), _) => integer as u64,
        };
        bytes.extend_from_slice(&word.to_le_bytes()[..self.bytes()]);
    }
}

/// Rounds once. The conversion of `half` goes through `f32`, and so rounds twice.
fn round_to_half(number: f64) -> f64 {
    if !number.is_finite() {
        return number;
    }
    let exponent = libm::frexp(number).1.max(f16::MIN_EXP);
    let spacing = libm::ldexp(1.0, exponent - f16::MANTISSA_DIGITS as i32);
    f16::from_f64((number / spacing).round_ties_even() * spacing).into()
}

impl fmt::Display for Element {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if *self == Element::Index {
            return formatter.write_str("index");
        }
        write!(formatter, "{}{}", self.choose(["f", "i", "i"]), self.bits())
    }
}
