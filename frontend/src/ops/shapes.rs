//! Ops that keep or repeat all elements, and give them another shape.

use super::node::{Node, without};
use crate::Outcome;
use crate::scalar::FLAG;
use crate::tensor::{Builder, Tensor, shape};

/// A size of 0 stands for the input's, unless `allowzero` is set, and one of -1 for what is left.
pub fn reshape(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let (input, mut sizes) = (node.input(0)?, node.integers(1)?);
    if !node.flag("allowzero", false)? {
        for (size, old) in sizes.iter_mut().zip(input.shape()).filter(|(size, _)| **size == 0) {
            *size = *old;
        }
    }
    if let Some(open) = sizes.iter().position(|size| *size == -1) {
        let others = shape::count(&shape::resized(&sizes, open, 1))?;
        sizes[open] = input.count().checked_div(others).unwrap_or(-1);
    }
    builder.reshape(input, &sizes)
}

pub fn flatten(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let input = node.input(0)?;
    let is_at_end = node.int("axis")?.unwrap_or(1) == input.rank() as i64;
    let (rows, columns) = input.shape().split_at(if is_at_end { input.rank() } else { node.axis(1)? });
    builder.reshape(input, &[rows.iter().product(), columns.iter().product()])
}

/// If `axes` is absent, it drops all of size one.
pub fn squeeze(_: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let input = node.input(0)?;
    let is_single = |axis: &usize| input.shape()[*axis] == 1;
    let axes = match node.list("axes", 1)? {
        Some(axes) => shape::axes(&axes, input.rank())?,
        None => (0..input.rank()).filter(is_single).collect(),
    };
    if !axes.iter().all(is_single) {
        return Err(format!("that drops the axes {axes:?} of the shape {:?}", input.shape()));
    }
    Ok(input.without_axes(&axes))
}

pub fn unsqueeze(_: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let (input, added) = (node.input(0)?, node.list("axes", 1)?.ok_or_else(|| without("axes"))?);
    let rank = input.rank() + added.len();
    let (added, mut old) = (shape::axes(&added, rank)?, 0..);
    let axes: Vec<_> = (0..rank).map(|axis| if added.contains(&axis) { None } else { old.next() }).collect();
    Ok(input.rearranged(&axes))
}

pub fn transpose(_: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let input = node.input(0)?;
    let order = node.ints("perm")?.unwrap_or_else(|| (0..input.rank() as i64).rev().collect());
    if order.len() != input.rank() {
        return Err(format!("with the perm {order:?} on a tensor of rank {}", input.rank()));
    }
    Ok(input.transposed(&shape::axes(&order, input.rank())?))
}

pub fn expand(_: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let input = node.input(0)?;
    input.broadcast(&shape::common(input.shape(), &node.integers(1)?)?)
}

/// Puts an axis of copies before each axis, and joins the two.
pub fn tile(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let (input, repeats) = (node.input(0)?, node.integers(1)?);
    if repeats.len() != input.rank() {
        return Err(format!("with the repeats {repeats:?} on a tensor of rank {}", input.rank()));
    }
    let pairs: Vec<_> = repeats.iter().zip(input.shape()).flat_map(|(copies, size)| [*copies, *size]).collect();
    let axes: Vec<_> = (0..input.rank()).flat_map(|axis| [None, Some(axis)]).collect();
    let copies = input.rearranged(&axes).broadcast(&pairs)?;
    builder.reshape(&copies, &Vec::from_iter(pairs.chunks(2).map(|pair| pair[0] * pair[1])))
}

/// The sizes of an image, its blocks' side, and whether a block's position varies slower than the channel.
fn blocks(node: &Node) -> Outcome<([i64; 4], i64, bool)> {
    let sizes = node.input(0)?.shape().try_into().map_err(|_| "whose input does not have four axes")?;
    let side = node.required_int("blocksize")?;
    if !(1..1 << 10).contains(&side) {
        return Err(format!("with the blocksize {side}"));
    }
    Ok((sizes, side, node.choice("mode", &["DCR", "CRD"])? == "DCR"))
}

pub fn depth_to_space(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let ([batch, depth, height, width], side, blocks_first) = blocks(node)?;
    let channels = depth / (side * side);
    let (split, order) = if blocks_first {
        ([batch, side, side, channels, height, width], [0, 3, 4, 1, 5, 2])
    } else {
        ([batch, channels, side, side, height, width], [0, 1, 4, 2, 5, 3])
    };
    let moved = builder.reshape(node.input(0)?, &split)?.transposed(&order);
    builder.reshape(&moved, &[batch, channels, height * side, width * side])
}

pub fn space_to_depth(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let ([batch, channels, height, width], side, blocks_first) = blocks(node)?;
    let (rows, columns) = (height / side, width / side);
    let order = if blocks_first { [0, 3, 5, 1, 2, 4] } else { [0, 1, 3, 5, 2, 4] };
    let moved = builder.reshape(node.input(0)?, &[batch, channels, rows, side, columns, side])?.transposed(&order);
    builder.reshape(&moved, &[batch, channels * side * side, rows, columns])
}

/// It drops nothing, unless it is in training mode with a ratio above zero.
pub fn dropout(_: &mut Builder, node: &Node) -> Outcome<Vec<Tensor>> {
    let is_training = node.optional(2).is_some() && node.scalar(2)?.integer() != 0;
    if is_training && !node.scalar(1).is_ok_and(|ratio| ratio.float() == 0.0) {
        return Err("in training mode".to_owned());
    }
    let input = node.input(0)?;
    let mask = if node.model.opset < 10 { input.element() } else { FLAG };
    Ok(vec![input.clone(), Tensor::filled(mask, input.shape(), 1)])
}
