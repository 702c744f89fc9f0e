//! Keeps every runner busy with a batch of trials. Each candidate races a leader on its own runner, so only the ratio
//! of two times from one machine enters the ranking.

use super::state::{Ended, Leader, Log, PLENTY, RACE, Search, Slot, Veteran};
use crate::deadline::until;
use crate::measure::{Effort, Measurement};
use crate::records::{Digest, Outcome, Stop};
use crate::space::Candidate;
use crate::worker::{Build, Built, Failure, Runner, Runners, Time};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use sched_ir::{Diagnostic, Source};
use std::cell::{Cell, RefCell, RefMut};
use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// The most that a new leader's time is of the last one's.
const LEAST_GAIN: f64 = 0.9999;
/// Until a candidate works, a build is stopped after half of the budget, but gets at least this long.
const FIRST_BUILD_PATIENCE: Duration = Duration::from_secs(8);
/// What each op of the payload adds to [`FIRST_BUILD_PATIENCE`].
const PATIENCE_PER_OP: Duration = Duration::from_millis(300);
/// A later build is stopped after this many times as long as the first batch took.
const BUILD_PATIENCE_FACTOR: u32 = 15;
const LEAST_BUILD_PATIENCE: Duration = Duration::from_secs(3);

/// What became of a candidate that was built.
enum Verdict {
    Timed(Box<Leader>),
    /// Its code has run before, with this adjusted time.
    Duplicate(Option<f64>),
    Failed(Failure),
}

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
        let mut busy = FuturesUnordered::new();
        let mut free = Vec::new();
        let mut lap = Instant::now();
        // Whether there is nothing to propose until a batch ends.
        let mut is_starved = false;
        loop {
            shift.search().spent += std::mem::replace(&mut lap, Instant::now()).elapsed();
            let ending = shift.ending();
            let is_open = ending.is_none();
            if busy.is_empty()
                && let Some(ending) = ending
            {
                return ending;
            }
            let has_leader = shift.has_leader();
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
                    let batch = shift.next_batch(busy.len() + free.len());
                    match batch {
                        Some(batch) => busy.push(shift.work(free.remove(0), batch)),
                        None if busy.is_empty() => return shift.search().exhaustion(),
                        None => is_starved = true,
                    }
                }
                () = tokio::time::sleep_until(slot.end.min(slot.deadline).into()), if busy.is_empty() && has_leader => {}
            }
        }
    }

    /// The result of a search that has no candidate left.
    fn exhaustion(&self) -> Result<Option<Stop>, Diagnostic> {
        if !self.leaders.is_empty() {
            return Ok(Some(Stop::Exhausted));
        }
        let nothing = || Diagnostic::error(None, "no schedule of the earlier runs works any more");
        Err(self.first_failure().unwrap_or_else(nothing))
    }
}

/// Has `runner` build the leaders that other runners built. Returns whether it now holds all.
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

    fn has_leader(&self) -> bool {
        self.search().best().is_some()
    }

    /// The next batch for one of `runners`. An empty batch stands for restoring the veterans, which comes first.
    fn next_batch(&self, runners: usize) -> Option<VecDeque<Candidate>> {
        let mut search = self.search();
        if search.veterans.is_empty() { search.next_batch(self.slot, runners) } else { Some(VecDeque::new()) }
    }

    /// The result of the slot, if no further work is to begin.
    fn ending(&self) -> Option<Result<Option<Stop>, Diagnostic>> {
        let search = self.search();
        let now = Instant::now();
        let left = self.slot.deadline.saturating_duration_since(now);
        if search.best().is_some() {
            if self.is_cut.get() || left < search.trial_cost.max(Duration::from_millis(1)) {
                return Some(Ok(Some(Stop::Budget)));
            }
            return (now >= self.slot.end).then_some(Ok(None));
        }
        if left.is_zero() && search.has_no_fallback {
            return Some(search.exhaustion());
        }
        if left.is_zero() && self.slot.is_strict {
            let mut late = Diagnostic::error(None, "no candidate was built, checked and timed within the budget");
            if let Some(cause) = search.first_failure() {
                late = late.caused_by(cause);
            }
            return Some(Err(late.with_help("raise `--budget`")));
        }
        None
    }

    /// How long work may take from now on.
    fn allowed(&self) -> Duration {
        if self.slot.is_strict || self.has_leader() { until(self.slot.deadline) } else { Duration::MAX }
    }

    /// Returns the runner, unless it is lost. What it leaves of `batch` goes to another.
    async fn work<R: Runner>(&self, mut runner: R, mut batch: VecDeque<Candidate>) -> Result<Option<R>, Diagnostic> {
        let start = Instant::now();
        let count = batch.len() as u32;
        let outcome =
            if count == 0 { self.restore(&mut runner).await } else { self.try_all(&mut batch, &mut runner).await };
        let mut search = self.search();
        batch.append(&mut search.queue);
        search.queue = batch;
        if outcome.is_err() && runner.is_replaceable() {
            return Ok(None);
        }
        outcome?;
        if count > 0 {
            search.trial_cost = start.elapsed() / count;
        }
        Ok(Some(runner))
    }

    /// How long one build may take, if all together may take `deadline`.
    fn build_patience(&self, may_give_up: bool, deadline: Duration) -> Duration {
        let search = self.search();
        if search.best().is_some()
            && let Some(first) = search.first_build
        {
            return (first * BUILD_PATIENCE_FACTOR).max(LEAST_BUILD_PATIENCE);
        }
        // A build that hangs must leave time for another.
        if may_give_up && let Some(ops) = search.space.op_count() {
            return (until(self.slot.deadline) / 2).max(FIRST_BUILD_PATIENCE + PATIENCE_PER_OP * ops as u32);
        }
        deadline / 2
    }

    /// Builds `schedules`. Also gives a leader that the runner then holds, if there is any.
    async fn build(
        &self,
        mut schedules: Vec<Source>,
        may_give_up: bool,
        runner: &mut impl Runner,
    ) -> Result<(Vec<Result<Built, Failure>>, Option<Leader>), Diagnostic> {
        let start = Instant::now();
        let deadline = self.allowed();
        let each = self.build_patience(may_give_up, deadline);
        let keep = self.search().leaders.iter().map(|leader| leader.built.code).collect();
        let mut rival = self.search().best().cloned();
        let missing = rival.take_if(|rival| !runner.holds(rival.built.code));
        if let Some(leader) = &missing {
            schedules.insert(0, leader.source.clone());
        }
        let mut results = runner.build(Build { schedules, keep, each, deadline }).await?;
        if let Some(leader) = missing {
            rival = results.remove(0).ok().map(|built| Leader { built, ..leader });
        }
        if results.iter().any(Result::is_ok) {
            self.search().first_build.get_or_insert(start.elapsed());
        }
        Ok((results, rival))
    }

    /// Builds and checks the veterans again: the first that still works, and the others if there is time.
    async fn restore(&self, runner: &mut impl Runner) -> Result<(), Diagnostic> {
        let veterans = std::mem::take(&mut self.search().veterans);
        let fastest = veterans.iter().map(|veteran| veteran.seconds.abs()).fold(f64::INFINITY, f64::min);
        for (position, Veteran { seconds, schedule, choices }) in veterans.iter().cloned().enumerate() {
            let candidate = self.search().space.candidate(&choices);
            let start = Instant::now();
            let needed = PLENTY * self.search().trial_cost / 4;
            if candidate.digest != schedule || (self.allowed() < needed && self.has_leader()) {
                continue;
            }
            let source = self.search().space.schedule(&candidate);
            let (built, measurement) = match self.run_once(&source, runner).await {
                Ok(Some(timed)) => timed,
                Ok(None) => continue,
                Err(lost) => {
                    self.search().veterans = veterans[position..].to_vec();
                    return Err(lost);
                }
            };
            self.search().trial_cost = start.elapsed();
            let leader = Leader { choices, source, built, measurement, seconds: seconds.max(fastest) };
            self.search().admit(leader, *self.log.borrow_mut())?;
        }
        Ok(())
    }

    /// Builds and checks a schedule, and times it for one round. `None` if it fails.
    async fn run_once(
        &self,
        source: &Source,
        runner: &mut impl Runner,
    ) -> Result<Option<(Built, Measurement)>, Diagnostic> {
        let (mut results, _) = self.build(vec![source.clone()], false, runner).await?;
        let Ok(built) = results.remove(0) else { return Ok(None) };
        let effort = Effort { rounds: 1, ..RACE };
        let request = Time { codes: vec![built.code], effort, to_beat: None, deadline: self.allowed() };
        let Ok(mut measurements) = runner.time(request).await? else { return Ok(None) };
        Ok(Some((built, measurements.remove(0))))
    }

    /// Takes each candidate out of `batch` once its trial has ended.
    async fn try_all(&self, batch: &mut VecDeque<Candidate>, runner: &mut impl Runner) -> Result<(), Diagnostic> {
        let sources: Vec<_> = batch.iter().map(|candidate| self.search().space.schedule(candidate)).collect();
        let is_fallback = !self.has_leader() && self.search().is_unscheduled(&batch[0].choices());
        let may_give_up = !is_fallback && !self.search().has_no_fallback;
        let (results, first_rival) = self.build(sources.clone(), may_give_up, runner).await?;
        for (source, mut built) in sources.into_iter().zip(results) {
            let held = self.search().leaders.iter().find(|leader| runner.holds(leader.built.code)).cloned();
            let rival = held.or_else(|| first_rival.clone());
            // If the leader has failed to build on this runner, the rest of the batch waits for another try.
            if self.allowed().is_zero() || (rival.is_none() && self.has_leader()) {
                break;
            }
            let candidate = &batch[0];
            if let Some(message) = candidate.fault() {
                built = Err(Failure { outcome: Outcome::Crashed, error: Diagnostic::error(None, message) });
            }
            let code = built.as_ref().ok().map(|built| built.code);
            let verdict = match built {
                Ok(built) => self.judge(candidate, source, built, rival, runner).await?,
                Err(failure) => Verdict::Failed(failure),
            };
            if matches!(verdict, Verdict::Failed(Failure { outcome: Outcome::TimedOut, .. }))
                && self.allowed().is_zero()
            {
                break;
            }
            let candidate = batch.pop_front().expect("each source has its candidate");
            self.record(&candidate, code, verdict, is_fallback)?;
        }
        if self.allowed().is_zero() {
            self.is_cut.set(true);
        }
        Ok(())
    }

    /// Checks a candidate and times it against `rival`, unless its code has run before.
    async fn judge(
        &self,
        candidate: &Candidate,
        source: Source,
        built: Built,
        rival: Option<Leader>,
        runner: &mut impl Runner,
    ) -> Result<Verdict, Diagnostic> {
        if let Some(seconds) = self.search().codes.get(&built.code) {
            return Ok(Verdict::Duplicate(*seconds));
        }
        let pace = self.search().pace;
        let allowed = self.allowed();
        let limit = RACE.limit.min(allowed.min(until(self.slot.deadline)) / 8).max(RACE.turn * 20);
        let effort = Effort { limit, ..RACE };
        let request = match &rival {
            Some(rival) => {
                let to_beat = Some(Duration::from_secs_f64(pace));
                Time { codes: vec![built.code, rival.built.code], effort, to_beat, deadline: allowed }
            }
            None => Time { codes: vec![built.code], effort, to_beat: None, deadline: allowed / 2 },
        };
        let mut measurements = match runner.time(request).await? {
            Ok(measurements) => measurements,
            Err(failure) => return Ok(Verdict::Failed(failure)),
        };

        let measurement = measurements.remove(0);
        let own = measurement.seconds().median;
        let (ratio, pace) = match measurements.first() {
            Some(of_rival) => (measurement.over(of_rival).median, of_rival.seconds().median),
            None => (own / pace, pace),
        };
        self.search().pace = pace;
        let seconds = rival.map_or(own, |rival| adjusted_seconds(own, ratio, rival.seconds));
        Ok(Verdict::Timed(Box::new(Leader { choices: candidate.choices(), source, built, measurement, seconds })))
    }

    /// Tells the search and the log how a trial has ended.
    fn record(
        &self,
        candidate: &Candidate,
        code: Option<Digest>,
        verdict: Verdict,
        is_fallback: bool,
    ) -> Result<(), Diagnostic> {
        let (outcome, reason, adjusted_seconds, measurement) = match &verdict {
            Verdict::Timed(timed) => (Outcome::Timed, None, Some(timed.seconds), timed.measurement.clone()),
            Verdict::Duplicate(seconds) => (Outcome::Duplicate, None, *seconds, Measurement::default()),
            Verdict::Failed(Failure { outcome, error }) => {
                (*outcome, Some(error.message.clone()), None, Measurement::default())
            }
        };
        let choices = candidate.choices();
        let mut search = self.search();
        let mut log = self.log.borrow_mut();
        search.observe(&choices, code, adjusted_seconds, &measurement);
        log.trial(Ended { choices, schedule: candidate.digest, code, outcome, reason, adjusted_seconds, measurement })?;
        match verdict {
            Verdict::Timed(timed) => search.admit(*timed, *log)?,
            Verdict::Duplicate(_) => {}
            Verdict::Failed(failure) => {
                search.has_no_fallback |= is_fallback;
                search.note_failure(failure);
            }
        }
        Ok(())
    }
}

/// The time by which a candidate is ranked, if it took `own` seconds and `ratio` times as long as its rival.
fn adjusted_seconds(own: f64, ratio: f64, rival_seconds: f64) -> f64 {
    let by_race = rival_seconds * ratio;
    // Lucky ratios would add up. So a new leader gains only as much as its own time shows, too.
    let by_own_time = own.min(rival_seconds * ratio.max(LEAST_GAIN));
    by_race.max(by_own_time)
}
