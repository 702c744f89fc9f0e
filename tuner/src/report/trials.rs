//! What the report needs of a search's trials, in memory that does not grow with their number.

use crate::measure::Estimate;
use crate::records::{Outcome, Summary, Trial, read_trials};
use sched_ir::Diagnostic;
use std::collections::BTreeMap;
use std::path::Path;

/// A long search is thinned out evenly to at most this many trials, besides its leaders.
const MOST_SHOWN: usize = 2000;

pub struct Trials {
    /// Timed trials in their order, always with the winner and each that was the best so far.
    pub shown: Vec<Trial>,
    /// How many trials had each outcome.
    pub outcomes: BTreeMap<&'static str, usize>,
    /// Each cause of failure, commonest first: how often it came up, and its first outcome and reason.
    pub causes: Vec<(usize, &'static str, String)>,
}

impl Trials {
    /// Reads the trials that have the key of `summary`.
    pub fn read(folder: &Path, summary: &Summary) -> Result<Trials, Diagnostic> {
        let mut outcomes = BTreeMap::new();
        let mut causes = BTreeMap::new();
        let mut sample = Sample { kept: Vec::new(), count: 0, stride: 1 };
        let mut best = f64::INFINITY;
        read_trials(folder, |mut trial| {
            if trial.setup.key != summary.setup.key {
                return;
            }
            let outcome = name(trial.outcome);
            *outcomes.entry(outcome).or_insert(0) += 1;
            if let Some(reason) = trial.reason.take() {
                // Reasons that differ only in their numbers have one cause.
                let cause = reason.replace(|c: char| c.is_ascii_digit() || c == '-', "");
                causes.entry(cause).or_insert((0, outcome, reason)).0 += 1;
            }
            if trial.outcome != Outcome::Timed {
                return;
            }
            // Only the median is shown.
            let samples = std::mem::take(&mut trial.measurement.samples_seconds);
            if trial.adjusted_seconds.is_none() && !samples.is_empty() {
                trial.adjusted_seconds = Some(Estimate::of(&samples).median);
            }
            let seconds = trial.adjusted_seconds.unwrap_or(best);
            let must_stay = seconds < best || trial.choices == summary.choices;
            sample.offer(trial, must_stay);
            best = best.min(seconds);
        })?;
        let mut causes = Vec::from_iter(causes.into_values());
        causes.sort_by_key(|(count, ..)| std::cmp::Reverse(*count));
        Ok(Trials { shown: sample.kept.into_iter().map(|(_, trial)| trial).collect(), outcomes, causes })
    }
}

/// Every `stride`-th trial, where the stride doubles whenever there are too many.
struct Sample {
    /// The trials with their positions. One that must stay has the position 0, which every stride keeps.
    kept: Vec<(usize, Trial)>,
    count: usize,
    stride: usize,
}

impl Sample {
    fn offer(&mut self, trial: Trial, must_stay: bool) {
        if self.count == MOST_SHOWN * self.stride {
            self.stride *= 2;
            self.kept.retain(|(position, _)| position.is_multiple_of(self.stride));
        }
        let position = if must_stay { 0 } else { self.count };
        if position.is_multiple_of(self.stride) {
            self.kept.push((position, trial));
        }
        self.count += 1;
    }
}

fn name(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Timed => "timed",
        Outcome::Duplicate => "same code as another",
        Outcome::Rejected => "did not compile",
        Outcome::Wrong => "wrong result",
        Outcome::Crashed => "crashed",
        Outcome::TimedOut => "too slow",
    }
}
