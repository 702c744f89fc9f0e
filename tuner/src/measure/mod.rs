//! Timing kernels that have already been checked.

mod counters;
mod roofs;
mod simulate;
mod statistics;
mod timer;

pub use counters::{Counters, HARDWARE_COUNTERS};
pub use roofs::{Roofs, peak_operations};
pub use simulate::{SimulatedCaches, SimulatedMisses, simulate};
pub use statistics::{Estimate, chance_of_wins};
pub use timer::{Effort, Timer};

use sched_backend::Evidence;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Samples that follow each other share the machine's mood. From this many turns on, those give the interval.
const ENOUGH_TURNS: usize = 6;
/// A machine is noisy if the middle half of the turns spans more than this share of their median.
const NOISY: f64 = 0.05;

/// Where a kernel finds its arguments when a call begins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Caches {
    /// Where the call before left them.
    #[default]
    Warm,
    /// In main memory.
    Cold,
    /// Its weights are in main memory, and the rest is warm: so a layer finds them in a large model.
    ColdWeights,
}

/// What was observed of one kernel.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Measurement {
    /// The seconds for one call, in each sample.
    pub samples_seconds: Vec<f64>,
    /// The median of the samples in each turn.
    #[serde(default)]
    pub turns_seconds: Vec<f64>,
    /// Events for one call, on all threads together. A counter that the machine lacks has no entry.
    pub counters: BTreeMap<String, f64>,
    /// How its results were checked.
    pub check: Option<Evidence>,
}

impl Measurement {
    /// The time of one call.
    pub fn seconds(&self) -> Estimate {
        Estimate::of(if self.turns_seconds.len() >= ENOUGH_TURNS { &self.turns_seconds } else { &self.samples_seconds })
    }

    /// This kernel's time over another's, in each of the last rounds, which both took part in.
    pub fn ratios(&self, other: &Measurement) -> Vec<f64> {
        self.turns_seconds.iter().rev().zip(other.turns_seconds.iter().rev()).map(|(own, other)| own / other).collect()
    }

    /// The typical one of [`Measurement::ratios`]. A kernel that has sat out most rounds is compared with the other's median.
    pub fn over(&self, other: &Measurement) -> Estimate {
        let [fewer, more] =
            [usize::min, usize::max].map(|pick| pick(self.turns_seconds.len(), other.turns_seconds.len()));
        let (own, usual) = (self.seconds(), other.seconds().median);
        match more - fewer {
            0 | 1 => Estimate::of(&self.ratios(other)),
            _ => Estimate { median: own.median / usual, low: own.low / usual, high: own.high / usual },
        }
    }

    /// How far the turns differ, as a share of their median, if that is more than a quiet machine explains.
    pub fn noise(&self) -> Option<f64> {
        (self.turns_seconds.len() >= ENOUGH_TURNS)
            .then(|| statistics::spread(&self.turns_seconds))
            .filter(|spread| *spread > NOISY)
    }
}
