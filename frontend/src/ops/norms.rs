//! Normalizations and softmax.
//!
//! Statistics have the precision of the input, and at least 32 bits, whatever `stash_type` allows.

use super::arithmetic::multiply;
use super::node::Node;
use super::reductions::{lp_norm, mean, squares};
use crate::Outcome;
use crate::scalar::{Binary, Element, F32, Unary};
use crate::tensor::{Builder, Tensor, shape};

const EPSILON: f32 = 1e-5;

/// What a batch norm does: `(x - mean) * scale + shift`. Each is a vector along the channels.
pub struct Channels {
    pub mean: Tensor,
    pub scale: Tensor,
    pub shift: Tensor,
}

impl Channels {
    pub fn of(builder: &mut Builder, node: &Node, count: i64, element: Element) -> Outcome<Channels> {
        if node.flag("training_mode", false)? {
            return Err("in training mode".to_owned());
        }
        let mut vector = |position: usize| builder.cast(vector(node, position, count)?, element);
        let [gain, shift, mean, variance] = [vector(1)?, vector(2)?, vector(3)?, vector(4)?];
        let epsilon = node.float("epsilon", EPSILON)?;
        let scale =
            builder.apply([&gain, &variance], |[gain, variance]| gain / (variance + epsilon).unary(Unary::Sqrt))?;
        Ok(Channels { mean, scale, shift })
    }
}

/// An input that is a vector of this length.
fn vector<'a>(node: &'a Node, position: usize, length: i64) -> Outcome<&'a Tensor> {
    let input = node.input(position)?;
    if input.shape() != [length] {
        return Err(format!("whose input {position} has the shape {:?}, not [{length}]", input.shape()));
    }
    Ok(input)
}

/// The mean is subtracted first. Folded into the shift, a large one would cancel the result's digits.
pub fn batch(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let input = node.ranked(0, 1)?;
    let count = input.shape().get(1).copied().unwrap_or(1);
    let Channels { mean, scale, shift } = Channels::of(builder, node, count, input.element())?;
    let [mean, scale, shift] = [mean, scale, shift].map(|vector| vector.placed(1, input.rank()));
    builder.apply([input, &mean, &scale, &shift], |[x, mean, scale, shift]| (x - mean) * scale + shift)
}

/// The statistics of a tensor along some axes.
struct Moments {
    mean: Tensor,
    /// The tensor less its mean.
    centered: Tensor,
    variance: Tensor,
}

impl Moments {
    fn of(builder: &mut Builder, input: &Tensor, axes: &[usize]) -> Outcome<Moments> {
        let center = mean(builder, input, axes)?;
        let centered = builder.binary(Binary::Sub, input, &center)?;
        let squares = squares(builder, &centered)?;
        Ok(Moments { mean: center, centered, variance: mean(builder, &squares, axes)? })
    }
}

/// `1 / sqrt(variance + epsilon)`
fn inverse_deviation(builder: &mut Builder, node: &Node, variance: &Tensor) -> Outcome<Tensor> {
    let epsilon = node.float("epsilon", EPSILON)?;
    builder.apply([variance], |[variance]| (variance + epsilon).unary(Unary::Rsqrt))
}

/// Gives each image, which has the axes from the third on, a mean of zero and a variance of one.
fn standardize_images(builder: &mut Builder, node: &Node, input: &Tensor) -> Outcome<Tensor> {
    let Moments { centered, variance, .. } = Moments::of(builder, input, &Vec::from_iter(2..input.rank()))?;
    let inverse = inverse_deviation(builder, node, &variance)?;
    builder.binary(Binary::Mul, &centered, &inverse)
}

/// Applies the inputs 1 and 2 as a scale and a shift along the second axis.
fn scale_channels(builder: &mut Builder, node: &Node, input: &Tensor) -> Outcome<Tensor> {
    let along_channels = |position| vector(node, position, input.shape()[1]).map(|own| own.placed(1, input.rank()));
    let scaled = multiply(builder, input, &along_channels(1)?)?;
    builder.binary(Binary::Add, &scaled, &along_channels(2)?)
}

pub fn instance(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let standard = standardize_images(builder, node, node.ranked(0, 2)?)?;
    scale_channels(builder, node, &standard)
}

pub fn group(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let (input, groups) = (node.ranked(0, 2)?, node.required_int("num_groups")?);
    let (sizes, channels) = (input.shape(), input.shape()[1]);
    if groups < 1 || channels % groups != 0 {
        return Err(format!("that divides {channels} channels into {groups} groups"));
    }
    let grouped = builder.reshape(input, &[&[sizes[0], groups, channels / groups], &sizes[2..]].concat())?;
    let standard = standardize_images(builder, node, &grouped)?;
    // Before opset 21, there is a scale for each group, not for each channel.
    if node.input(1)?.count() == groups {
        let scaled = scale_channels(builder, node, &standard)?;
        return builder.reshape(&scaled, sizes);
    }
    let standard = builder.reshape(&standard, sizes)?;
    scale_channels(builder, node, &standard)
}

pub fn layer(builder: &mut Builder, node: &Node) -> Outcome<Vec<Tensor>> {
    let input = node.input(0)?;
    let Moments { mean, centered, variance } =
        Moments::of(builder, input, &Vec::from_iter(node.axis(-1)?..input.rank()))?;
    let inverse = inverse_deviation(builder, node, &variance)?;
    let standard = builder.binary(Binary::Mul, &centered, &inverse)?;
    let mut result = multiply(builder, &standard, node.input(1)?)?;
    if let Some(shift) = node.optional(2) {
        result = builder.binary(Binary::Add, &result, shift)?;
    }
    if !node.wants_output(1) && !node.wants_output(2) {
        return Ok(vec![result]);
    }
    let stash = node.int("stash_type")?.map_or(Ok(F32), crate::onnx::element_of)?;
    Ok(vec![result, builder.cast(&mean, stash)?, builder.cast(&inverse, stash)?])
}

/// The result has the type of the scale.
pub fn root_mean_square(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let (input, scale) = (node.input(0)?, node.input(1)?);
    let squares = squares(builder, input)?;
    let power = mean(builder, &squares, &Vec::from_iter(node.axis(-1)?..input.rank()))?;
    let inverse = inverse_deviation(builder, node, &power)?;
    let standard = builder.apply([input, &inverse], |[x, inverse]| (x * inverse).cast(scale.element()))?;
    multiply(builder, &standard, scale)
}

pub fn mean_variance(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let (input, epsilon) = (node.input(0)?, node.float("epsilon", 1e-9)?);
    let mut axes = shape::axes(&node.ints("axes")?.unwrap_or(vec![0, 2, 3]), input.rank())?;
    if axes.is_empty() {
        axes.extend(0..input.rank());
    }
    let Moments { centered, variance, .. } = Moments::of(builder, input, &axes)?;
    let deviation = builder.apply([&variance], |[variance]| variance.unary(Unary::Sqrt) + epsilon)?;
    builder.binary(Binary::Div, &centered, &deviation)
}

/// Where the norm is zero, so is the result.
pub fn lp(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let input = node.input(0)?;
    let norm = lp_norm(builder, input, &[node.axis(-1)?], node.int("p")?.unwrap_or(2))?;
    let divisor = builder.apply([&norm], |[norm]| norm.equals(0).select(&norm.number(f64::INFINITY), &norm))?;
    builder.binary(Binary::Div, input, &divisor)
}

/// Before opset 13, a softmax runs over all axes from the given one on.
fn softmax_axes(node: &Node) -> Outcome<Vec<usize>> {
    if node.model.opset >= 13 { Ok(vec![node.axis(-1)?]) } else { Ok((node.axis(1)?..node.input(0)?.rank()).collect()) }
}

pub fn softmax(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    softmax_along(builder, node.input(0)?, &softmax_axes(node)?)
}

pub fn softmax_along(builder: &mut Builder, input: &Tensor, axes: &[usize]) -> Outcome<Tensor> {
    let long: Vec<_> = axes.iter().filter(|axis| input.shape()[**axis] > 1).collect();
    if let (Tensor::Computed(view), [axis]) = (input, &long[..])
        && view.element.is_float()
    {
        return Ok(Tensor::Computed(builder.writer.softmax(view, **axis)));
    }
    let largest = builder.reduce(Binary::Max, input, axes)?;
    let powers = builder.apply([input, &largest], |[x, largest]| (x - largest).exp())?;
    let sum = builder.reduce(Binary::Add, &powers, axes)?;
    builder.binary(Binary::Div, &powers, &sum)
}

pub fn log_softmax(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let (input, axes) = (node.input(0)?, softmax_axes(node)?);
    let largest = builder.reduce(Binary::Max, input, &axes)?;
    let shifted = builder.binary(Binary::Sub, input, &largest)?;
    let logarithm = super::reductions::log_sum_exp_below_zero(builder, &shifted, &axes)?;
    builder.binary(Binary::Sub, &shifted, &logarithm)
}
