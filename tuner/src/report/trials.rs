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
        let (mut outcomes, mut causes, mut kept) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
        let (mut timed, mut stride, mut best) = (0, 1, f64::INFINITY);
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
            let median = || (!samples.is_empty()).then(|| Estimate::of(&samples).median);
            trial.adjusted_seconds = trial.adjusted_seconds.or_else(median);
            let seconds = trial.adjusted_seconds.unwrap_or(best);
            // Every stride keeps the position 0.
            let position = if seconds < best || trial.choices == summary.choices { 0 } else { timed };
            if timed == MOST_SHOWN * stride {
                stride *= 2;
                kept.retain(|(position, _)| position % stride == 0);
            }
            kept.extend((position % stride == 0).then_some((position, trial)));
            (timed, best) = (timed + 1, best.min(seconds));
        })?;
        let mut causes = Vec::from_iter(causes.into_values());
        causes.sort_by_key(|(count, ..)| std::cmp::Reverse(*count));
        Ok(Trials { shown: kept.into_iter().map(|(_, trial)| trial).collect(), outcomes, causes })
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
