//! The ops that only move elements around.

use super::Selector;
use super::lanes::{self, Lanes, coordinates, number, shape_of};
use sched_ir::{Op, Value, ops};

/// Whether [`source`] understands `op`.
pub(super) fn is_view(op: Op) -> bool {
    // A dynamic or poison position is negative.
    let fixed = |name| op.ints(name).unwrap_or_default().iter().all(|position| *position >= 0);
    match op.name() {
        ops::VECTOR_EXTRACT | ops::VECTOR_INSERT => fixed("static_position"),
        ops::VECTOR_SHUFFLE => fixed("mask"),
        name => matches!(
            name,
            ops::VECTOR_SHAPE_CAST
                | ops::VECTOR_BROADCAST
                | ops::VECTOR_TRANSPOSE
                | ops::VECTOR_EXTRACT_STRIDED_SLICE
                | ops::VECTOR_INSERT_STRIDED_SLICE
                | ops::VECTOR_FROM_ELEMENTS
                | ops::VECTOR_INTERLEAVE
        ),
    }
}

/// For each lane, the operand of `op` and the element of it that the result's element is.
pub(super) fn sources(op: Op, lanes: &Lanes) -> Vec<Option<(Value, i64)>> {
    let (operands, shape) = (op.operands(), shape_of(op.result(0)));
    let (first, from) = (operands[0], shape_of(operands[0]));
    let count: i64 = from.iter().product();
    let numbers = ["permutation", "static_position", "offsets", "mask"]
        .iter()
        .flat_map(|name| op.ints(name).unwrap_or_default())
        .collect::<Vec<_>>();
    let source = |element: i64| {
        let at = coordinates(element, &shape);
        match op.name() {
            ops::VECTOR_SHAPE_CAST => (first, element),
            ops::VECTOR_FROM_ELEMENTS => (operands[element as usize], 0),
            ops::VECTOR_INTERLEAVE => (operands[element as usize % 2], element / 2),
            ops::VECTOR_BROADCAST => {
                let kept = at[shape.len() - from.len()..].iter().zip(&from).map(|(coordinate, size)| coordinate % size);
                (first, number(kept, &from))
            }
            ops::VECTOR_TRANSPOSE => {
                let mut original = at.clone();
                numbers.iter().zip(&at).for_each(|(axis, coordinate)| original[*axis as usize] = *coordinate);
                (first, number(original, &from))
            }
            ops::VECTOR_EXTRACT => (first, number(numbers.iter().copied().chain(at), &from)),
            ops::VECTOR_EXTRACT_STRIDED_SLICE => {
                let moved =
                    at.iter().enumerate().map(|(axis, coordinate)| coordinate + numbers.get(axis).unwrap_or(&0));
                (first, number(moved, &from))
            }
            ops::VECTOR_SHUFFLE => {
                let row: i64 = shape[1..].iter().product();
                let picked = numbers[at[0] as usize] * row + element % row;
                if picked < count { (first, picked) } else { (operands[1], picked - count) }
            }
            // The two insertions: the source fills a box at the end of the destination's axes.
            _ => {
                let leading = shape.len() - from.len();
                let inside: Vec<_> =
                    at.iter().enumerate().map(|(axis, at)| at - numbers.get(axis).unwrap_or(&0)).collect();
                let size = |axis: usize| axis.checked_sub(leading).map_or(1, |axis| from[axis]);
                match inside.iter().enumerate().all(|(axis, coordinate)| (0..size(axis)).contains(coordinate)) {
                    true => (first, number(inside[leading..].iter().copied(), &from)),
                    false => (operands[1], element),
                }
            }
        }
    };
    lanes.iter().map(|lane| lane.map(source)).collect()
}

/// The operand that all lanes come from, with the lanes of it, if there is only one.
pub(super) fn single_source(sources: &[Option<(Value, i64)>]) -> Option<(Value, Lanes)> {
    let operand = lanes::uniform(&sources.iter().map(|source| source.map(|(operand, _)| operand)).collect::<Vec<_>>())?;
    Some((operand, lanes_of(sources, operand)))
}

fn lanes_of(sources: &[Option<(Value, i64)>], operand: Value) -> Lanes {
    sources.iter().map(|source| source.filter(|(from, _)| *from == operand).map(|(_, element)| element)).collect()
}

impl Selector<'_> {
    /// Elements of the result of a view, taken from its operands.
    pub(super) fn look_through(&mut self, op: Op, lanes: &Lanes) -> Value {
        let sources = sources(op, lanes);
        if let Some((operand, lanes)) = single_source(&sources) {
            return self.piece(operand, &lanes);
        }
        let in_place = |(lane, source): (usize, &Option<(Value, i64)>)| {
            source.map(|(operand, _)| match operand.ty().is_vector() {
                true => (self.piece(operand, &lanes_of(&sources, operand)), lane),
                false => (operand, 0),
            })
        };
        let parts: Vec<_> = sources.iter().enumerate().map(in_place).collect();
        self.gather(op.result(0).block(), &parts)
    }
}
