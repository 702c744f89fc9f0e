//! The search of one payload: asks the strategy, has a runner build and time, and keeps the best.
//!
//! The machine's speed drifts. So a candidate that comes close is timed beside the leader, and gets the leader's
//! time scaled by their ratio.

mod finals;
mod model;
mod strategy;
#[cfg(test)]
mod tests;

pub use strategy::Strategy;

use crate::generate::Choices;
use crate::measure::{Effort, Measurement};
use crate::records::{Digest, Outcome, Stop, Trial};
use crate::space::{Candidate, Space};
use crate::worker::{Build, Built, Failure, Runner, Time};
use sched_interpreter::Diagnostic;
use std::collections::HashMap;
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
/// A build is stopped after this many times as long as the first batch took, or after this long if that is more.
const BUILD_PATIENCE: (u32, Duration) = (15, Duration::from_secs(3));
/// The time that is left must hold this many calls of the best kernel before the unscheduled payload is tried.
const UNSCHEDULED_ROOM: f64 = 800.0;
/// While there is time for this many more trials, a batch has two for each core: fewer cores then wait.
const PLENTY: u32 = 60;
/// The gain, as a logarithm, that is expected of doubling the time of a search which has found nothing of late.
const HOPE: f64 = 0.03;

/// A candidate that gave the right results.
#[derive(Clone)]
pub struct Leader {
    pub choices: Choices,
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
    /// The fastest few, fastest first.
    leaders: Vec<Leader>,
    /// The fastest of earlier runs, with their schedules' digests, fastest first. They have yet to be built again.
    veterans: Vec<(f64, Digest, Choices)>,
    /// The adjusted time of each machine code that has run.
    codes: HashMap<Digest, Option<f64>>,
    failures: Vec<Failure>,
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
            leaders: Vec::new(),
            veterans: Vec::new(),
            codes: HashMap::new(),
            failures: Vec::new(),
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

    /// Searches until the slot ends, or for as long as it takes to find one right schedule. Returns why the search
    /// is over, if it is.
    pub async fn advance(
        &mut self,
        slot: Slot,
        runner: &mut impl Runner,
        log: &mut impl Log,
    ) -> Result<Option<Stop>, Diagnostic> {
        self.restore(slot, runner, log).await?;
        loop {
            let start = Instant::now();
            let left = slot.deadline.saturating_duration_since(start);
            match self.best() {
                Some(_) if left < self.trial_cost.max(Duration::from_millis(1)) => return Ok(Some(Stop::Budget)),
                Some(_) if start >= slot.end => return Ok(None),
                None if slot.is_strict && left.is_zero() => {
                    let late = Diagnostic::error(None, "no candidate was built, checked and timed within the budget");
                    return Err(self
                        .first_failure()
                        .into_iter()
                        .fold(late, Diagnostic::caused_by)
                        .with_help("raise `--budget`"));
                }
                _ => {}
            }
            let Some(batch) = self.next_batch(left) else {
                let nothing = || Diagnostic::error(None, "no schedule of the earlier runs works any more");
                return if self.leaders.is_empty() {
                    Err(self.first_failure().unwrap_or_else(nothing))
                } else {
                    Ok(Some(Stop::Exhausted))
                };
            };
            let is_cut = self.try_all(&batch, slot, runner, log).await?;
            self.trial_cost = start.elapsed().checked_div(batch.len() as u32).unwrap_or(self.trial_cost);
            self.spent += start.elapsed();
            if is_cut && self.best().is_some() {
                return Ok(Some(Stop::Budget));
            }
        }
    }

    fn first_failure(&self) -> Option<Diagnostic> {
        self.failures.first().map(|failure| failure.error.clone())
    }

    fn next_batch(&mut self, left: Duration) -> Option<Vec<Candidate>> {
        let room = left.div_duration_f64(self.trial_cost) as usize;
        let count = if room > PLENTY as usize { 2 * self.cores } else { self.cores.min(room) };
        let mut batch = self.proposer.propose(&self.space, if self.leaders.is_empty() { 1 } else { count.max(1) });
        // The payload as it is competes too, unless finding out that it is far slower would take too long.
        let is_due = match self.best() {
            Some(best) => best.seconds * UNSCHEDULED_ROOM < left.as_secs_f64() || batch.is_none(),
            None => batch.is_none() || self.failures.len() >= FAILURES_BEFORE_FALLBACK,
        };
        if let Some(plain) = self.space.unscheduled().filter(|plain| is_due && self.proposer.is_new(plain.digest)) {
            batch.get_or_insert_default().push(plain);
        }
        batch
    }

    /// How long work may take from now on.
    fn allowed(&self, slot: Slot) -> Duration {
        let is_bound = slot.is_strict || !self.leaders.is_empty();
        if is_bound { slot.deadline.saturating_duration_since(Instant::now()) } else { Duration::MAX }
    }

    async fn build(
        &mut self,
        batch: &[Candidate],
        slot: Slot,
        runner: &mut impl Runner,
    ) -> Result<Vec<Result<Built, Failure>>, Diagnostic> {
        let (start, deadline) = (Instant::now(), self.allowed(slot));
        let each = match self.first_build.filter(|_| !self.leaders.is_empty()) {
            Some(first) => (first * BUILD_PATIENCE.0).max(BUILD_PATIENCE.1),
            // One that hangs must leave time for another.
            None => deadline / 2,
        };
        let schedules = batch.iter().map(|candidate| self.space.schedule(candidate)).collect();
        let keep = self.leaders.iter().map(|leader| leader.built.code).collect();
        let built = runner.build(Build { schedules, keep, each, deadline }).await?;
        self.first_build = self.first_build.or(built.iter().any(Result::is_ok).then(|| start.elapsed()));
        Ok(built)
    }

    /// Builds and checks the fastest of earlier runs again: the first that still works, and the others if there is time.
    async fn restore(&mut self, slot: Slot, runner: &mut impl Runner, log: &mut impl Log) -> Result<(), Diagnostic> {
        let fastest = self.veterans.iter().map(|(seconds, ..)| seconds.abs()).fold(f64::INFINITY, f64::min);
        for (seconds, schedule, choices) in std::mem::take(&mut self.veterans) {
            let candidate = self.space.candidate(&choices);
            if candidate.digest != schedule
                || (self.best().is_some() && self.allowed(slot) < PLENTY * self.trial_cost / 4)
            {
                continue;
            }
            let start = Instant::now();
            let Ok(built) = self.build(&[candidate], slot, runner).await?.remove(0) else { continue };
            let request = Time {
                codes: vec![built.code],
                effort: Effort { rounds: 1, ..RACE },
                to_beat: None,
                deadline: self.allowed(slot),
            };
            let Ok(mut measurements) = runner.time(request).await? else { continue };
            self.trial_cost = start.elapsed();
            self.admit(
                Leader { choices, built, measurement: measurements.remove(0), seconds: seconds.max(fastest) },
                log,
            )?;
        }
        Ok(())
    }

    /// Returns whether the deadline cut the work short. What it cut is no trial, and a later run may try it.
    async fn try_all(
        &mut self,
        batch: &[Candidate],
        slot: Slot,
        runner: &mut impl Runner,
        log: &mut impl Log,
    ) -> Result<bool, Diagnostic> {
        for (candidate, built) in batch.iter().zip(self.build(batch, slot, runner).await?) {
            let code = built.as_ref().ok().map(|built| built.code);
            let mut trial = Ended {
                choices: candidate.choices(),
                schedule: candidate.digest,
                code,
                outcome: Outcome::Timed,
                reason: None,
                adjusted_seconds: None,
                measurement: Measurement::default(),
            };
            let known = code.and_then(|code| self.codes.get(&code).copied());
            let result = match (built, known) {
                _ if self.allowed(slot).is_zero() => return Ok(true),
                (Err(failure), _) => Err(failure),
                (Ok(built), None) => self.race(candidate, built, slot, runner).await?.map(Some),
                (Ok(_), Some(seconds)) => {
                    (trial.outcome, trial.adjusted_seconds) = (Outcome::Duplicate, seconds);
                    Ok(None)
                }
            };
            match &result {
                Err(Failure { outcome: Outcome::TimedOut, .. }) if self.allowed(slot).is_zero() => return Ok(true),
                Err(failure) => (trial.outcome, trial.reason) = (failure.outcome, Some(failure.error.message.clone())),
                Ok(Some(timed)) => {
                    (trial.adjusted_seconds, trial.measurement) = (Some(timed.seconds), timed.measurement.clone())
                }
                Ok(None) => {}
            }
            self.codes.extend(code.map(|code| (code, trial.adjusted_seconds)));
            self.proposer.observe(&candidate.choices(), trial.adjusted_seconds, misses(&trial.measurement));
            log.trial(trial)?;
            match result {
                Ok(Some(timed)) => self.admit(timed, log)?,
                Err(failure) if self.leaders.is_empty() && self.failures.len() < FAILURES_BEFORE_FALLBACK => {
                    self.failures.push(failure)
                }
                _ => {}
            }
        }
        Ok(false)
    }

    /// Checks a candidate, and times it against the leader.
    async fn race(
        &mut self,
        candidate: &Candidate,
        built: Built,
        slot: Slot,
        runner: &mut impl Runner,
    ) -> Result<Result<Leader, Failure>, Diagnostic> {
        let codes = [built.code].into_iter().chain(self.best().map(|best| best.built.code)).collect();
        let (to_beat, allowed) = (self.best().map(|_| Duration::from_secs_f64(self.pace)), self.allowed(slot));
        let effort = Effort {
            limit: RACE
                .limit
                .min(allowed.min(slot.deadline.saturating_duration_since(Instant::now())) / 8)
                .max(RACE.turn * 20),
            ..RACE
        };
        let deadline = if self.leaders.is_empty() { allowed / 2 } else { allowed };
        Ok(runner.time(Time { codes, effort, to_beat, deadline }).await?.map(|mut measurements| {
            let (measurement, best) = (measurements.remove(0), self.best().map(|best| best.seconds));
            let own = measurement.seconds().median;
            let ratio = measurements.first().map_or(own / self.pace, |other| measurement.over(other).median);
            self.pace = measurements.first().map_or(self.pace, |other| other.seconds().median);
            // Lucky ratios would add up. So a new leader gains only as much as its own time shows, too.
            let seconds = best.map_or(own, |best| (best * ratio).max(own.min(best * ratio.max(LEAST_GAIN))));
            Leader { choices: candidate.choices(), built, measurement, seconds }
        }))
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
