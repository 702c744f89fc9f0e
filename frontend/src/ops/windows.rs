//! Convolutions and pools.

use super::node::{Node, without};
use crate::Outcome;
use crate::linalg::{Slide, channels_last};
use crate::scalar::{Binary, Number};
use crate::tensor::{Builder, Constant, Tensor, shape};

/// No window, stride, dilation or border is larger, so that arithmetic on them cannot overflow.
const LARGEST: i64 = 1 << 30;

/// How a window of these sizes slides along each axis after the batch and the channels.
fn slides(node: &Node, window: &[i64]) -> Outcome<Vec<Slide>> {
    let image = &node.ranked(0, 3)?.shape()[2..];
    let rank = image.len();
    let checked = |name: &str, list: Option<Vec<i64>>, count: usize, least: i64| {
        let list = list.filter(|list| !list.is_empty()).unwrap_or_else(|| vec![least; count]);
        if list.len() != count || list.iter().any(|number| !(least..=LARGEST).contains(number)) {
            return Err(format!("with the {name} {list:?} on an image of {image:?}"));
        }
        Ok(list)
    };
    let window = checked("window", Some(window.to_vec()), rank, 1)?;
    let strides = checked("strides", node.ints("strides")?, rank, 1)?;
    let dilations = checked("dilations", node.ints("dilations")?, rank, 1)?;
    let pads = checked("pads", node.ints("pads")?, 2 * rank, 0)?;
    let padding = node.choice("auto_pad", &["NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"])?;
    let rounds_up = node.flag("ceil_mode", false)?;

    let slide = |axis: usize| {
        let (length, stride, reach) = (image[axis], strides[axis], (window[axis] - 1) * dilations[axis] + 1);
        // With this much padding, there is a position for every `stride` elements.
        let same = ((length - 1) / stride * stride + reach - length).max(0);
        let [before, after] = match padding {
            "VALID" => [0, 0],
            "SAME_UPPER" => [same / 2, same - same / 2],
            "SAME_LOWER" => [same - same / 2, same / 2],
            _ => [pads[axis], pads[rank + axis]],
        };
        let room = before + length + after - reach;
        let mut positions = (room + if rounds_up { stride - 1 } else { 0 }).div_euclid(stride) + 1;
        // Rounding up adds no window that starts after the image.
        if rounds_up && (positions - 1) * stride >= before + length {
            positions -= 1;
        }
        if positions < 1 {
            return Err(format!("whose window {window:?} does not fit an image of {image:?}"));
        }
        Ok(Slide { length, window: window[axis], stride, dilation: dilations[axis], before, after, positions })
    };
    (0..rank).map(slide).collect()
}

fn result_shape(input: &Tensor, channels: i64, slides: &[Slide]) -> Outcome<Vec<i64>> {
    let with_image = |size: fn(&Slide) -> i64| {
        Vec::from_iter([input.shape()[0], channels].into_iter().chain(slides.iter().map(size)))
    };
    shape::count(&with_image(|slide| slide.before + slide.length + slide.after))?;
    Ok(with_image(|slide| slide.positions))
}

pub fn convolution(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let sums = convolve(builder, node, None)?;
    add_to_channels(builder, sums, bias(node)?)
}

pub fn bias<'a>(node: &'a Node) -> Outcome<Option<&'a Tensor>> {
    let (bias, filters) = (node.optional(2), node.ranked(1, 3)?.shape()[0]);
    if bias.is_some_and(|bias| bias.shape() != [filters]) {
        return Err("whose bias does not have one element for each filter".to_owned());
    }
    Ok(bias)
}

/// Adds a vector along the channels, unless it is absent or zero.
pub fn add_to_channels(builder: &mut Builder, sums: Tensor, bias: Option<&Tensor>) -> Outcome<Tensor> {
    match bias {
        Some(bias) if bias.uniform().map(Number::float) != Some(0.0) => {
            builder.binary(Binary::Add, &sums, &bias.placed(1, sums.rank()))
        }
        _ => Ok(sums),
    }
}

/// A convolution without its bias. `scales` has a factor for each filter.
pub fn convolve(builder: &mut Builder, node: &Node, scales: Option<&Tensor>) -> Outcome<Tensor> {
    let (input, filter) = (node.ranked(0, 3)?, node.ranked(1, 3)?);
    let (groups, window) = (node.int("group")?.unwrap_or(1), &filter.shape()[2..]);
    let fits = filter.shape()[1].checked_mul(groups) == Some(input.shape()[1])
        && groups > 0
        && filter.shape()[0] % groups == 0
        && node.ints("kernel_shape")?.is_none_or(|stated| stated == window);
    if !fits || input.element() != filter.element() {
        return Err(format!("whose filter {:?} does not fit its input {:?}", filter.shape(), input.shape()));
    }
    let slides = slides(node, window)?;
    let shape = result_shape(input, filter.shape()[0], &slides)?;
    let mut filter = Tensor::Computed(builder.view_in_order(filter, &channels_last(shape.len()))?);
    if let Some(scales) = scales {
        // The backend computes this at compile time, and faster than a fold would.
        filter = builder.binary(Binary::Mul, &filter, &scales.placed(0, shape.len()))?;
    }
    let (input, filter) = (builder.view(input)?, builder.view(&filter)?);
    Ok(Tensor::Computed(builder.writer.convolve([&input, &filter], &slides, groups, &shape)))
}

/// Combines each window's elements by `op`, whose result `neutral` does not change.
fn pool(builder: &mut Builder, node: &Node, op: Binary, neutral: Number) -> Outcome<(Tensor, Vec<Slide>)> {
    let slides = slides(node, &node.ints("kernel_shape")?.ok_or_else(|| without("kernel_shape"))?)?;
    let input = node.input(0)?;
    let (shape, view) = (result_shape(input, input.shape()[1], &slides)?, builder.view(input)?);
    Ok((Tensor::Computed(builder.writer.pool(&view, &slides, &shape, op, neutral)), slides))
}

pub fn max_pool(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let [least, _] = node.input(0)?.element().limits();
    Ok(pool(builder, node, Binary::Max, least)?.0)
}

pub fn average_pool(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let with_borders = node.flag("count_include_pad", false)?;
    let (sums, slides) = pool(builder, node, Binary::Add, 0.into())?;
    let counts = Constant::generate(sums.element(), &sums.shape()[2..], |position| {
        let on_each_axis = slides.iter().zip(position).map(|(slide, at)| slide.count(*at, with_borders));
        on_each_axis.product::<i64>().into()
    });
    builder.binary(Binary::Div, &sums, &Tensor::Constant(counts))
}
