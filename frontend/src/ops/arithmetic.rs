//! Arithmetic, logic and casts, element by element.

use super::node::{Node, without};
use crate::Outcome;
use crate::onnx::element_of;
use crate::onnx::proto::AttributeType;
use crate::scalar::{Binary, Comparison, Element, F64, Formula, I64, Number};
use crate::tensor::{Builder, Tensor, shape};

pub fn combine(builder: &mut Builder, node: &Node, op: Binary) -> Outcome<Tensor> {
    let inputs = node.all_inputs()?;
    inputs[1..].iter().try_fold(inputs[0].clone(), |total, next| builder.binary(op, &total, next))
}

pub fn mean(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let sum = combine(builder, node, Binary::Add)?;
    builder.apply([&sum], |[sum]| sum / node.inputs.len() as i64)
}

/// A product with one costs nothing.
pub fn multiply(builder: &mut Builder, left: &Tensor, right: &Tensor) -> Outcome<Tensor> {
    for (kept, factor) in [(left, right), (right, left)] {
        if kept.element() == factor.element() && factor.uniform().map(Number::float) == Some(1.0) {
            return kept.broadcast(&shape::common(left.shape(), right.shape())?);
        }
    }
    builder.binary(Binary::Mul, left, right)
}

pub fn reciprocal(_: &Node, x: Formula) -> Outcome<Formula> {
    if !x.element.is_float() {
        return Err(format!("on {}", x.element.name()));
    }
    Ok(x.number(1) / x)
}

pub fn divide(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let is_guarded = check_divisor(builder, node.input(1)?)?;
    builder.apply([node.input(0)?, node.input(1)?], |[a, b]| {
        let quotient = &a / if is_guarded { guarded(&b) } else { b.clone() };
        if is_guarded && !b.element.is_unsigned() { b.equals(-1).select(&a.negated(), quotient) } else { quotient }
    })
}

/// With `fmod` the remainder has the sign of the dividend, and else that of the divisor.
pub fn modulo(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let (is_guarded, truncates) = (check_divisor(builder, node.input(1)?)?, node.flag("fmod", false)?);
    builder.apply([node.input(0)?, node.input(1)?], |[a, b]| {
        let rest = a % if is_guarded { guarded(&b) } else { b.clone() };
        if truncates || b.element.is_unsigned() {
            return rest;
        }
        let has_other_sign = b.is_below(0).select(&rest.is_above(0), rest.is_below(0));
        let floored = has_other_sign.select(&(&rest + &b), &rest);
        // Even a zero has the divisor's sign.
        if b.element.is_float() { floored.binary(Binary::CopySign, b) } else { floored }
    })
}

/// Makes an integer divisor of zero an error. Returns whether the divisor must be [`guarded`].
fn check_divisor(builder: &mut Builder, divisor: &Tensor) -> Outcome<bool> {
    let element = divisor.element();
    if element.is_float() {
        return Ok(false);
    }
    let Some(constant) = divisor.constant() else {
        // Less one, only a zero gives the greatest unsigned number.
        let unsigned = Element::Unsigned(element.bits());
        let before = builder.apply([divisor], |[divisor]| divisor.cast(unsigned) - 1)?;
        builder.assert_below(&before, unsigned.limits()[1], "an integer is divided by zero")?;
        return Ok(true);
    };
    let numbers = constant.numbers();
    if numbers.contains(&0.into()) {
        return Err("that divides an integer by zero".to_owned());
    }
    Ok(numbers.contains(&(-1).into()))
}

/// Puts one in place of what may trap: zero, and the -1 by which the least integer cannot be divided.
fn guarded(divisor: &Formula) -> Formula {
    if divisor.element.is_unsigned() {
        return divisor.max(1);
    }
    (divisor.equals(0) | divisor.equals(-1)).select(&divisor.number(1), divisor)
}

/// The result has the type of the base, and the exponent may have any.
pub fn power(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let (base, exponent) = (node.input(0)?, node.input(1)?);
    if let Some(small @ (2.0 | 3.0)) = exponent.uniform().map(Number::float) {
        let power = builder.apply([base], |[x]| if small == 2.0 { &x * &x } else { &x * &x * &x })?;
        return power.broadcast(&shape::common(base.shape(), exponent.shape())?);
    }
    builder.apply([base, exponent], |[x, n]| {
        let raise = |wide: Element| x.cast(wide).binary(Binary::Pow, n.cast(wide)).cast(x.element);
        match (x.element.is_float(), n.element.is_float()) {
            (true, true) if n.element.bits() <= x.element.bits() => raise(x.element),
            (false, false) => integer_power(&x, &n),
            _ => raise(F64),
        }
    })
}

/// By repeated squaring. A negative power is rounded towards zero.
fn integer_power(base: &Formula, exponent: &Formula) -> Formula {
    // Past these bits of the exponent, all but the powers of 0, 1 and -1 overflow. Those depend only on its parity.
    const BITS: u32 = 6;
    let (n, largest) = (exponent.cast(I64), (1 << BITS) - 1);
    let bits = (n.is_below(0) | n.is_above(largest)).select(&((&n & 1) + 2), &n);
    let (mut power, mut square) = (base.number(1), base.clone());
    for bit in 0..BITS {
        power = power * (&bits & (1 << bit)).equals(0).select(&base.number(1), &square);
        square = &square * &square;
    }
    (exponent.is_below(0) & base.abs().compare(Comparison::Unequal, 1)).select(&base.number(0), power)
}

/// A shift by a negative amount, or by the width or more, leaves only copies of the sign.
pub fn shift(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let op = match node.choice("direction", &["", "LEFT", "RIGHT"])? {
        "LEFT" => Binary::ShiftLeft,
        "RIGHT" => Binary::ShiftRight,
        _ => return Err(without("direction")),
    };
    builder.apply([node.input(0)?, node.input(1)?], |[x, amount]| {
        let (width, unsigned) = (i64::from(x.element.bits()), amount.cast(Element::Unsigned(amount.element.bits())));
        let shifted = x.binary(op, unsigned.min(width - 1).cast(amount.element));
        if op == Binary::ShiftRight && !x.element.is_unsigned() {
            return shifted;
        }
        unsigned.is_below(width).select(&shifted, 0)
    })
}

/// A zero or a NaN stays.
pub fn sign(_: &Node, x: Formula) -> Outcome<Formula> {
    Ok(x.is_above(0).select(&x.number(1), x.is_below(0).select(&x.number(-1), &x)))
}

pub fn is_infinite(node: &Node, x: Formula) -> Outcome<Formula> {
    // Nothing equals a NaN.
    let end = |name: &str, end: f64| node.flag(name, true).map(|counts| if counts { end } else { f64::NAN });
    Ok(x.equals(end("detect_positive", f64::INFINITY)?) | x.equals(end("detect_negative", f64::NEG_INFINITY)?))
}

/// The upper bound comes last, and so wins if the two cross.
pub fn clip(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let mut clipped = node.input(0)?.clone();
    for (op, name, position) in [(Binary::Max, "min", 1), (Binary::Min, "max", 2)] {
        let attribute = node.attribute(name, AttributeType::Float)?;
        let old_style = attribute.map(|bound| Tensor::filled(clipped.element(), &[], f64::from(bound.f)));
        if let Some(bound) = node.optional(position).or(old_style.as_ref()) {
            let scalar = builder.reshape(bound, &[])?;
            clipped = builder.binary(op, &clipped, &scalar)?;
        }
    }
    Ok(clipped)
}

pub fn select(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let operands = [node.input(0)?, node.input(1)?, node.input(2)?];
    builder.apply(operands, |[condition, then, otherwise]| condition.select(&then, otherwise))
}

/// A cast to `float16` is the one place inside a model that rounds to 16 bits.
pub fn cast(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let to = if node.op() == "CastLike" { node.input(1)?.element() } else { element_of(node.required_int("to")?)? };
    let rounded = builder.cast(node.input(0)?, to.stored())?;
    builder.cast(&rounded, to)
}
