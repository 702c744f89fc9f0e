//! Activations, as formulas that keep their precision near zero and do not overflow far from it.

use super::node::Node;
use crate::Outcome;
use crate::scalar::{F64, Formula, Unary};
use crate::tensor::{Builder, Tensor};
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

/// The defaults of Selu.
const SELU_ALPHA: f32 = 1.673_263_2;
const SELU_GAMMA: f32 = 1.050_701;

pub fn sigmoid(x: &Formula) -> Formula {
    x.number(1) / (x.negated().exp() + 1.0)
}

pub fn softplus(x: &Formula) -> Formula {
    x.max(0) + x.abs().negated().exp().log_of_one_plus()
}

pub fn swish(node: &Node, x: Formula) -> Outcome<Formula> {
    let alpha = node.float("alpha", 1.0)?;
    let scaled = if alpha == 1.0 { x.clone() } else { &x * alpha };
    Ok(x * sigmoid(&scaled))
}

pub fn gelu(node: &Node, x: Formula) -> Outcome<Formula> {
    let odd = match node.choice("approximate", &["none", "tanh"])? {
        "none" => (&x * FRAC_1_SQRT_2).unary(Unary::Erf),
        _ => (&x * ((&x * &x * 0.044_715 + 1.0) * FRAC_2_PI.sqrt())).unary(Unary::Tanh),
    };
    Ok(x * 0.5 * (odd + 1.0))
}

pub fn elu(node: &Node, x: Formula) -> Outcome<Formula> {
    Ok(x.is_below(0).select(&(x.exp_minus_one() * node.float("alpha", 1.0)?), &x))
}

pub fn celu(node: &Node, x: Formula) -> Outcome<Formula> {
    let alpha = node.float("alpha", 1.0)?;
    Ok(x.is_below(0).select(&((&x / alpha).exp_minus_one() * alpha), &x))
}

pub fn selu(node: &Node, x: Formula) -> Outcome<Formula> {
    let (alpha, gamma) = (node.float("alpha", SELU_ALPHA)?, node.float("gamma", SELU_GAMMA)?);
    Ok(x.is_below(0).select(&(x.exp_minus_one() * alpha), &x) * gamma)
}

pub fn hard_sigmoid(node: &Node, x: Formula) -> Outcome<Formula> {
    Ok((x * node.float("alpha", 0.2)? + node.float("beta", 0.5)?).min(1).max(0))
}

/// The sum comes before the product, so that the gate is exactly zero at -3.
pub fn hard_swish(_: &Node, x: Formula) -> Outcome<Formula> {
    Ok(&x * ((&x + 3.0) * (1.0 / 6.0)).min(1).max(0))
}

pub fn leaky_relu(node: &Node, x: Formula) -> Outcome<Formula> {
    Ok(x.is_below(0).select(&(&x * node.float("alpha", 0.01)?), &x))
}

pub fn parametric_relu(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    builder.apply([node.input(0)?, node.input(1)?], |[x, slope]| x.is_below(0).select(&(&x * slope), &x))
}

pub fn thresholded_relu(node: &Node, x: Formula) -> Outcome<Formula> {
    Ok(x.is_above(node.float("alpha", 1.0)?).select(&x, 0))
}

/// The attributes are floats, even on integers.
pub fn shrink(node: &Node, input: Formula) -> Outcome<Formula> {
    let (bias, threshold) = (node.float("bias", 0.0)?, node.float("lambd", 0.5)?);
    let x = if input.element.is_float() { input.clone() } else { input.cast(F64) };
    let shrunk = x.is_below(-threshold).select(&(&x + bias), x.is_above(threshold).select(&(&x - bias), 0));
    Ok(shrunk.cast(input.element))
}
