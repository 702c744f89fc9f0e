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
                let (a, b, from) = (operand(0), operand(operands.len() - 1), self.nodes[operands[0]].kind.bits());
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

/// `bits` is the width of the operands.
fn integer_result(name: &str, a: Range, b: Range, bits: u32) -> Option<Range> {
    let is_unsigned = name.ends_with("ui") && name != "fptoui";
    let [a, b] = [a, b].map(|range| if is_unsigned { range.as_unsigned(bits) } else { range });
    let ones = |range: Range| (range.high + 1.0).log2().ceil().exp2() - 1.0;
    let quotient = |round: fn(f64) -> f64| match b.has(0.0) {
        true => Range::integers(if is_unsigned { 0.0 } else { -a.size() }, a.size()),
        false => a.combine(b, 1.0, |a, b| round(a / b)),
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
    let [a, b] = [a, b].map(|range| if predicate >= 6 { range.as_unsigned(bits) } else { range });
    let holds: fn(&f64, &f64) -> bool = *[f64::lt, f64::le, f64::gt, f64::ge].get(((predicate - 2) % 4) as usize)?;
    Some(a.combine(b, 1.0, |a, b| if holds(&a, &b) { -1.0 } else { 0.0 }))
}

fn float_result(name: &str, a: Range, b: Range, bits: u32, rounding: f64) -> Option<Range> {
    let (with, each) = (|function: fn(f64, f64) -> f64| a.combine(b, 0.0, function), |function| a.map(0.0, function));
    let exact: fn(f64) -> f64 = match name {
        "maximumf" | "maxnumf" => return Some(with(f64::max)),
        "minimumf" | "minnumf" => return Some(with(f64::min)),
        "absf" => return Some(magnitudes(a)),
        "sin" | "cos" | "tanh" | "erf" => return Some(Range::floats(-1.0, 1.0)),
        "extf" => |x| x,
        "negf" => |x| -x,
        "floor" => f64::floor,
        "ceil" => f64::ceil,
        "trunc" => f64::trunc,
        "round" => f64::round,
        "roundeven" => f64::round_ties_even,
        _ => {
            let Range { low, high, .. } = match name {
                "addf" => with(|a, b| a + b),
                "subf" => with(|a, b| a - b),
                "mulf" => with(|a, b| a * b),
                "divf" if !b.has(0.0) => with(|a, b| a / b),
                "exp" => a.map(0.0, f64::exp),
                "log" => a.map(0.0, f64::ln),
                "sqrt" => a.map(0.0, f64::sqrt),
                "truncf" | "sitofp" => a,
                "uitofp" => a.as_unsigned(bits),
                _ => return None,
            };
            return Some(Range::floats(low - low.abs() * rounding, high + high.abs() * rounding));
        }
    };
    Some(each(exact))
}
