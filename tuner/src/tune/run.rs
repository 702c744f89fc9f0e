//! Shares a budget among subjects.
//!
//! Each subject first gets an even share. The rest goes, a slice at a time, to the search that promises most, and the
//! finals come last. A function that is cut into layers is tuned in the same way, with its layers as the subjects.

use super::layers;
use super::settings::{Event, Settings};
use super::subject::{Subject, end_of_share};
use super::task::{Task, Winner, too_early};
use super::waiting::Waiting;
use crate::deadline::until;
use crate::measure::Caches;
use crate::records::{BEST, PAYLOAD, Stop, read_summary};
use crate::search::Slot;
use crate::worker::Pool;
use sched_ir::{Diagnostic, Severity};
use sched_planner::graph::layers::Layers;
use std::rc::Rc;
use std::time::{Duration, Instant};

/// How many payloads are worked on in turns. Each holds a process with its arrays on every worker.
const OPEN_AT_ONCE: usize = 16;
/// The share of the search that is split evenly.
const EVEN_SHARE: f64 = 0.4;
/// A slice is so long that the whole search has this many for each subject.
const SLICES_EACH: u32 = 8;
/// The share of the budget that is kept for the finals.
const FINAL_SHARE: f64 = 0.12;
/// The most time that is kept for the finals of one payload.
const FINAL_LIMIT: Duration = Duration::from_secs(15);
/// The most time that is spent on the finals of a search which has ended early.
const EARLY_FINAL_LIMIT: Duration = Duration::from_secs(2);
/// From this budget on, a template's candidates are cut off even if none has worked yet.
const STRICT_FROM: Duration = Duration::from_millis(4900);

/// What all searches of a tuning run share.
pub struct Run<'a> {
    pub settings: &'a Settings,
    pub pool: Rc<Pool>,
    pub waiting: Waiting,
    pub report: &'a mut dyn FnMut(Event),
}

/// The searches that are under way, each with the position of its subject in a group.
type Tasks<'a> = Vec<(usize, Task<'a>)>;

impl Run<'_> {
    /// The winner of each subject that has one.
    pub async fn tune_all(&mut self, subjects: &[Subject], end: Instant) -> Vec<Option<Winner>> {
        let mut order: Vec<_> = subjects.iter().enumerate().collect();
        // Time that the small ones do not need goes to the large ones.
        order.sort_by(|(_, a), (_, b)| a.share.total_cmp(&b.share));
        let (positions, ordered): (Vec<_>, Vec<_>) = order.into_iter().unzip();
        let mut winners: Vec<_> = subjects.iter().map(|_| None).collect();
        for (number, group) in ordered.chunks(OPEN_AT_ONCE).enumerate() {
            let before = number * OPEN_AT_ONCE;
            let group_end = end_of_share(&ordered[before..], group.len(), end);
            for (at, winner) in self.tune_in_turns(group, group_end).await {
                winners[positions[before + at]] = Some(winner);
            }
        }
        winners
    }

    /// The winners, each with its position in `group`.
    async fn tune_in_turns(&mut self, group: &[&Subject], end: Instant) -> Vec<(usize, Winner)> {
        let finals = until(end).mul_f64(FINAL_SHARE).min(FINAL_LIMIT * group.len() as u32);
        let deadline = end - finals;
        let slice = until(deadline) / (SLICES_EACH * group.len() as u32);
        let mut tasks = self.search_evenly(group, deadline, end).await;
        while let Some(position) = self.most_promising(group, &tasks) {
            let (at, task) = tasks.remove(position);
            let slot = Slot { end: Instant::now() + slice, deadline, is_strict: true };
            if let Some(task) = self.advance(task, slot).await {
                tasks.insert(position, (at, task));
            }
        }
        self.hold_finals(group, tasks, finals, end).await
    }

    /// Opens each subject and gives it its even share. One that is cut into layers is tuned to its end here.
    async fn search_evenly<'a>(&mut self, group: &[&'a Subject], deadline: Instant, end: Instant) -> Tasks<'a> {
        let even_end = Instant::now() + until(deadline).mul_f64(EVEN_SHARE);
        let mut tasks = Vec::new();
        for (at, &subject) in group.iter().enumerate() {
            if self.waiting.is_interrupted {
                break;
            }
            let [even_end, deadline, end] = [even_end, deadline, end].map(|end| end_of_share(&group[at..], 1, end));
            let mut task = match self.open(subject).await {
                Ok(task) => task,
                Err(error) => {
                    self.fail(subject, error);
                    continue;
                }
            };
            if let Some(layers) = task.layers.take() {
                if let Err(error) = Box::pin(self.tune_by_layers(&mut task, &layers, end)).await {
                    self.fail(subject, error);
                }
                continue;
            }
            let is_strict = subject.program.schedule.is_some() && self.settings.budget >= STRICT_FROM;
            if let Some(mut task) = self.advance(task, Slot { end: even_end, deadline, is_strict }).await {
                // Only its own share has run out.
                if task.stop == Some(Stop::Budget) {
                    task.stop = None;
                }
                tasks.push((at, task));
            }
        }
        tasks
    }

    async fn open<'a>(&mut self, subject: &'a Subject) -> Result<Task<'a>, Diagnostic> {
        let payload = &subject.program.payload;
        (self.report)(Event::Working(payload));
        let opened = self.waiting.for_first_schedule(payload, Task::open(subject, self.settings, &self.pool)).await;
        let mut task = opened.ok_or_else(|| too_early(&subject.program))??;
        // What there is to say of a layer has been said of its function.
        if !subject.is_layer() {
            for note in task.notes.drain(..) {
                (self.report)(Event::Note(note));
            }
        }
        Ok(task)
    }

    /// The position of the task that gets the next slice, if any is to go on.
    fn most_promising(&self, group: &[&Subject], tasks: &Tasks) -> Option<usize> {
        if self.waiting.is_interrupted {
            return None;
        }
        let promise = |position: &usize| {
            let (at, task) = &tasks[*position];
            group[*at].share * task.search.promise()
        };
        let open = (0..tasks.len()).filter(|position| tasks[*position].1.stop.is_none());
        open.max_by(|a, b| promise(a).total_cmp(&promise(b)))
    }

    /// Ends each task. `reserved` is the time that was kept for all finals.
    async fn hold_finals(
        &mut self,
        group: &[&Subject],
        tasks: Tasks<'_>,
        reserved: Duration,
        end: Instant,
    ) -> Vec<(usize, Winner)> {
        let subjects: Vec<_> = tasks.iter().map(|(at, _)| group[*at]).collect();
        let mut winners = Vec::new();
        for (done, (at, mut task)) in tasks.into_iter().enumerate() {
            let has_ended_early = task.stop == Some(Stop::Exhausted);
            let most = if has_ended_early { EARLY_FINAL_LIMIT.min(reserved) } else { 2 * FINAL_LIMIT };
            let allowed = until(end_of_share(&subjects[done..], 1, end)).min(most);
            let concluded = self.waiting.unless_interrupted(task.conclude(allowed)).await;
            let finished = match concluded {
                Some(Err(error)) => Err(error),
                // A layer is no result of its own.
                _ if group[at].is_layer() => task.finish(&mut |_| {}),
                _ => task.finish(self.report),
            };
            if let Err(error) = finished {
                self.fail(group[at], error);
            }
            if let Some(winner) = task.winner() {
                winners.push((at, winner));
            }
        }
        winners
    }

    /// Searches each kind of layer, and makes one schedule of the winners.
    ///
    /// A first pass takes the first choice for each layer, so that there is a result early. It also shows how long
    /// joining takes, which the searches then leave room for.
    async fn tune_by_layers(&mut self, task: &mut Task<'_>, layers: &Layers, end: Instant) -> Result<(), Diagnostic> {
        // Each call reads all weights, which pushes those of every layer out of the caches before their next use.
        let room = self.pool.hello().await?.last_cache_bytes / 2;
        let streams = layers.weight_bytes as u64 > room && self.settings.caches == Caches::Warm;
        let caches = if streams { Caches::ColdWeights } else { self.settings.caches };
        let mut subjects = layers::subjects(layers, task.folder(), caches);

        let start = Instant::now();
        let first_choices: Option<Vec<_>> = self.tune_all(&subjects, start).await.into_iter().collect();
        let mut winners = match first_choices {
            Some(winners) => winners,
            None if self.waiting.is_interrupted => return Err(too_early(task.program)),
            None => return Err(task.error("a layer of this function could not be tuned")),
        };
        let first_pass = start.elapsed();
        let payload = &task.program.payload;
        self.waiting.for_first_schedule(payload, task.join(layers, &winners, self.report)).await.transpose()?;
        let joining = start.elapsed() - first_pass;

        let searches_end = end.checked_sub(joining.mul_f64(1.2)).unwrap_or(start);
        if until(searches_end) > 2 * first_pass + Duration::from_secs(1) && !self.waiting.is_interrupted {
            for (subject, winner) in subjects.iter_mut().zip(&winners) {
                subject.share = subject.copies.unwrap_or(1.0) * winner.seconds;
            }
            let better = self.tune_all(&subjects, searches_end).await;
            winners = better.into_iter().zip(winners).map(|(better, first)| better.unwrap_or(first)).collect();
            // After one signal this still gives a whole result. A second ends it.
            let was_interrupted = std::mem::take(&mut self.waiting.is_interrupted);
            self.waiting.unless_interrupted(task.join(layers, &winners, self.report)).await.transpose()?;
            self.waiting.is_interrupted |= was_interrupted;
        }
        task.stop = Some(if self.waiting.is_interrupted { Stop::Interrupted } else { Stop::Budget });
        task.finish(self.report)
    }

    /// Reports why a subject has no winner. That is no failure if a signal has only left an earlier one in its place.
    fn fail(&mut self, subject: &Subject, error: Diagnostic) {
        let Subject { program, folder, .. } = subject;
        if !self.waiting.is_interrupted {
            return (self.report)(Event::Failed(error));
        }
        if subject.is_layer() {
            // The function that this is a layer of speaks for it.
            return;
        }
        let has_payload = std::fs::read(folder.join(PAYLOAD)).is_ok_and(|old| old == program.payload.text().as_bytes());
        match read_summary(folder) {
            Ok(Some(summary)) if has_payload => {
                let message =
                    format!("interrupted before {} had a new schedule; the earlier one stays", program.payload.name());
                (self.report)(Event::Note(Diagnostic::new(Severity::Note, None, message)));
                (self.report)(Event::Finished(&summary, &folder.join(BEST)));
            }
            _ => (self.report)(Event::Failed(error)),
        }
    }

    /// The task after a slot of its search, unless that has failed.
    async fn advance<'a>(&mut self, mut task: Task<'a>, slot: Slot) -> Option<Task<'a>> {
        let outcome = match task.search.best() {
            Some(_) => self.waiting.unless_interrupted(task.advance(slot, self.report)).await,
            None => self.waiting.for_first_schedule(&task.program.payload, task.advance(slot, self.report)).await,
        };
        match outcome {
            Some(Err(error)) => {
                (self.report)(Event::Failed(error));
                None
            }
            _ => Some(task),
        }
    }
}
