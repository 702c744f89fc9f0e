//! What a failed comparison reports.

use serde::{Deserialize, Serialize};
use std::fmt;

/// An element on which a kernel and the unscheduled payload disagree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mismatch {
    /// The array, as in "result 0".
    pub array: String,
    /// The first element that differs.
    pub index: Vec<usize>,
    /// What the unscheduled payload gives there.
    pub expected: String,
    /// What the kernel gives there.
    pub found: String,
    /// The position of the case in its reference.
    pub(super) case: usize,
    /// The position of the array among the parameters.
    pub(super) parameter: usize,
    /// The position of the element in the flat array.
    pub(super) element: usize,
    /// How many elements of the array differ.
    pub(super) count: usize,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Mismatch { array, index, expected, found, .. } = self;
        write!(formatter, "element {index:?} of {array} is {found}, where the unscheduled payload gives {expected}")
    }
}
