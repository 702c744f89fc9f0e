//! The range of an op's result, from those of its operands.

use super::flow::{Flow, Node, Rule};
use super::range::{NumberType, Range, gcd, power};

impl Flow {
    /// The range of a node. `ranges` holds those of its operands and of the arguments.
    pub fn evaluate(&self, node: usize, ranges: &[Range]) -> Range {
        let Node { rule, kind, operands } = &self.nodes[node];
        let operand = |at: usize| ranges[operands[at]];
        let range = match *rule {
            Rule::Argument(position) => return ranges[position],
            Rule::Fixed(range) => return range,
            Rule::Unknown => None,
            Rule::Union => operands.iter().map(|operand| ranges[*operand]).reduce(Range::union),
            Rule::Sum(terms) => {
                let added = operand(1).map(operand(1).step, |term| term * terms).union(Range::integer(0.0));
                unwrapped("addi", operand(0), added)
            }
            Rule::Apply("select", _) if operand(0).low == 0.0 => Some(operand(2)),
            Rule::Apply("select", _) if !operand(0).has_zero() => Some(operand(1)),
            Rule::Apply("select", _) => Some(operand(1).union(operand(2))),
            Rule::Apply(name, predicate) => {
                // For an op with one operand, `b` is the same as `a`.
                let (a, b) = (operand(0), operand(operands.len() - 1));
                let from = self.nodes[operands[0]].kind.bits();
                match *kind {
                    NumberType::Integer(_) if name == "cmpi" => comparison(predicate, a, b, from),
                    NumberType::Integer(_) => integer_result(name, a, b, from),
                    NumberType::Float(rounding) => float_result(name, a, b, from, rounding),
                }
            }
        };
        match (range, *kind) {
            (Some(range), NumberType::Integer(bits)) => range.wrapped(bits, kind.whole()),
            _ => range.unwrap_or(kind.whole()),
        }
    }
}

/// What an op that may overflow would give if it had no limits.
pub(super) fn unwrapped(name: &str, a: Range, b: Range) -> Option<Range> {
    Some(match name {
        "addi" => a.combine(b, gcd(a.step, b.step), |a, b| a + b),
        "subi" => a.combine(b, gcd(a.step, b.step), |a, b| a - b),
        "muli" => {
            let step = if a.step * b.step < power(f64::MANTISSA_DIGITS) { a.step * b.step } else { a.step.min(b.step) };
            Range { skips_zero: !a.has_zero() && !b.has_zero(), ..a.combine(b, step, |a, b| a * b) }
        }
        "shli" if b.is_within(Range::unsigned(7)) => unwrapped("muli", a, b.map(b.low.exp2(), f64::exp2))?,
        "trunci" => a,
        _ => return None,
    })
}

/// The range of an op that gives an integer, before it wraps around. `bits` is the width of the operands.
fn integer_result(name: &str, a: Range, b: Range, bits: u32) -> Option<Range> {
    let is_unsigned = name.ends_with("ui") && name != "fptoui";
    let [a, b] = [a, b].map(|range| if is_unsigned { range.as_unsigned(bits) } else { range });
    // The least number of the form 2^n - 1 that covers a range.
    let ones = |range: Range| (range.high + 1.0).log2().ceil().exp2() - 1.0;
    let quotient = |round: fn(f64) -> f64| {
        if b.has(0.0) {
            let low = if is_unsigned { 0.0 } else { -a.size() };
            return Range::integers(low, a.size());
        }
        a.combine(b, 1.0, |a, b| round(a / b))
    };
    Some(match name {
        "extsi" | "extui" | "index_cast" | "index_castui" => a,
        "fptosi" | "fptoui" => a.map(1.0, f64::trunc),
        "maxsi" | "maxui" => a.combine(b, gcd(a.step, b.step), f64::max),
        "minsi" | "minui" => a.combine(b, gcd(a.step, b.step), f64::min),
        "divsi" | "divui" => quotient(f64::trunc),
        "floordivsi" => quotient(f64::floor),
        "ceildivsi" | "ceildivui" => quotient(f64::ceil),
        "remsi" | "remui" => Range::integers(a.low.min(0.0).max(1.0 - b.size()), a.high.max(0.0).min(b.size() - 1.0)),
        "shrsi" | "shrui" if b.low >= 0.0 => a.combine(b, 1.0, |a, b| (a / b.min(128.0).exp2()).floor()),
        "andi" => Range::integers(0.0, [a, b].iter().filter(|x| x.low >= 0.0).map(|x| x.high).reduce(f64::min)?),
        "ori" if a.low >= 0.0 && b.low >= 0.0 => Range::integers(a.low.max(b.low), ones(a.union(b))),
        "xori" if a.low >= 0.0 && b.low >= 0.0 => Range::integers(0.0, ones(a.union(b))),
        "absi" => magnitudes(a),
        _ => unwrapped(name, a, b)?,
    })
}

fn magnitudes(a: Range) -> Range {
    Range { low: if a.has(0.0) { 0.0 } else { a.low.abs().min(a.high.abs()) }, high: a.size(), ..a }
}

/// The result of an `arith.cmpi`, if the ranges decide it.
fn comparison(predicate: i64, a: Range, b: Range, bits: u32) -> Option<Range> {
    // After `eq` and `ne` come <, <=, > and >=, first with a sign and then without.
    let holds: fn(&f64, &f64) -> bool = match predicate {
        2 | 6 => f64::lt,
        3 | 7 => f64::le,
        4 | 8 => f64::gt,
        5 | 9 => f64::ge,
        _ => return None,
    };
    let is_unsigned = predicate >= 6;
    let [a, b] = [a, b].map(|range| if is_unsigned { range.as_unsigned(bits) } else { range });
    Some(a.combine(b, 1.0, |a, b| if holds(&a, &b) { -1.0 } else { 0.0 }))
}

/// The range of an op that gives a float, which it may round by a share of `rounding`.
fn float_result(name: &str, a: Range, b: Range, bits: u32, rounding: f64) -> Option<Range> {
    if let Some(range) = exact_float_result(name, a, b) {
        return Some(range);
    }
    let Range { low, high, .. } = match name {
        "addf" => a.combine(b, 0.0, |a, b| a + b),
        "subf" => a.combine(b, 0.0, |a, b| a - b),
        "mulf" => a.combine(b, 0.0, |a, b| a * b),
        "divf" if !b.has(0.0) => a.combine(b, 0.0, |a, b| a / b),
        "exp" => a.map(0.0, f64::exp),
        "log" => a.map(0.0, f64::ln),
        "sqrt" => a.map(0.0, f64::sqrt),
        "truncf" | "sitofp" => a,
        "uitofp" => a.as_unsigned(bits),
        _ => return None,
    };
    Some(Range::floats(low - low.abs() * rounding, high + high.abs() * rounding))
}

/// The range of a float op whose bounds no rounding can move.
fn exact_float_result(name: &str, a: Range, b: Range) -> Option<Range> {
    Some(match name {
        "maximumf" | "maxnumf" => a.combine(b, 0.0, f64::max),
        "minimumf" | "minnumf" => a.combine(b, 0.0, f64::min),
        "absf" => magnitudes(a),
        "sin" | "cos" | "tanh" | "erf" => Range::floats(-1.0, 1.0),
        "extf" => a.map(0.0, |x| x),
        "negf" => a.map(0.0, |x| -x),
        "floor" => a.map(0.0, f64::floor),
        "ceil" => a.map(0.0, f64::ceil),
        "trunc" => a.map(0.0, f64::trunc),
        "round" => a.map(0.0, f64::round),
        "roundeven" => a.map(0.0, f64::round_ties_even),
        _ => return None,
    })
}
