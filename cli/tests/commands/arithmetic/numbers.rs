//! Numbers of each element type, in plain Rust.

use std::cmp::Ordering;

/// An element type, as MLIR spells it.
pub type Type = &'static str;

pub const INTEGERS: [Type; 6] = ["i1", "i8", "i16", "i32", "i64", "index"];
pub const FLOATS: [Type; 4] = ["f16", "bf16", "f32", "f64"];
pub const ROUNDINGS: [&str; 5] = ["to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away"];

pub fn width(ty: Type) -> u32 {
    ty.trim_start_matches(char::is_alphabetic).parse().unwrap_or(64)
}

pub fn bytes(ty: Type) -> usize {
    width(ty).div_ceil(8) as usize
}

/// The stored bits of a float's significand.
fn precision(ty: Type) -> u32 {
    [10, 7, 23, 52][FLOATS.iter().position(|float| *float == ty).unwrap()]
}

fn infinity(ty: Type) -> u64 {
    ((1 << (width(ty) - 1)) - 1) >> precision(ty) << precision(ty)
}

/// The value of a float's bits without the sign. Infinity counts as the next power of two.
fn magnitude(ty: Type, bits: u64) -> f64 {
    let (one, bias) = (1 << precision(ty), (infinity(ty) >> precision(ty)) as i32 / 2);
    let (exponent, fraction) = ((bits / one) as i32, bits % one);
    let significand = if exponent == 0 { fraction } else { one + fraction };
    libm::ldexp(significand as f64, exponent.max(1) - bias - precision(ty) as i32)
}

#[derive(Clone, Copy, PartialEq)]
pub struct Number {
    pub ty: Type,
    pub bits: u64,
}

impl Number {
    /// The low bits of `value`.
    pub fn wrapped(ty: Type, value: i128) -> Number {
        Number { ty, bits: value as u64 & (u64::MAX >> (64 - width(ty))) }
    }

    pub fn nearest(ty: Type, value: f64) -> Number {
        Number::rounded(ty, value, ROUNDINGS[0])
    }

    pub fn rounded(ty: Type, value: f64, mode: &str) -> Number {
        let sign = u64::from(value.is_sign_negative()) << (width(ty) - 1);
        match () {
            () if ty == "f64" => Number { ty, bits: value.to_bits() },
            () if value.is_nan() => Number { ty, bits: infinity(ty) | 1 << (precision(ty) - 1) },
            () if value.is_infinite() => Number { ty, bits: sign | infinity(ty) },
            () => Number::search(ty, sign != 0, mode, |other| value.abs().total_cmp(&other)),
        }
    }

    /// The float that is nearest to an integer.
    pub fn converted(ty: Type, value: i128) -> Number {
        let compare = |other: f64| (value.abs() as f64).total_cmp(&other).then(value.abs().cmp(&(other as i128)));
        if ty == "f64" {
            Number::nearest(ty, value as f64)
        } else {
            Number::search(ty, value < 0, ROUNDINGS[0], compare)
        }
    }

    /// Rounds a number of which `compare` tells how its magnitude compares with any other.
    fn search(ty: Type, negative: bool, mode: &str, compare: impl Fn(f64) -> Ordering) -> Number {
        let fits = |bits: u64| bits < infinity(ty) && compare(magnitude(ty, bits)).is_ge();
        let below =
            (0..width(ty) - 1).rev().fold(0, |bits, at| if fits(bits | 1 << at) { bits | 1 << at } else { bits });
        let inexact = compare(magnitude(ty, below)).is_gt();
        let to_middle = compare((magnitude(ty, below) + magnitude(ty, below + 1)) / 2.0);
        let grows = match mode {
            "to_nearest_even" => to_middle.is_gt() || to_middle.is_eq() && below % 2 == 1,
            "to_nearest_away" => to_middle.is_ge(),
            "downward" => inexact && negative,
            "upward" => inexact && !negative,
            _ => false,
        };
        Number { ty, bits: u64::from(negative) << (width(ty) - 1) | (below + u64::from(grows)) }
    }

    pub fn unsigned(self) -> i128 {
        self.bits.into()
    }

    pub fn signed(self) -> i128 {
        let unused = 128 - width(self.ty);
        self.unsigned() << unused >> unused
    }

    pub fn float(self) -> f64 {
        let bits = self.bits & !(1 << (width(self.ty) - 1));
        let size = match bits.cmp(&infinity(self.ty)) {
            Ordering::Less => magnitude(self.ty, bits),
            Ordering::Equal => f64::INFINITY,
            Ordering::Greater => f64::NAN,
        };
        if bits == self.bits { size } else { -size }
    }

    pub fn is_nan(self) -> bool {
        FLOATS.contains(&self.ty) && self.float().is_nan()
    }
}

impl std::fmt::Debug for Number {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match FLOATS.contains(&self.ty) {
            true => write!(formatter, "{:e} ({:#x})", self.float(), self.bits),
            false => write!(formatter, "{}", self.signed()),
        }
    }
}

/// The limits of a type, and values around them and around zero.
pub fn edges(ty: Type) -> Vec<Number> {
    let (top, mut numbers) = (1_i128 << (width(ty) - 1), Vec::new());
    let patterns = if FLOATS.contains(&ty) {
        let (normal, end, one) = (1 << precision(ty), infinity(ty), Number::nearest(ty, 1.0).bits);
        let [tie, three, nan] =
            [0.5_f64.powi(precision(ty) as i32 + 1), 3.0, f64::NAN].map(|x| Number::nearest(ty, x).bits);
        let sizes = [0, 1, normal - 1, normal, tie, one, one + 1, three, end - 1, end, nan];
        sizes.into_iter().flat_map(|size| [size.into(), top | i128::from(size)]).collect()
    } else {
        let (bits, root) = (i128::from(width(ty)), 1 << (width(ty) / 2));
        vec![0, 1, -1, 2, -2, 3, -3, 6, -7, bits - 1, root, root - 1, -root, top / 3, top / 2, top - 1, top, top + 1]
    };
    for number in patterns.into_iter().map(|pattern| Number::wrapped(ty, pattern)) {
        if !numbers.contains(&number) {
            numbers.push(number);
        }
    }
    numbers
}

/// The edges of `from`, and its values at and beside those where a cast to `to` ties, overflows or underflows.
pub fn cast_edges(from: Type, to: Type) -> Vec<Number> {
    let points: Vec<f64> = if FLOATS.contains(&to) && to != "f64" {
        let large = [12, 25, 30, 40, 62, 63].map(|power| Number::nearest(to, 2_f64.powi(power)).bits);
        let starts = edges(to).into_iter().map(|edge| edge.bits).chain(large).chain(large.map(|bits| bits + 1));
        let between = |bits| [magnitude(to, bits), (magnitude(to, bits) + magnitude(to, bits + 1)) / 2.0];
        starts.filter(|bits| *bits < infinity(to)).flat_map(between).collect()
    } else {
        let top = 2_f64.powi(width(to) as i32 - 1);
        vec![0.5, 1.5, 2.5, 100.75, 2_f64.powi(53), top, 1.5 * top, 2.0 * top]
    };
    let near = |point: f64| {
        let at = if FLOATS.contains(&from) { Number::nearest(from, point).unsigned() } else { point as i128 };
        [-1, 0, 1].map(|step| Number::wrapped(from, at + step))
    };
    let around = points.into_iter().flat_map(|point| [point, -point]).flat_map(near);
    edges(from).into_iter().chain(around.filter(|number| !number.is_nan())).collect()
}
