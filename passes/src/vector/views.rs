//! Describes the *views*, which are the ops that only move elements around, by where each element comes from.

use super::lanes::{self, Lanes};
use crate::shapes::{coordinates, number, shape_of};
use sched_ir::{Op, Value, ops};

/// An operand, and the row-major number of one of its elements.
pub(super) type ElementRef = (Value, i64);

/// Whether [`sources`] understands `op`.
pub(super) fn is_view(op: Op) -> bool {
    match op.name() {
        // A dynamic or poison position is negative.
        ops::VECTOR_EXTRACT | ops::VECTOR_INSERT | ops::VECTOR_SHUFFLE => positions(op).iter().all(|at| *at >= 0),
        ops::VECTOR_SHAPE_CAST
        | ops::VECTOR_BROADCAST
        | ops::VECTOR_TRANSPOSE
        | ops::VECTOR_EXTRACT_STRIDED_SLICE
        | ops::VECTOR_INSERT_STRIDED_SLICE
        | ops::VECTOR_FROM_ELEMENTS
        | ops::VECTOR_INTERLEAVE => true,
        _ => false,
    }
}

/// The list of numbers that says which elements a view takes. It is empty for a view that needs none.
fn positions(op: Op) -> Vec<i64> {
    let attribute = match op.name() {
        ops::VECTOR_TRANSPOSE => "permutation",
        ops::VECTOR_EXTRACT | ops::VECTOR_INSERT => "static_position",
        ops::VECTOR_EXTRACT_STRIDED_SLICE | ops::VECTOR_INSERT_STRIDED_SLICE => "offsets",
        ops::VECTOR_SHUFFLE => "mask",
        _ => return Vec::new(),
    };
    op.ints(attribute).expect("the op is valid")
}

/// For each of the elements `lanes` of a view's result, where it comes from.
pub(super) fn sources(op: Op, lanes: &Lanes) -> Vec<Option<ElementRef>> {
    let view = View {
        op,
        operands: op.operands(),
        source_shape: shape_of(op.operand(0)),
        result_shape: shape_of(op.result(0)),
        positions: positions(op),
    };
    lanes.iter().map(|lane| lane.map(|element| view.source_of(element))).collect()
}

/// The operand that all lanes come from, with the lanes of it, if there is only one.
pub(super) fn single_source(sources: &[Option<ElementRef>]) -> Option<(Value, Lanes)> {
    let operands: Vec<_> = sources.iter().map(|source| source.map(|(operand, _)| operand)).collect();
    let operand = lanes::uniform(&operands)?;
    Some((operand, lanes_from(sources, operand)))
}

/// The elements that come from `operand`, each in its lane. The other lanes are unused.
pub(super) fn lanes_from(sources: &[Option<ElementRef>], operand: Value) -> Lanes {
    sources.iter().map(|source| source.filter(|(from, _)| *from == operand).map(|(_, element)| element)).collect()
}

struct View {
    op: Op,
    operands: Vec<Value>,
    /// The shape of the first operand.
    source_shape: Vec<i64>,
    result_shape: Vec<i64>,
    positions: Vec<i64>,
}

impl View {
    fn source_of(&self, element: i64) -> ElementRef {
        let View { op, operands, source_shape, result_shape, positions } = self;
        let at = coordinates(element, result_shape);
        let in_source = match op.name() {
            ops::VECTOR_FROM_ELEMENTS => return (operands[element as usize], 0),
            ops::VECTOR_INTERLEAVE => return (operands[element as usize % 2], element / 2),
            ops::VECTOR_SHUFFLE => return self.shuffled(element, at[0]),
            ops::VECTOR_INSERT | ops::VECTOR_INSERT_STRIDED_SLICE => return self.inserted(element, &at),
            ops::VECTOR_SHAPE_CAST => element,
            ops::VECTOR_BROADCAST => {
                let trailing = &at[result_shape.len() - source_shape.len()..];
                number(trailing.iter().zip(source_shape).map(|(coordinate, size)| coordinate % size), source_shape)
            }
            ops::VECTOR_TRANSPOSE => {
                let mut original = at.clone();
                for (axis, coordinate) in positions.iter().zip(at) {
                    original[*axis as usize] = coordinate;
                }
                number(original, source_shape)
            }
            ops::VECTOR_EXTRACT => number(positions.iter().copied().chain(at), source_shape),
            ops::VECTOR_EXTRACT_STRIDED_SLICE => {
                let moved = at.iter().enumerate().map(|(axis, coordinate)| coordinate + self.offset(axis));
                number(moved, source_shape)
            }
            other => unreachable!("{other} is no view"),
        };
        (operands[0], in_source)
    }

    /// Where a slice or an insertion starts on one axis.
    fn offset(&self, axis: usize) -> i64 {
        self.positions.get(axis).copied().unwrap_or(0)
    }

    /// A shuffle picks whole rows, and numbers those of its second operand after those of its first.
    fn shuffled(&self, element: i64, row: i64) -> ElementRef {
        let row_length: i64 = self.result_shape[1..].iter().product();
        let in_first: i64 = self.source_shape.iter().product();
        let picked = self.positions[row as usize] * row_length + element % row_length;
        if picked < in_first { (self.operands[0], picked) } else { (self.operands[1], picked - in_first) }
    }

    /// The source of an insertion fills a box along the last axes of the destination.
    fn inserted(&self, element: i64, at: &[i64]) -> ElementRef {
        let leading = self.result_shape.len() - self.source_shape.len();
        let in_box: Vec<_> = at.iter().enumerate().map(|(axis, coordinate)| coordinate - self.offset(axis)).collect();
        let box_size = |axis: usize| if axis < leading { 1 } else { self.source_shape[axis - leading] };
        let is_inside = in_box.iter().enumerate().all(|(axis, coordinate)| (0..box_size(axis)).contains(coordinate));
        if is_inside {
            (self.operands[0], number(in_box[leading..].iter().copied(), &self.source_shape))
        } else {
            (self.operands[1], element)
        }
    }
}
