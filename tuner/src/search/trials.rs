//! Keeps every runner busy with a batch of trials. Each candidate races a leader on its own runner, so only the ratio
//! of two times from one machine enters the ranking.

use super::{
    BUILD_PATIENCE, Ended, FAILURES_BEFORE_FALLBACK, FIRST_BUILD_PATIENCE, LEAST_GAIN, Leader, Log, PLENTY, RACE,
    Search, Slot, misses,
};
use crate::measure::{Effort, Measurement};
use crate::records::{Outcome, Stop};
use crate::space::Candidate;
use crate::worker::{Build, Built, Failure, Runner, Runners, Time};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use sched_ir::{Diagnostic, Source};
use std::cell::{Cell, RefCell, RefMut};
use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// One slot of a search, as the batches that are under way share it.
struct Shift<'a, L> {
    search: RefCell<&'a mut Search>,
    log: RefCell<&'a mut L>,
    slot: Slot,
    /// Whether the deadline has cut work short. What it cut is no trial, and a later run may try it.
    is_cut: Cell<bool>,
}

impl Search {
    /// Searches until the slot ends, or for as long as it takes to find one right schedule. Returns why the search
    /// is over, if it is.
    pub async fn advance(
        &mut self,
        slot: Slot,
        mut runners: impl Runners,
        log: &mut impl Log,
    ) -> Result<Option<Stop>, Diagnostic> {
        let shift = Shift { search: RefCell::new(self), log: RefCell::new(log), slot, is_cut: Cell::new(false) };
        let (mut busy, mut free, mut lap) = (FuturesUnordered::new(), Vec::new(), Instant::now());
        // Whether there is nothing to propose until a batch ends.
        let mut is_starved = false;
        loop {
            shift.search().spent += std::mem::replace(&mut lap, Instant::now()).elapsed();
            let (ending, has_leader) = (shift.ending(), shift.search().best().is_some());
            let is_open = ending.is_none();
            if let Some(ending) = ending.filter(|_| busy.is_empty()) {
                return ending;
            }
            // Until one candidate works, the others have nothing to race.
            let may_begin = is_open && !is_starved && !free.is_empty() && (has_leader || busy.is_empty());
            tokio::select! {
                biased;
                Some(runner) = busy.next() => {
                    free.extend(runner?);
                    is_starved = false;
                }
                runner = runners.next(), if is_open => free.push(runner?),
                // Proposing comes after every answer that has arrived, as each of those keeps a runner waiting.
                () = tokio::task::yield_now(), if may_begin => {
                    let is_restoring = !shift.search().veterans.is_empty();
                    let runners = busy.len() + free.len();
                    match if is_restoring { Some(VecDeque::new()) } else { shift.search().next_batch(slot, runners) } {
                        Some(batch) => busy.push(shift.work(free.remove(0), batch)),
                        None if busy.is_empty() => return shift.search().exhaustion(),
                        None => is_starved = true,
                    }
                }
                () = tokio::time::sleep_until(slot.end.min(slot.deadline).into()), if busy.is_empty() && has_leader => {}
            }
        }
    }

    fn exhaustion(&self) -> Result<Option<Stop>, Diagnostic> {
        let nothing = || Diagnostic::error(None, "no schedule of the earlier runs works any more");
        if self.leaders.is_empty() {
            Err(self.first_failure().unwrap_or_else(nothing))
        } else {
            Ok(Some(Stop::Exhausted))
        }
    }
}

/// Has `runner` build those of `leaders` that others built. Returns whether it now holds all.
pub async fn fetch(leaders: &mut [Leader], runner: &mut impl Runner, deadline: Duration) -> Result<bool, Diagnostic> {
    let keep = leaders.iter().map(|leader| leader.built.code).collect();
    let missing: Vec<_> = leaders.iter_mut().filter(|leader| !runner.holds(leader.built.code)).collect();
    if !missing.is_empty() {
        let schedules = missing.iter().map(|leader| leader.source.clone()).collect();
        let all = runner.build(Build { schedules, keep, each: deadline, deadline }).await?;
        for (leader, built) in missing.into_iter().zip(all) {
            let Ok(built) = built else { return Ok(false) };
            leader.built = built;
        }
    }
    Ok(true)
}

impl<'a, L: Log> Shift<'a, L> {
    fn search(&self) -> RefMut<'_, &'a mut Search> {
        self.search.borrow_mut()
    }

    /// The result of the slot, if no further work is to begin.
    fn ending(&self) -> Option<Result<Option<Stop>, Diagnostic>> {
        let (search, now) = (self.search(), Instant::now());
        let left = self.slot.deadline.saturating_duration_since(now);
        match search.best() {
            Some(_) if self.is_cut.get() || left < search.trial_cost.max(Duration::from_millis(1)) => {
                Some(Ok(Some(Stop::Budget)))
            }
            Some(_) => (now >= self.slot.end).then_some(Ok(None)),
            None if left.is_zero() && search.has_no_fallback => Some(search.exhaustion()),
            None if self.slot.is_strict && left.is_zero() => {
                let late = Diagnostic::error(None, "no candidate was built, checked and timed within the budget");
                Some(Err(search
                    .first_failure()
                    .into_iter()
                    .fold(late, Diagnostic::caused_by)
                    .with_help("raise `--budget`")))
            }
            None => None,
        }
    }

    /// How long work may take from now on.
    fn allowed(&self) -> Duration {
        let is_bound = self.slot.is_strict || self.search().best().is_some();
        if is_bound { self.slot.deadline.saturating_duration_since(Instant::now()) } else { Duration::MAX }
    }

    /// Returns the runner, unless it is lost. What it leaves of `batch` goes to another.
    async fn work<R: Runner>(&self, mut runner: R, mut batch: VecDeque<Candidate>) -> Result<Option<R>, Diagnostic> {
        let (start, count) = (Instant::now(), batch.len() as u32);
        let outcome =
            if count == 0 { self.restore(&mut runner).await } else { self.try_all(&mut batch, &mut runner).await };
        let mut search = self.search();
        batch.append(&mut search.queue);
        search.queue = batch;
        match outcome {
            Err(_) if runner.is_replaceable() => return Ok(None),
            outcome => outcome?,
        }
        search.trial_cost = start.elapsed().checked_div(count).unwrap_or(search.trial_cost);
        Ok(Some(runner))
    }

    /// Builds `schedules`. Also gives a leader that the runner then holds, if there is any.
    async fn build(
        &self,
        mut schedules: Vec<Source>,
        may_give_up: bool,
        runner: &mut impl Runner,
    ) -> Result<(Vec<Result<Built, Failure>>, Option<Leader>), Diagnostic> {
        let (start, deadline, mut rival) = (Instant::now(), self.allowed(), self.search().best().cloned());
        let first_build = self.search().first_build;
        let ops = self.search().space.op_count();
        let each = match first_build.filter(|_| rival.is_some()) {
            Some(first) => (first * BUILD_PATIENCE.0).max(BUILD_PATIENCE.1),
            // One that hangs must leave time for another.
            None if may_give_up && let Some(ops) = ops => {
                let patience = FIRST_BUILD_PATIENCE.0 + FIRST_BUILD_PATIENCE.1 * ops as u32;
                (self.slot.deadline.saturating_duration_since(start) / 2).max(patience)
            }
            None => deadline / 2,
        };
        let missing = rival.as_ref().filter(|rival| !runner.holds(rival.built.code)).map(|rival| rival.source.clone());
        let (keep, is_missing) =
            (self.search().leaders.iter().map(|leader| leader.built.code).collect(), missing.is_some());
        schedules.splice(0..0, missing);
        let mut built = runner.build(Build { schedules, keep, each, deadline }).await?;
        if is_missing {
            rival = built.remove(0).ok().zip(rival).map(|(built, rival)| Leader { built, ..rival });
        }
        let first = &mut self.search().first_build;
        *first = first.or(built.iter().any(Result::is_ok).then(|| start.elapsed()));
        Ok((built, rival))
    }

    /// Builds and checks the fastest of earlier runs again: the first that still works, and the others if there is time.
    async fn restore(&self, runner: &mut impl Runner) -> Result<(), Diagnostic> {
        let veterans = std::mem::take(&mut self.search().veterans);
        let fastest = veterans.iter().map(|(seconds, ..)| seconds.abs()).fold(f64::INFINITY, f64::min);
        for (position, (seconds, schedule, choices)) in veterans.iter().cloned().enumerate() {
            let (candidate, start) = (self.search().space.candidate(&choices), Instant::now());
            let needed = PLENTY * self.search().trial_cost / 4;
            if candidate.digest != schedule || (self.allowed() < needed && self.search().best().is_some()) {
                continue;
            }
            let source = self.search().space.schedule(&candidate);
            let timed = async {
                let Ok(built) = self.build(vec![source.clone()], false, runner).await?.0.remove(0) else {
                    return Ok(None);
                };
                let (effort, deadline) = (Effort { rounds: 1, ..RACE }, self.allowed());
                let measurements =
                    runner.time(Time { codes: vec![built.code], effort, to_beat: None, deadline }).await?;
                Ok::<_, Diagnostic>(measurements.ok().map(|mut measurements| (built, measurements.remove(0))))
            };
            let timed = timed.await.inspect_err(|_| self.search().veterans = veterans[position..].to_vec())?;
            let Some((built, measurement)) = timed else { continue };
            self.search().trial_cost = start.elapsed();
            let leader = Leader { choices, source, built, measurement, seconds: seconds.max(fastest) };
            self.search().admit(leader, *self.log.borrow_mut())?;
        }
        Ok(())
    }

    /// Takes each candidate out of `batch` once its trial has ended.
    async fn try_all(&self, batch: &mut VecDeque<Candidate>, runner: &mut impl Runner) -> Result<(), Diagnostic> {
        let sources: Vec<_> = batch.iter().map(|candidate| self.search().space.schedule(candidate)).collect();
        let is_fallback = self.search().best().is_none() && self.search().is_unscheduled(&batch[0].choices());
        let may_give_up = !is_fallback && !self.search().has_no_fallback;
        let (all, rival) = self.build(sources.clone(), may_give_up, runner).await?;
        for (source, built) in sources.into_iter().zip(all) {
            let fault = batch[0].fault().map(|message| Diagnostic::error(None, message));
            let built = fault.map_or(built, |error| Err(Failure { outcome: Outcome::Crashed, error }));
            let (choices, code) = (batch[0].choices(), built.as_ref().ok().map(|built| built.code));
            let mut trial = Ended {
                choices: choices.clone(),
                schedule: batch[0].digest,
                code,
                outcome: Outcome::Timed,
                reason: None,
                adjusted_seconds: None,
                measurement: Measurement::default(),
            };
            let known = code.and_then(|code| self.search().codes.get(&code).copied());
            let held = self.search().leaders.iter().find(|leader| runner.holds(leader.built.code)).cloned();
            let rival = held.or_else(|| rival.clone());
            let result = match (built, known) {
                _ if self.allowed().is_zero() => break,
                // Building the leader has failed here, which may not happen again.
                _ if rival.is_none() && self.search().best().is_some() => break,
                (Err(failure), _) => Err(failure),
                (Ok(built), None) => self.race(&built, rival, runner).await?.map(|(measurement, seconds)| {
                    (trial.adjusted_seconds, trial.measurement) = (Some(seconds), measurement.clone());
                    Some(Leader { choices: choices.clone(), source, built, measurement, seconds })
                }),
                (Ok(_), Some(seconds)) => {
                    (trial.outcome, trial.adjusted_seconds) = (Outcome::Duplicate, seconds);
                    Ok(None)
                }
            };
            match &result {
                Err(Failure { outcome: Outcome::TimedOut, .. }) if self.allowed().is_zero() => break,
                Err(failure) => (trial.outcome, trial.reason) = (failure.outcome, Some(failure.error.message.clone())),
                Ok(_) => {}
            }
            batch.pop_front();
            let (mut search, mut log) = (self.search(), self.log.borrow_mut());
            search.codes.extend(code.map(|code| (code, trial.adjusted_seconds)));
            search.proposer.observe(&choices, trial.adjusted_seconds, misses(&trial.measurement));
            log.trial(trial)?;
            search.has_no_fallback |= is_fallback && result.is_err();
            match result {
                Ok(Some(timed)) => search.admit(timed, *log)?,
                Err(failure) if search.leaders.is_empty() && search.failures.len() < FAILURES_BEFORE_FALLBACK => {
                    search.failures.push(failure)
                }
                _ => {}
            }
        }
        self.is_cut.set(self.is_cut.get() || self.allowed().is_zero());
        Ok(())
    }

    /// Checks a candidate and times it against `rival`. Gives its measurement and its adjusted time.
    async fn race(
        &self,
        built: &Built,
        rival: Option<Leader>,
        runner: &mut impl Runner,
    ) -> Result<Result<(Measurement, f64), Failure>, Diagnostic> {
        let codes = [built.code].into_iter().chain(rival.as_ref().map(|rival| rival.built.code)).collect();
        let (allowed, pace) = (self.allowed(), self.search().pace);
        let (to_beat, left) = (
            rival.as_ref().map(|_| Duration::from_secs_f64(pace)),
            self.slot.deadline.saturating_duration_since(Instant::now()),
        );
        let effort = Effort { limit: RACE.limit.min(allowed.min(left) / 8).max(RACE.turn * 20), ..RACE };
        let deadline = if rival.is_none() { allowed / 2 } else { allowed };
        Ok(runner.time(Time { codes, effort, to_beat, deadline }).await?.map(|mut measurements| {
            let (measurement, best) = (measurements.remove(0), rival.map(|rival| rival.seconds));
            let own = measurement.seconds().median;
            let ratio = measurements.first().map_or(own / pace, |other| measurement.over(other).median);
            self.search().pace = measurements.first().map_or(pace, |other| other.seconds().median);
            // Lucky ratios would add up. So a new leader gains only as much as its own time shows, too.
            (measurement, best.map_or(own, |best| (best * ratio).max(own.min(best * ratio.max(LEAST_GAIN)))))
        }))
    }
}
