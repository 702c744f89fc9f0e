//! Assigns the elements of a vector to the lanes of registers.

use crate::shapes::shape_of;
use sched_ir::{Type, Value};

/// For each lane of a register, the row-major number of the element in it, or `None` if any value will do.
/// A list of one lane stands for a scalar.
pub(super) type Lanes = Vec<Option<i64>>;

/// One element as a scalar.
pub(super) fn single(element: i64) -> Lanes {
    vec![Some(element)]
}

/// The lanes of the shortest register that holds these elements.
fn padded(elements: impl IntoIterator<Item = i64>) -> Lanes {
    let mut lanes: Lanes = elements.into_iter().map(Some).collect();
    lanes.resize(lanes.len().next_power_of_two(), None);
    lanes
}

/// The same lanes, with each element given another number.
pub(super) fn map(lanes: &Lanes, renumber: impl Fn(i64) -> i64) -> Lanes {
    lanes.iter().map(|lane| lane.map(&renumber)).collect()
}

/// The one thing that all lanes in use hold, if they agree.
pub(super) fn uniform<T: PartialEq + Clone>(lanes: &[Option<T>]) -> Option<T> {
    let mut used = lanes.iter().flatten();
    let first = used.next()?;
    used.all(|other| other == first).then(|| first.clone())
}

/// For each lane, whether it holds an element.
pub(super) fn in_use(lanes: &Lanes) -> Vec<bool> {
    lanes.iter().map(Option::is_some).collect()
}

/// The type of a register of `count` lanes.
pub(super) fn register_type(element: Type, count: usize) -> Type {
    if count == 1 { element } else { element.vector(&[count as i64]) }
}

/// The number of lanes of a register.
pub(super) fn count_of(register: Value) -> usize {
    shape_of(register).first().map_or(1, |count| *count as usize)
}

/// A division of all elements of a vector among registers.
pub(super) struct Layout {
    /// The elements of each register.
    pub pieces: Vec<Lanes>,
    /// The length of the runs of elements that are cut into pieces. No piece spans two runs.
    run: i64,
    /// The most lanes in a piece.
    width: i64,
}

impl Layout {
    /// Cuts each run of `run` elements, out of `count`, into registers of at most `width` lanes.
    pub fn runs(count: i64, run: i64, width: usize) -> Layout {
        let mut pieces = Vec::new();
        for start in (0..count).step_by(run as usize) {
            let end = start + run;
            for first in (start..end).step_by(width) {
                pieces.push(padded(first..end.min(first + width as i64)));
            }
        }
        Layout { pieces, run, width: width as i64 }
    }

    /// Lanes run along the last axis that is longer than one. Two rows that each end in half a register share one.
    pub fn rows(shape: &[i64], width: usize) -> Layout {
        let mut long_axes = shape.iter().copied().rev().filter(|size| *size > 1);
        let row = long_axes.next().unwrap_or(1);
        let ends_in_half = 2 * (row % width as i64) == width as i64;
        let has_even_rows = long_axes.next().is_some_and(|rows| rows % 2 == 0);
        let run = if ends_in_half && has_even_rows { 2 * row } else { row };
        Layout::runs(shape.iter().product(), run, width)
    }

    /// The piece and the lane that hold an element.
    pub fn home(&self, element: i64) -> (usize, usize) {
        let pieces_per_run = (self.run + self.width - 1) / self.width;
        let (run, within_run) = (element / self.run, element % self.run);
        let piece = run * pieces_per_run + within_run / self.width;
        (piece as usize, (within_run % self.width) as usize)
    }
}
