//! What a search knows: its leaders, its failures, and the candidates that are to be tried next.

use super::strategy::{Proposer, Strategy};
use crate::deadline::until;
use crate::measure::{Effort, Measurement};
use crate::records::{Digest, Outcome, Trial};
use crate::space::{Candidate, Space};
use crate::worker::{Built, Failure};
use sched_ir::{Diagnostic, Source};
use sched_planner::generate::Choices;
use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

/// How long a candidate is timed beside the leader.
pub const RACE: Effort = Effort { rounds: 5, turn: Duration::from_millis(2), limit: Duration::from_secs(3) };
/// How many of the fastest candidates are kept for the finals.
const LEADERS: usize = 6;
/// How many of the leaders are kept for their own times, whatever their races said.
const ANCHORS: usize = 2;
/// After this many failures and no success, the payload as it is becomes the result to beat.
pub(super) const FAILURES_BEFORE_FALLBACK: usize = 4;
/// The time that is left must hold this many calls of the best kernel before the unscheduled payload is tried.
const UNSCHEDULED_ROOM: f64 = 800.0;
/// While there is time for this many more trials, a batch has two for each core: fewer cores then wait.
pub(super) const PLENTY: u32 = 60;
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

/// A fast candidate of an earlier run, which has yet to be built again.
#[derive(Clone)]
pub(super) struct Veteran {
    /// Its adjusted time. The winner's is negated, so that it sorts first.
    pub seconds: f64,
    pub schedule: Digest,
    pub choices: Choices,
}

/// The search of one payload.
pub struct Search {
    pub space: Space,
    proposer: Proposer,
    cores: usize,
    /// Candidates that have been proposed and wait for a runner.
    pub(super) queue: VecDeque<Candidate>,
    /// The fastest few candidates, fastest first.
    pub(super) leaders: Vec<Leader>,
    /// The fastest few candidates of earlier runs, fastest first.
    pub(super) veterans: Vec<Veteran>,
    /// The adjusted time of each machine code that has run.
    pub(super) codes: HashMap<Digest, Option<f64>>,
    /// The first few failures before any success.
    failures: Vec<Failure>,
    /// Whether even the payload as it is has failed.
    pub(super) has_no_fallback: bool,
    /// The seconds that the leader took when it last ran.
    pub(super) pace: f64,
    /// How long the first batch with a success took to build.
    pub(super) first_build: Option<Duration>,
    /// How long a trial of the latest batch took to build and time.
    pub(super) trial_cost: Duration,
    /// The time that this search has taken so far.
    pub(super) spent: Duration,
    /// For each improvement, the time that had been spent and the new best time.
    progress: Vec<(Duration, f64)>,
}

/// The cache misses of a kernel as one figure, if the machine counts them.
fn misses(measurement: &Measurement) -> Option<f64> {
    /// A miss in the last level costs about as much as this many in the first.
    const DISTANCE: f64 = 16.0;
    let first_level = measurement.counters.get("l1d_misses")?;
    let last_level = measurement.counters.get("llc_misses").unwrap_or(&0.0);
    Some(first_level + DISTANCE * last_level)
}

impl Leader {
    /// Its median time as it was measured, with no adjustment.
    pub fn own_seconds(&self) -> f64 {
        self.measurement.seconds().median
    }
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
        let Some(schedule) = trial.schedule else { return };
        if !self.proposer.is_new(schedule) {
            return;
        }
        self.observe(&trial.choices, trial.code, trial.adjusted_seconds, &trial.measurement);
        if let (Outcome::Timed, Some(seconds)) = (trial.outcome, trial.adjusted_seconds) {
            let seconds = if has_won { -seconds } else { seconds };
            let position = self.veterans.partition_point(|other| other.seconds <= seconds);
            self.veterans.insert(position, Veteran { seconds, schedule, choices: trial.choices });
            self.veterans.truncate(LEADERS);
        } else if self.failures.is_empty() {
            let error = Diagnostic::error(None, trial.reason.unwrap_or_default()).context("in an earlier run");
            self.failures.push(Failure { outcome: trial.outcome, error });
        }
    }

    /// Tells the strategy of a trial, and remembers the time of its code.
    pub(super) fn observe(
        &mut self,
        choices: &Choices,
        code: Option<Digest>,
        seconds: Option<f64>,
        measurement: &Measurement,
    ) {
        self.proposer.observe(choices, seconds, misses(measurement));
        if let Some(code) = code {
            self.codes.insert(code, seconds);
        }
    }

    pub fn best(&self) -> Option<&Leader> {
        self.leaders.first()
    }

    /// The gain, as a logarithm, that a further second may bring: what the last half of the time brought, and a little.
    pub fn promise(&self) -> f64 {
        let halfway = self.progress.iter().rfind(|(time, _)| *time <= self.spent / 2).or(self.progress.first());
        let gain = match (halfway, self.best()) {
            (Some((_, seconds_then)), Some(best)) => (seconds_then / best.seconds).ln().clamp(0.0, 0.2),
            _ => 0.0,
        };
        (gain + HOPE) / self.spent.as_secs_f64()
    }

    /// Keeps a failure, if it may explain why the search finds nothing.
    pub(super) fn note_failure(&mut self, failure: Failure) {
        if self.leaders.is_empty() && self.failures.len() < FAILURES_BEFORE_FALLBACK {
            self.failures.push(failure);
        }
    }

    pub(super) fn first_failure(&self) -> Option<Diagnostic> {
        self.failures.first().map(|failure| failure.error.clone())
    }

    /// Whether so much has failed, or taken so long to fail, that the payload as it is should be tried next.
    fn needs_fallback(&self) -> bool {
        let has_stalled = self.failures.iter().any(|failure| failure.outcome == Outcome::TimedOut);
        has_stalled || self.failures.len() >= FAILURES_BEFORE_FALLBACK
    }

    pub(super) fn is_unscheduled(&self, choices: &Choices) -> bool {
        self.space.unscheduled().is_some_and(|plain| plain.choices() == *choices)
    }

    /// Why the first candidate failed, if the payload as it is has stayed the best since.
    pub fn reason_for_fallback(&self) -> Option<Diagnostic> {
        if self.is_unscheduled(&self.best()?.choices) { self.first_failure() } else { None }
    }

    /// The next trials for one of `runners`. `None` if all have been proposed.
    pub(super) fn next_batch(&mut self, slot: Slot, runners: usize) -> Option<VecDeque<Candidate>> {
        let left = until(slot.deadline);
        let count = self.batch_size(left);
        if self.queue.is_empty() {
            self.queue = self.propose(count, runners, left)?.into();
        }
        Some(self.queue.drain(..count.min(self.queue.len())).collect())
    }

    fn batch_size(&self, left: Duration) -> usize {
        if self.leaders.is_empty() {
            return 1;
        }
        let room = left.div_duration_f64(self.trial_cost) as usize;
        let count = if room > PLENTY as usize { 2 * self.cores } else { self.cores.min(room) };
        count.max(1)
    }

    /// The strategy's next candidates, with the payload as it is if its turn has come.
    fn propose(&mut self, count: usize, runners: usize, left: Duration) -> Option<Vec<Candidate>> {
        // A fault of one form is likely to be in all of its candidates.
        if self.leaders.is_empty()
            && self.first_failure().is_some()
            && let Some(as_written) = self.space.as_written()
            && self.proposer.is_new(as_written.digest)
        {
            return Some(vec![as_written]);
        }
        let batch = self.proposer.propose(&self.space, count, runners.div_ceil(RATINGS_PER_ROUND));
        // The payload as it is competes too, unless finding out that it is far slower would take too long.
        let is_due = match self.best() {
            Some(best) => best.seconds * UNSCHEDULED_ROOM < left.as_secs_f64(),
            None => self.needs_fallback(),
        };
        if (is_due || batch.is_none())
            && let Some(plain) = self.space.unscheduled()
            && self.proposer.is_new(plain.digest)
        {
            let mut batch = batch.unwrap_or_default();
            batch.insert(if self.leaders.is_empty() { 0 } else { batch.len() }, plain);
            return Some(batch);
        }
        batch
    }

    /// Ranks a candidate among the leaders, and drops the last of them if there are too many.
    pub(super) fn admit(&mut self, timed: Leader, log: &mut impl Log) -> Result<(), Diagnostic> {
        let position = self.leaders.partition_point(|other| other.seconds <= timed.seconds);
        if position == 0 {
            log.new_best(&timed)?;
            self.pace = timed.own_seconds();
            self.progress.push((self.spent, timed.seconds));
        }
        self.leaders.insert(position, timed);
        if self.leaders.len() > LEADERS
            && let Some(last) = self.leaders.iter().rposition(|leader| !self.is_anchor(leader))
        {
            self.leaders.remove(last);
        }
        Ok(())
    }

    /// A chain of lucky races can lead away from the best. So the leaders with the fastest times of their own stay too.
    fn is_anchor(&self, leader: &Leader) -> bool {
        self.leaders.iter().filter(|other| other.own_seconds() <= leader.own_seconds()).count() <= ANCHORS
    }
}
