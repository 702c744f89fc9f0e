//! How a kernel was checked.

use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// What a comparison of a kernel with the unscheduled payload has shown.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Evidence {
    /// The kinds of inputs.
    pub inputs: BTreeSet<String>,
    /// The values of the independent sizes that were tried. A payload without any has one empty list.
    pub sizes: BTreeSet<Vec<i64>>,
    /// How many elements were compared, in all calls.
    pub elements: usize,
    /// How many compared elements lie at a jump or a pole of the payload, where one rounding can give any value.
    #[serde(default)]
    pub sensitive_elements: usize,
    /// The most that a float of its array's usual magnitude was allowed to be off, over that magnitude.
    pub tolerance: f64,
    /// The largest error, over its array's usual magnitude.
    pub worst_error: f64,
    /// The largest share of its own tolerance that an element used.
    pub worst_share_of_tolerance: f64,
    /// The ways in which the code's arithmetic departs from the payload's.
    pub freedoms: BTreeSet<String>,
}

impl Evidence {
    /// Adds what further calls have shown.
    pub fn extend(&mut self, more: Evidence) {
        self.inputs.extend(more.inputs);
        self.sizes.extend(more.sizes);
        self.elements += more.elements;
        self.sensitive_elements += more.sensitive_elements;
        self.tolerance = self.tolerance.max(more.tolerance);
        self.worst_error = self.worst_error.max(more.worst_error);
        self.worst_share_of_tolerance = self.worst_share_of_tolerance.max(more.worst_share_of_tolerance);
        self.freedoms.extend(more.freedoms);
    }
}
