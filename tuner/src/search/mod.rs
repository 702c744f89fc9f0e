//! The search of one payload: asks the strategy, has runners build and time, and keeps the best.
//!
//! The machine's speed drifts. So a candidate that comes close is timed beside the leader, and gets the leader's
//! time scaled by their ratio.

mod finals;
mod strategy;
mod surrogate;
#[cfg(test)]
mod tests;
mod trials;

pub use strategy::Strategy;
pub use trials::fetch;

use crate::measure::{Effort, Measurement};
use crate::records::{Digest, Outcome, Trial};
use crate::space::{Candidate, Space};
use crate::worker::{Built, Failure};
use sched_ir::{Diagnostic, Source};
use sched_planner::generate::Choices;
use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};
use strategy::Proposer;

pub const RACE: Effort = Effort { rounds: 5, turn: Duration::from_millis(2), limit: Duration::from_secs(3) };
/// The most that a new leader's time is of the last one's.
const LEAST_GAIN: f64 = 0.9999;
/// How many of the fastest are kept for the finals.
const LEADERS: usize = 6;
/// How many of those are kept for their own times, whatever their races said.
const ANCHORS: usize = 2;
/// After this many failures and no success, the payload as it is becomes the result to beat.
const FAILURES_BEFORE_FALLBACK: usize = 4;
/// Until a candidate works, a build is stopped after half of the budget, or after this long and so much more for each op.
const FIRST_BUILD_PATIENCE: (Duration, Duration) = (Duration::from_secs(8), Duration::from_millis(300));
/// A build is stopped after this many times as long as the first batch took, or after this long if that is more.
const BUILD_PATIENCE: (u32, Duration) = (15, Duration::from_secs(3));
/// The time that is left must hold this many calls of the best kernel before the unscheduled payload is tried.
const UNSCHEDULED_ROOM: f64 = 800.0;
/// While there is time for this many more trials, a batch has two for each core: fewer cores then wait.
const PLENTY: u32 = 60;
/// While each runner gets a batch, the models are asked at most this often. Runners would wait for more.
const RATINGS_PER_ROUND: usize = 4;
/// The gain, as a logarithm, that is expected of doubling the time of a search which has found nothing of late.
const HOPE: f64 = 0.03;

/// A candidate that gave the right results.
#[derive(Clone)]
pub struct Leader {
    pub choices: Choices,
    /// What it is built from.
    pub source: Source,
    pub built: Built,
    pub measurement: Measurement,
    /// See [`Trial::adjusted_seconds`].
    pub seconds: f64,
}

/// A trial that has just ended.
pub struct Ended {
    pub choices: Choices,
    pub schedule: Digest,
    pub code: Option<Digest>,
    pub outcome: Outcome,
    pub reason: Option<String>,
    pub adjusted_seconds: Option<f64>,
    pub measurement: Measurement,
}

/// Hears of each trial as it ends. An error ends the search.
pub trait Log {
    fn trial(&mut self, trial: Ended) -> Result<(), Diagnostic>;
    fn new_best(&mut self, best: &Leader) -> Result<(), Diagnostic>;
}

/// When a search stops proposing, and when its work is cut off.
#[derive(Clone, Copy)]
pub struct Slot {
    pub end: Instant,
    pub deadline: Instant,
    /// Whether the deadline holds even before there is a right schedule.
    pub is_strict: bool,
}

pub struct Search {
    pub space: Space,
    proposer: Proposer,
    cores: usize,
    /// Candidates that have been proposed and wait for a runner.
    queue: VecDeque<Candidate>,
    /// The fastest few, fastest first.
    leaders: Vec<Leader>,
    /// The fastest of earlier runs, with their schedules' digests, fastest first. They have yet to be built again.
    veterans: Vec<(f64, Digest, Choices)>,
    /// The adjusted time of each machine code that has run.
    codes: HashMap<Digest, Option<f64>>,
    failures: Vec<Failure>,
    /// Whether even the payload as it is has failed.
    has_no_fallback: bool,
    /// What the leader took when it last ran.
    pace: f64,
    /// How long the first batch took to build, and a trial in the latest to build and time.
    first_build: Option<Duration>,
    trial_cost: Duration,
    /// The time that has been spent here, and the best after each improvement with the time until then.
    spent: Duration,
    progress: Vec<(Duration, f64)>,
}

fn misses(measurement: &Measurement) -> Option<f64> {
    /// A miss in the last level costs about as much as this many in the first.
    const DISTANCE: f64 = 16.0;
    let count = |name| measurement.counters.get(name).copied();
    count("l1d_misses").map(|near| near + DISTANCE * count("llc_misses").unwrap_or(0.0))
}

impl Search {
    pub fn new(space: Space, strategy: Strategy, seed: u64, seeds: Vec<Choices>, cores: usize) -> Search {
        Search {
            space,
            proposer: Proposer::new(strategy, seed, seeds),
            cores,
            queue: VecDeque::new(),
            leaders: Vec::new(),
            veterans: Vec::new(),
            codes: HashMap::new(),
            failures: Vec::new(),
            has_no_fallback: false,
            pace: 0.0,
            first_build: None,
            trial_cost: Duration::ZERO,
            spent: Duration::ZERO,
            progress: Vec::new(),
        }
    }

    /// Learns from a trial of an earlier run, which is then not made again. That run's winner comes first.
    pub fn resume(&mut self, trial: Trial, has_won: bool) {
        // Until one works, what stops a candidate is the budget, which may be larger now.
        if trial.outcome == Outcome::TimedOut && self.veterans.is_empty() {
            return;
        }
        let Some(schedule) = trial.schedule.filter(|schedule| self.proposer.is_new(*schedule)) else { return };
        self.proposer.observe(&trial.choices, trial.adjusted_seconds, misses(&trial.measurement));
        self.codes.extend(trial.code.map(|code| (code, trial.adjusted_seconds)));
        let Some(seconds) = trial.adjusted_seconds.filter(|_| trial.outcome == Outcome::Timed) else {
            let error = Diagnostic::error(None, trial.reason.unwrap_or_default()).context("in an earlier run");
            return self.failures.extend(self.failures.is_empty().then_some(Failure { outcome: trial.outcome, error }));
        };
        let seconds = if has_won { -seconds } else { seconds };
        self.veterans
            .insert(self.veterans.partition_point(|other| other.0 <= seconds), (seconds, schedule, trial.choices));
        self.veterans.truncate(LEADERS);
    }

    pub fn best(&self) -> Option<&Leader> {
        self.leaders.first()
    }

    /// The gain, as a logarithm, that a further second may bring: what the last half of the time brought, and a little.
    pub fn promise(&self) -> f64 {
        let halfway = self.progress.iter().rfind(|(time, _)| *time <= self.spent / 2).or(self.progress.first());
        let gain = halfway.zip(self.best()).map_or(0.0, |((_, then), now)| (then / now.seconds).ln().clamp(0.0, 0.2));
        (gain + HOPE) / self.spent.as_secs_f64()
    }

    fn first_failure(&self) -> Option<Diagnostic> {
        self.failures.first().map(|failure| failure.error.clone())
    }

    /// Whether so much has failed, or taken so long to fail, that the payload as it is should be tried next.
    fn needs_fallback(&self) -> bool {
        let has_stalled = self.failures.iter().any(|failure| failure.outcome == Outcome::TimedOut);
        has_stalled || self.failures.len() >= FAILURES_BEFORE_FALLBACK
    }

    fn is_unscheduled(&self, choices: &Choices) -> bool {
        self.space.unscheduled().is_some_and(|plain| plain.choices() == *choices)
    }

    /// Why the first candidate failed, if the payload as it is has stayed the best since.
    pub fn reason_for_fallback(&self) -> Option<Diagnostic> {
        self.best().filter(|best| self.is_unscheduled(&best.choices)).and_then(|_| self.first_failure())
    }

    /// The next trials for one of `runners`. `None` if all have been proposed.
    fn next_batch(&mut self, slot: Slot, runners: usize) -> Option<VecDeque<Candidate>> {
        let left = slot.deadline.saturating_duration_since(Instant::now());
        let room = left.div_duration_f64(self.trial_cost) as usize;
        let count = if room > PLENTY as usize { 2 * self.cores } else { self.cores.min(room) };
        let count = if self.leaders.is_empty() { 1 } else { count.max(1) };
        if self.queue.is_empty() {
            let mut batch = self.proposer.propose(&self.space, count, runners.div_ceil(RATINGS_PER_ROUND));
            // The payload as it is competes too, unless finding out that it is far slower would take too long.
            let is_due = match self.best() {
                Some(best) => best.seconds * UNSCHEDULED_ROOM < left.as_secs_f64() || batch.is_none(),
                None => batch.is_none() || self.needs_fallback(),
            };
            if let Some(plain) = self.space.unscheduled().filter(|plain| is_due && self.proposer.is_new(plain.digest)) {
                let batch = batch.get_or_insert_default();
                batch.insert(if self.leaders.is_empty() { 0 } else { batch.len() }, plain);
            }
            self.queue = batch?.into();
        }
        Some(self.queue.drain(..count.min(self.queue.len())).collect())
    }

    fn admit(&mut self, timed: Leader, log: &mut impl Log) -> Result<(), Diagnostic> {
        let position = self.leaders.partition_point(|other| other.seconds <= timed.seconds);
        if position == 0 {
            log.new_best(&timed)?;
            self.pace = timed.measurement.seconds().median;
            self.progress.push((self.spent, timed.seconds));
        }
        self.leaders.insert(position, timed);
        // A chain of lucky races can lead away from the best. So those with the fastest times of their own stay too.
        let own = |leader: &Leader| leader.measurement.seconds().median;
        let is_anchor =
            |leader: &Leader| self.leaders.iter().filter(|other| own(other) <= own(leader)).count() <= ANCHORS;
        if let Some(last) =
            self.leaders.iter().rposition(|leader| !is_anchor(leader)).filter(|_| self.leaders.len() > LEADERS)
        {
            self.leaders.remove(last);
        }
        Ok(())
    }
}
