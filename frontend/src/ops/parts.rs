//! Ops that take parts of tensors, or join and extend them.

use super::node::{Node, without};
use crate::Outcome;
use crate::scalar::{Formula, I64};
use crate::tensor::{Builder, Tensor, shape};

pub fn concat(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    builder.concat(&node.all_inputs()?, node.axis(node.required_int("axis")?)?)
}

/// Without any sizes, the parts are equal, but the last may be shorter.
pub fn split(builder: &mut Builder, node: &Node) -> Outcome<Vec<Tensor>> {
    let (input, axis, count) = (node.input(0)?, node.axis(0)?, node.proto.output.len() as i64);
    let length = input.shape()[axis];
    let share = (length + count - 1) / count;
    let equal = || (0..count).map(|part| share.min(length - part * share).max(0)).collect();
    let sizes = node.list("split", 1)?.filter(|sizes| !sizes.is_empty()).unwrap_or_else(equal);
    let each_fits = sizes.iter().all(|size| (0..=length).contains(size));
    if !each_fits || sizes.len() as i64 != count || sizes.iter().sum::<i64>() != length {
        return Err(format!("that splits {length} elements into {sizes:?}, for {count} outputs"));
    }
    let (mut start, mut parts) = (0, Vec::new());
    for size in sizes {
        parts.push(builder.slice(input, axis, [start, 1, size])?);
        start += size;
    }
    Ok(parts)
}

pub fn slice(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let mut part = node.input(0)?.clone();
    let starts = node.list("starts", 1)?.ok_or_else(|| without("starts"))?;
    let ends = node.list("ends", 2)?.ok_or_else(|| without("ends"))?;
    let axes = node.list("axes", 3)?.unwrap_or_else(|| (0..starts.len() as i64).collect());
    let steps = node.list("steps", 4)?.unwrap_or_else(|| vec![1; starts.len()]);
    if [&ends, &axes, &steps].iter().any(|list| list.len() != starts.len()) || steps.contains(&0) {
        return Err(format!("from {starts:?} to {ends:?} on the axes {axes:?}, in steps of {steps:?}"));
    }
    for (at, axis) in shape::axes(&axes, part.rank())?.into_iter().enumerate() {
        let range = clamped_range(part.shape()[axis], starts[at], ends[at], steps[at]);
        part = builder.slice(&part, axis, range)?;
    }
    Ok(part)
}

/// The first element, the step and the number of elements of a slice of an axis of this size.
fn clamped_range(size: i64, start: i64, end: i64, step: i64) -> [i64; 3] {
    let [start, end] = [start, end].map(|index| if index < 0 { index + size } else { index });
    let (first, distance) = if step > 0 {
        let first = start.clamp(0, size);
        (first, end.clamp(0, size) - first)
    } else {
        // Unlike in NumPy, a start before the axis is moved to its first element.
        let first = start.max(0).min(size - 1);
        (first, first - end.clamp(-1, size - 1))
    };
    [first, step, (distance.max(0) as u64).div_ceil(step.unsigned_abs()) as i64]
}

pub fn pad(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let mode = node.choice("mode", &["constant", "edge", "reflect", "wrap"])?;
    let (input, borders) = crop(builder, node.input(0)?, &borders(node)?)?;
    let sizes: Vec<_> = input.shape().iter().zip(&borders).map(|(size, [low, high])| low + size + high).collect();
    shape::count(&sizes)?;
    if sizes == input.shape() {
        return Ok(input);
    }
    if mode != "constant" {
        let indices = (0..sizes.len()).map(|axis| source_index(mode, axis, input.shape()[axis], borders[axis]));
        return builder.look_up(&input, &sizes, &[], &Vec::from_iter(indices));
    }
    let value = match node.optional(2).filter(|value| value.count() > 0) {
        Some(value) => builder.reshape(value, &[])?,
        None => Tensor::filled(input.element(), &[], node.float("value", 0.0)?),
    };
    pad_with(builder, &input, &borders, &value)
}

/// Adds borders of a scalar: for each axis, one before and one after.
pub fn pad_with(builder: &mut Builder, input: &Tensor, borders: &[[i64; 2]], value: &Tensor) -> Outcome<Tensor> {
    if let (Tensor::Computed(view), Some(number)) = (input, value.uniform()) {
        return Ok(Tensor::Computed(builder.writer.pad(view, borders, number)));
    }
    let mut padded = input.clone();
    for (axis, [low, high]) in borders.iter().enumerate() {
        let border = |size: i64| value.broadcast(&shape::resized(padded.shape(), axis, size));
        padded = builder.concat(&[&border(*low)?, &padded, &border(*high)?], axis)?;
    }
    Ok(padded)
}

/// What a Pad adds before and after each axis.
fn borders(node: &Node) -> Outcome<Vec<[i64; 2]>> {
    let (sizes, pads) = (node.input(0)?.shape(), node.list("pads", 1)?.ok_or_else(|| without("pads"))?);
    let axes = node.list("axes", 3)?.unwrap_or_else(|| (0..sizes.len() as i64).collect());
    let misfit = || format!("with the pads {pads:?} on the shape {sizes:?}");
    if pads.len() != 2 * axes.len() || pads.iter().any(|pad| i32::try_from(*pad).is_err()) {
        return Err(misfit());
    }
    let mut borders = vec![[0, 0]; sizes.len()];
    for (at, axis) in shape::axes(&axes, sizes.len())?.into_iter().enumerate() {
        borders[axis] = [pads[at], pads[axes.len() + at]];
        if borders[axis][0] + sizes[axis] + borders[axis][1] < 0 {
            return Err(misfit());
        }
    }
    Ok(borders)
}

/// Removes what negative borders take away, and returns the borders that are left to add.
fn crop(builder: &mut Builder, input: &Tensor, borders: &[[i64; 2]]) -> Outcome<(Tensor, Vec<[i64; 2]>)> {
    let (mut cropped, mut rest) = (input.clone(), Vec::new());
    for (axis, (size, [low, high])) in input.shape().iter().zip(borders).enumerate() {
        let (kept, total) = ((size + low.min(&0) + high.min(&0)).max(0), low + size + high);
        cropped = builder.slice(&cropped, axis, [(-low).max(0), 1, kept])?;
        let before = (*low).clamp(0, total);
        rest.push([before, total - before - kept]);
    }
    Ok((cropped, rest))
}

/// Which of the `size` elements of an axis a position on the padded axis repeats.
fn source_index(mode: &str, axis: usize, size: i64, [low, high]: [i64; 2]) -> Formula {
    let position = Formula::position(axis);
    // Whole periods are added, so that the dividend is not negative.
    let phase = |period: i64| (&position + (-low).rem_euclid(period)) % period;
    match mode {
        _ if low == 0 && high == 0 => position,
        "wrap" if size > 1 => phase(size),
        "reflect" if size > 1 => {
            let period = 2 * (size - 1);
            phase(period).min(position.number(period) - phase(period))
        }
        _ => (position - low).max(0).min(size - 1),
    }
}

/// Trilu keeps the elements on and above, or on and below, the diagonal with the number `k`.
pub fn triangle(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let (input, is_upper) = (node.ranked(0, 2)?, node.flag("upper", true)?);
    let k = node.optional(1).map_or(Ok(Tensor::filled(I64, &[], 0)), |k| builder.reshape(k, &[]))?;
    let [row, column] = [2, 1].map(|from_end| Formula::position(input.rank() - from_end));
    let diagonal = (column - row).cast(I64);
    builder.apply([input, &k], |[x, k]| {
        let is_dropped = if is_upper { diagonal.is_below(k) } else { diagonal.is_above(k) };
        is_dropped.select(&x.number(0), &x)
    })
}
