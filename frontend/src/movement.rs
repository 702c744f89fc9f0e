//! The nodes that only move elements.

use crate::nodes::Translator;
use crate::views::View;
use tract_onnx::prelude::*;
use tract_onnx::tract_core::ops::change_axes::AxisOp;
use tract_onnx::tract_core::ops::{self, array};

impl Translator<'_> {
    pub fn movement(&mut self, node: &TypedNode, inputs: &[View], shape: &[i64]) -> Option<View> {
        let (writer, input) = (&mut self.writer, &inputs[0]);
        let mut axes: Vec<_> = (0..input.shape.len()).map(Some).collect();
        if let Some(op) = node.op_as::<AxisOp>() {
            match op {
                AxisOp::Add(axis) => axes.insert(*axis, None),
                AxisOp::Rm(axis) => drop(axes.remove(*axis)),
                AxisOp::Move(from, to) => {
                    axes.remove(*from);
                    axes.insert(*to, Some(*from));
                }
                AxisOp::Reshape(start, old, _) => return Some(writer.regroup(input, *start..start + old.len(), shape)),
            }
            Some(input.rearranged(&axes))
        } else if node.op_is::<array::MultiBroadcastTo>() || node.op_is::<ops::identity::Identity>() {
            Some(input.broadcast(shape))
        } else if let Some(slice) = node.op_as::<array::Slice>() {
            Some(writer.slice(input, shape, slice.axis, [slice.start.as_i64()?, 1]))
        } else if let Some(ops::Downsample { axis, stride, modulo }) = node.op_as() {
            let start = if *stride > 0 { *modulo as i64 } else { input.shape[*axis] - 1 - *modulo as i64 };
            Some(writer.slice(input, shape, *axis, [start, *stride as i64]))
        } else if let Some(concat) = node.op_as::<array::TypedConcat>() {
            Some(writer.concat(inputs, shape, concat.axis))
        } else if let Some(array::Pad { pads, mode }) = node.op_as() {
            let borders: Vec<_> = pads.iter().map(|(low, high)| [*low as i64, *high as i64]).collect();
            if let array::PadMode::Constant(value) = mode {
                return Some(writer.pad(input, &borders, &input.element.first_of(value).ok()?));
            }
            let mirrors = matches!(mode, array::PadMode::Reflect);
            Some(writer.look_up(input, shape, &[], |body, _, at| {
                let inside =
                    |((index, [low, _]), size): ((&String, &[i64; 2]), &i64)| body.inside(index, *low, *size, mirrors);
                at.iter().zip(&borders).zip(&input.shape).map(inside).collect()
            }))
        } else if node.op_is::<array::Tile>() {
            Some(writer.look_up(input, shape, &[], |body, _, at| {
                at.iter().zip(&input.shape).map(|(index, size)| body.shift("remui", index, *size)).collect()
            }))
        } else if let Some(array::Gather { axis, .. }) = node.op_as() {
            let (indices, axis) = (&inputs[1], *axis);
            let (end, size) = (axis + indices.shape.len(), input.shape[axis]);
            let spread = indices.rearranged(&Vec::from_iter(
                (0..shape.len()).map(|own| (axis..end).contains(&own).then(|| own - axis)),
            ));
            Some(writer.look_up(input, shape, &[spread.broadcast(shape)], |body, x, at| {
                [&at[..axis], &[body.position(&x[0], indices, size)], &at[end..]].concat()
            }))
        } else {
            let array::GatherElements { axis } = node.op_as()?;
            Some(writer.look_up(input, shape, &inputs[1..], |body, x, mut at| {
                at[*axis] = body.position(&x[0], &inputs[1], input.shape[*axis]);
                at
            }))
        }
    }
}
