//! Numbering the elements of a vector, and assigning them to the lanes of registers.

use sched_ir::{Type, Value};

/// For each lane of a register, the row-major number of the element in it, or `None` if any value will do.
/// A list of one lane stands for a scalar.
pub(super) type Lanes = Vec<Option<i64>>;

pub(super) fn single(element: i64) -> Lanes {
    vec![Some(element)]
}

/// The lanes of the shortest register that holds these elements.
pub(super) fn padded(elements: impl IntoIterator<Item = i64>) -> Lanes {
    let mut lanes: Lanes = elements.into_iter().map(Some).collect();
    lanes.resize(lanes.len().next_power_of_two(), None);
    lanes
}

pub(super) fn map(lanes: &Lanes, renumber: impl Fn(i64) -> i64) -> Lanes {
    lanes.iter().map(|lane| lane.map(&renumber)).collect()
}

/// The one thing that all lanes in use hold, if they agree.
pub(super) fn uniform<T: PartialEq + Clone>(lanes: &[Option<T>]) -> Option<T> {
    let mut used = lanes.iter().flatten();
    let first = used.next()?;
    used.all(|other| other == first).then(|| first.clone())
}

/// The type of a register of `count` lanes.
pub(super) fn register_type(element: Type, count: usize) -> Type {
    if count == 1 { element } else { element.vector(&[count as i64]) }
}

/// The number of lanes of a register.
pub(super) fn count_of(register: Value) -> usize {
    shape_of(register).first().map_or(1, |count| *count as usize)
}

pub(super) fn shape_of(value: Value) -> Vec<i64> {
    value.ty().shape().into_iter().flatten().collect()
}

pub(crate) fn coordinates(mut element: i64, shape: &[i64]) -> Vec<i64> {
    let mut coordinates = vec![0; shape.len()];
    for (coordinate, size) in coordinates.iter_mut().zip(shape).rev() {
        (element, *coordinate) = (element / size, element % size);
    }
    coordinates
}

pub(crate) fn number(coordinates: impl IntoIterator<Item = i64>, shape: &[i64]) -> i64 {
    coordinates.into_iter().zip(shape).fold(0, |number, (coordinate, size)| number * size + coordinate)
}

/// A division of all elements of a vector among registers.
pub(super) struct Layout {
    pub pieces: Vec<Lanes>,
    /// The length of the runs of elements that are cut into pieces.
    run: i64,
    width: i64,
}

impl Layout {
    /// Cuts each run of `run` elements, out of `count`, into registers of at most `width` lanes.
    pub fn runs(count: i64, run: i64, width: usize) -> Layout {
        let cut = |start: i64| {
            (start..start + run).step_by(width).map(move |first| padded(first..(first + width as i64).min(start + run)))
        };
        Layout { pieces: (0..count).step_by(run as usize).flat_map(cut).collect(), run, width: width as i64 }
    }

    /// Lanes run along the last axis that is longer than one. Two rows that each end in half a register share one.
    pub fn rows(shape: &[i64], width: usize) -> Layout {
        let mut long = shape.iter().copied().rev().filter(|size| *size > 1);
        let row = long.next().unwrap_or(1);
        let paired = 2 * (row % width as i64) == width as i64 && long.next().is_some_and(|rows| rows % 2 == 0);
        Layout::runs(shape.iter().product(), if paired { 2 * row } else { row }, width)
    }

    /// The piece and the lane that hold an element.
    pub fn home(&self, element: i64) -> (usize, usize) {
        let (pieces_per_run, within) = ((self.run + self.width - 1) / self.width, element % self.run);
        ((element / self.run * pieces_per_run + within / self.width) as usize, (within % self.width) as usize)
    }
}
