//! The search loop: asks the strategy, has a runner measure, and keeps the best.

mod strategy;
#[cfg(test)]
mod tests;

use crate::generate::{Candidate, Choices, Space};
use crate::measure::{Effort, Measurement};
use crate::records::{CPU_ATTRIBUTE, NUMERICS_ATTRIBUTE, Outcome, Stop};
use crate::schedule;
use crate::worker::{Failure, Reply, Request};
use sched_interpreter::Diagnostic;
use std::time::{Duration, Instant};
use strategy::Descent;

const TRIAL_EFFORT: Effort = Effort { turns: 2, turn: Duration::from_millis(4) };
/// A candidate this much slower than the best so far is not timed in full.
const CUTOFF: f64 = 1.15;
/// How many of the fastest are timed again at the end, side by side. The fastest of many single
/// measurements is more often lucky than best.
const FINALISTS: usize = 5;
const FINAL_TURNS: u32 = 7;
/// The share of the budget that is kept for that, and the most time.
const FINAL_SHARE: f64 = 0.12;
const FINAL_LIMIT: Duration = Duration::from_secs(20);
/// After this many failures and no success, the payload as it is becomes the result to beat.
const FAILURES_BEFORE_FALLBACK: usize = 4;

/// The budget must have room for this many calls of the best kernel before the unscheduled payload is tried.
const UNSCHEDULED_ROOM: f64 = 400.0;

/// Builds, checks and times schedules. An error means that the runner itself is lost.
pub trait Runner {
    async fn run(&mut self, request: Request) -> Result<Reply, Diagnostic>;
}

/// A candidate that gave the right results.
#[derive(Clone)]
pub struct Timed {
    pub choices: Choices,
    pub schedule: String,
    pub measurement: Measurement,
    /// How long its trial took.
    cost: Duration,
}

impl Timed {
    fn seconds(&self) -> f64 {
        self.measurement.seconds().median
    }
}

/// Hears of each trial as it ends. An error ends the search.
pub trait Log {
    fn trial(&mut self, choices: &Choices, result: Result<&Measurement, &Failure>) -> Result<(), Diagnostic>;
    fn new_best(&mut self, best: &Timed) -> Result<(), Diagnostic>;
}

pub struct Search<'a> {
    space: &'a Space,
    strategy: Descent,
    /// The fastest few, fastest first.
    leaders: Vec<Timed>,
    failures: Vec<Failure>,
}

impl<'a> Search<'a> {
    pub fn new(space: &'a Space, seed: u64, first: Option<Choices>) -> Self {
        Search { space, strategy: Descent::new(seed, first), leaders: Vec::new(), failures: Vec::new() }
    }

    pub fn best(&self) -> Option<&Timed> {
        self.leaders.first()
    }

    /// Searches until `end`, or for as long as it takes to find one right schedule.
    pub async fn run(
        &mut self,
        end: Instant,
        runner: &mut impl Runner,
        log: &mut impl Log,
    ) -> Result<Stop, Diagnostic> {
        let reserve = end.saturating_duration_since(Instant::now()).mul_f64(FINAL_SHARE).min(FINAL_LIMIT);
        let mut tried_unscheduled = false;
        let stop = loop {
            let left = end.saturating_duration_since(Instant::now()).saturating_sub(reserve);
            if self.best().is_some_and(|best| left < best.cost) {
                break Stop::Budget;
            }
            let proposal = self.strategy.propose(self.space);
            if self.best().is_none() && (proposal.is_none() || self.failures.len() == FAILURES_BEFORE_FALLBACK) {
                tried_unscheduled = true;
                self.try_candidate(self.space.unscheduled(), left, runner, log).await?;
                if self.best().is_none() {
                    return Err(self.failures.pop().expect("the trial failed").error);
                }
            }
            match proposal {
                Some(candidate) => self.try_candidate(candidate, left, runner, log).await?,
                None => break Stop::Exhausted,
            }
            // The payload as it is competes too, unless finding out that it is far slower would take too long.
            if !tried_unscheduled
                && self.best().is_some_and(|best| {
                    best.seconds() * UNSCHEDULED_ROOM + best.cost.as_secs_f64() < left.as_secs_f64() / 2.0
                })
            {
                tried_unscheduled = true;
                self.try_candidate(self.space.unscheduled(), left / 2, runner, log).await?;
            }
        };
        self.run_off(end.saturating_duration_since(Instant::now()).min(reserve * 2), runner).await?;
        Ok(stop)
    }

    async fn try_candidate(
        &mut self,
        candidate: Candidate,
        left: Duration,
        runner: &mut impl Runner,
        log: &mut impl Log,
    ) -> Result<(), Diagnostic> {
        let target = &self.space.target;
        let tuned_for = [(NUMERICS_ATTRIBUTE, target.numerics.to_string()), (CPU_ATTRIBUTE, target.cpu.name.clone())];
        let schedule = schedule::print(&candidate.plan, &tuned_for);
        let choices = candidate
            .decisions
            .iter()
            .map(|decision| (decision.name.clone(), decision.options[decision.chosen].clone()))
            .collect();
        let cutoff = self.best().map(|best| Duration::from_secs_f64(best.seconds() * CUTOFF));
        let request =
            Request { schedules: vec![schedule.clone()], effort: TRIAL_EFFORT, cutoff, deadline: cutoff.map(|_| left) };
        let start = Instant::now();
        let result = runner.run(request).await?.map(|mut measurements| measurements.remove(0));
        log.trial(&choices, result.as_ref())?;
        self.strategy
            .observe(candidate.decisions, result.as_ref().ok().map(|measurement| measurement.seconds().median));
        match result {
            Ok(measurement) => {
                let timed = Timed { choices, schedule, measurement, cost: start.elapsed() };
                let position = self.leaders.partition_point(|other| other.seconds() <= timed.seconds());
                if position == 0 {
                    log.new_best(&timed)?;
                }
                self.leaders.insert(position, timed);
                self.leaders.truncate(FINALISTS);
            }
            Err(failure) if self.leaders.is_empty() => self.failures.push(failure),
            Err(_) => {}
        }
        Ok(())
    }

    /// Times as many leaders again as `allowed` has room for, and ranks them by the fresh samples.
    async fn run_off(&mut self, allowed: Duration, runner: &mut impl Runner) -> Result<(), Diagnostic> {
        let Some(best) = self.best() else { return Ok(()) };
        let (call, limit) = (Duration::from_secs_f64(best.seconds()), best.seconds() * CUTOFF);
        let each = best.cost + (call + TRIAL_EFFORT.turn) * FINAL_TURNS;
        let close = self.leaders.iter().filter(|leader| leader.seconds() <= limit).count();
        let count = close.min((0.8 * allowed.div_duration_f64(each)) as usize);
        if count == 0 {
            return Ok(());
        }
        let spare = (allowed / count as u32).saturating_sub(each) / (2 * FINAL_TURNS);
        let effort = Effort { turns: FINAL_TURNS, turn: (TRIAL_EFFORT.turn + spare).min(Duration::from_millis(40)) };
        let schedules = self.leaders[..count].iter().map(|leader| leader.schedule.clone()).collect();
        match runner.run(Request { schedules, effort, cutoff: None, deadline: Some(allowed) }).await? {
            Ok(measurements) => {
                self.leaders.truncate(count);
                self.leaders.iter_mut().zip(measurements).for_each(|(leader, fresh)| leader.measurement = fresh);
                self.leaders.sort_by(|a, b| a.seconds().total_cmp(&b.seconds()));
                Ok(())
            }
            Err(Failure { outcome: Outcome::TimedOut, .. }) => Ok(()),
            Err(failure) => Err(failure.error.context("a schedule that had passed its check failed it when run again")),
        }
    }
}
