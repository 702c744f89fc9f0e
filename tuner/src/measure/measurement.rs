//! The samples of one kernel, and what follows from them.

use super::statistics::{self, Estimate};
use sched_backend::Evidence;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Consecutive samples are correlated. So with this many turns or more, the turns' medians give the interval.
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

    /// This kernel's time over another's: the median of [`Measurement::ratios`]. If one of the two has sat out rounds,
    /// the ratio of their medians.
    pub fn over(&self, other: &Measurement) -> Estimate {
        if self.turns_seconds.len().abs_diff(other.turns_seconds.len()) <= 1 {
            return Estimate::of(&self.ratios(other));
        }
        let own = self.seconds();
        let usual = other.seconds().median;
        Estimate { median: own.median / usual, low: own.low / usual, high: own.high / usual }
    }

    /// How far the turns differ, as a share of their median, if that is more than a quiet machine explains.
    pub fn noise(&self) -> Option<f64> {
        if self.turns_seconds.len() < ENOUGH_TURNS {
            return None;
        }
        let spread = statistics::spread(&self.turns_seconds);
        (spread > NOISY).then_some(spread)
    }
}
