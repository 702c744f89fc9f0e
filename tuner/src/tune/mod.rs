//! A whole tuning run: how the payloads share the budget, and Ctrl-C.

mod book;
mod model;
mod range;
mod task;
mod waiting;

pub use range::bands;

use crate::measure::Caches;
use crate::records::{BEST, PAYLOAD, Stop, Summary, Trial, read_summary};
use crate::search::{Slot, Strategy};
use crate::worker::{Launch, Pool};
use sched_interpreter::Program;
use sched_ir::{Diagnostic, Dim, Place, Severity, Source};
use sched_machine::{Cpu, Numerics};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, Instant};
use task::{Task, Winner, too_early};
use waiting::Waiting;

/// How many payloads are worked on in turns. Each holds a process with its arrays on every worker.
const OPEN_AT_ONCE: usize = 16;
/// The share of the search that is split evenly. The rest goes, a slice at a time, to the most promising payload.
const EVEN_SHARE: f64 = 0.4;
const SLICES_EACH: u32 = 8;
/// The share of the budget that is kept for the finals, and the most time for those of one payload.
const FINAL_SHARE: f64 = 0.12;
const FINAL_LIMIT: Duration = Duration::from_secs(15);
/// The most that is spent on them when a search has ended early.
const EARLY_FINAL_LIMIT: Duration = Duration::from_secs(2);
/// The share of the budget for making one schedule of the winners of bands, and the most time for one payload.
const COMBINING_SHARE: f64 = 0.1;
const COMBINING_LIMIT: Duration = Duration::from_secs(20);
/// From this budget on, a template's candidates are cut off even if none has worked yet.
const STRICT_FROM: Duration = Duration::from_millis(4900);

/// How to tune.
pub struct Settings {
    /// The wall time for all payloads together. Each gets at least one checked schedule, however long that takes.
    pub budget: Duration,
    /// How many threads kernels may use, if not all cores of a worker.
    pub threads: Option<usize>,
    /// What their arithmetic may do.
    pub numerics: Numerics,
    /// The CPU to schedule for, if not that of the workers. Candidates are timed on those all the same.
    pub cpu: Option<Cpu>,
    /// Where kernels find their arguments when they are timed.
    pub caches: Caches,
    /// How candidates are chosen.
    pub strategy: Strategy,
    /// The knobs of the template that are not searched, with their values.
    pub fixed: Vec<(String, String)>,
    /// The values that the symbolic sizes of imported models were given, for the schedules to record.
    pub symbols: Vec<(String, i64)>,
    /// Seeds the search and the inputs.
    pub seed: u64,
    /// Where the folder of each payload goes.
    pub out: PathBuf,
    /// How the processes that build and time candidates are started.
    pub workers: Launch,
}

/// What a tuning run tells of its progress.
pub enum Event<'a> {
    /// The run turns to this payload.
    Working(&'a Source),
    /// Something that the user should know of a payload.
    Note(Diagnostic),
    /// A trial has ended.
    Trial(&'a Trial),
    /// A trial was the fastest so far, and is now in `best.mlir`.
    Improved(&'a Summary),
    /// Work on a payload has ended with this winner, in this file.
    Finished(&'a Summary, &'a Path),
    /// A payload could not be tuned. The run goes on with the next.
    Failed(Diagnostic),
}

/// One function to tune.
pub struct Assignment {
    /// Its file, and its name if that must be said. The program's schedule is its template.
    pub program: Program,
    /// Whether it is the only one that its file offers. Each of several has a folder of its own inside the file's.
    pub is_alone: bool,
    /// Its [`bands`].
    pub bands: Vec<Vec<Dim>>,
}

/// Tunes each function, in its bands if it has any.
/// SIGINT and SIGTERM end the run, and keep the best so far.
pub fn tune(assignments: &[Assignment], settings: &Settings, report: &mut dyn FnMut(Event)) -> Result<(), Diagnostic> {
    let budget = settings.budget.min(Duration::from_secs(u32::MAX.into()));
    let (end, folders) = (Instant::now() + budget, folders(assignments, &settings.out)?);
    let bands: Vec<_> = assignments.iter().map(|assignment| &assignment.bands).collect();
    let ranged: Vec<_> = (0..assignments.len()).filter(|payload| !bands[*payload].is_empty()).collect();
    let searches_end = end - budget.mul_f64(COMBINING_SHARE).min(COMBINING_LIMIT * ranged.len() as u32);
    let subject =
        |program: Program, folder| Subject { program, folder, caches: settings.caches, copies: None, share: 1.0 };
    let wholes: Vec<_> = assignments
        .iter()
        .zip(folders)
        .map(|(assignment, folder)| subject(assignment.program.clone(), folder))
        .collect();
    let mut all = Vec::new();
    for (whole @ Subject { program, folder, .. }, bands) in wholes.iter().zip(&bands) {
        let narrowed = |band: &[Dim]| Program { dims: [&program.dims[..], band].concat(), ..program.clone() };
        all.extend(bands.iter().map(|band| subject(narrowed(band), folder.join(range::folder_name(band)))));
        all.extend(bands.is_empty().then(|| whole.clone()));
    }
    let cannot = |error| Diagnostic::error(None, format!("cannot start the tuner: {error}"));
    tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot)?.block_on(async {
        let waiting = Waiting::new(settings, end).map_err(cannot)?;
        let pool = Rc::new(Pool::start(&settings.workers, settings.threads));
        let mut run = Run { settings, pool: pool.clone(), waiting, report };
        let mut winners = run.tune_all(&all, searches_end).await.into_iter();
        let (stop, end) =
            if run.waiting.is_interrupted { (Stop::Interrupted, Instant::now()) } else { (Stop::Budget, end) };
        // After one signal this still gives a whole result. A second ends it.
        run.waiting.is_interrupted = false;
        for (position, (whole, own)) in wholes.iter().zip(bands).enumerate() {
            let found = Vec::from_iter(winners.by_ref().take(own.len().max(1)));
            let (own, found): (Vec<_>, Vec<_>) =
                own.iter().zip(found).filter_map(|(band, winner)| Some((&band[..], winner?))).unzip();
            if found.is_empty() {
                continue;
            }
            let left = ranged.iter().filter(|other| **other >= position).count() as u32;
            let end = Instant::now() + (until(end) / left).min(COMBINING_LIMIT);
            let combine = async {
                Task::open(whole, settings, &pool).await?.combine((&own, &found), (stop, end), run.report).await
            };
            if let Some(Err(error)) = run.waiting.unless_interrupted(combine).await {
                (run.report)(Event::Failed(error));
            }
        }
        pool.close().await;
        Ok(())
    })
}

/// What one search is about: a payload, a band of its sizes, or a kind of its layers.
#[derive(Clone)]
struct Subject {
    program: Program,
    folder: PathBuf,
    caches: Caches,
    /// For a kind of layer, how many there are.
    copies: Option<f64>,
    /// What its gains count for, beside those of the others.
    share: f64,
}

fn until(end: Instant) -> Duration {
    end.saturating_duration_since(Instant::now())
}

/// The end of the time that falls to the first `count` of some subjects.
fn end_of_share(subjects: &[&Subject], count: usize, end: Instant) -> Instant {
    let sum = |subjects: &[&Subject]| subjects.iter().map(|subject| subject.share).sum::<f64>();
    Instant::now() + until(end).mul_f64(sum(&subjects[..count]) / sum(subjects))
}

struct Run<'a> {
    settings: &'a Settings,
    pool: Rc<Pool>,
    waiting: Waiting,
    report: &'a mut dyn FnMut(Event),
}

impl Run<'_> {
    /// The winner of each subject that has one.
    async fn tune_all(&mut self, subjects: &[Subject], end: Instant) -> Vec<Option<Winner>> {
        let mut order: Vec<_> = subjects.iter().enumerate().collect();
        // Time that the small ones do not need goes to the large ones.
        order.sort_by(|a, b| a.1.share.total_cmp(&b.1.share));
        let (positions, ordered): (Vec<_>, Vec<_>) = order.into_iter().unzip();
        let mut winners: Vec<_> = subjects.iter().map(|_| None).collect();
        for (before, group) in (0..).step_by(OPEN_AT_ONCE).zip(ordered.chunks(OPEN_AT_ONCE)) {
            let found = self.tune_in_turns(group, end_of_share(&ordered[before..], group.len(), end)).await;
            found.into_iter().for_each(|(at, winner)| winners[positions[before + at]] = Some(winner));
        }
        winners
    }

    /// The winners, each with its position in `group`.
    async fn tune_in_turns(&mut self, group: &[&Subject], end: Instant) -> Vec<(usize, Winner)> {
        let finals = until(end).mul_f64(FINAL_SHARE).min(FINAL_LIMIT * group.len() as u32);
        let (deadline, mut tasks) = (end - finals, Vec::new());
        let (even_end, slice) = (
            Instant::now() + until(deadline).mul_f64(EVEN_SHARE),
            until(deadline) / (SLICES_EACH * group.len() as u32),
        );
        for (at, subject) in group.iter().enumerate() {
            if self.waiting.is_interrupted {
                break;
            }
            let is_strict = subject.program.schedule.is_some() && self.settings.budget >= STRICT_FROM;
            let [even_end, deadline, end] = [even_end, deadline, end].map(|end| end_of_share(&group[at..], 1, end));
            (self.report)(Event::Working(&subject.program.payload));
            let opened = self
                .waiting
                .for_first_schedule(&subject.program.payload, Task::open(subject, self.settings, &self.pool))
                .await;
            let mut opened = opened.unwrap_or_else(|| Err(too_early(&subject.program)));
            // What there is to say of a layer has been said of its function.
            if let (Ok(task), None) = (&mut opened, subject.copies) {
                task.notes.drain(..).for_each(|note| (self.report)(Event::Note(note)));
            }
            match opened.map(|mut task| (task.model.take(), task)) {
                Ok((Some(model), mut task)) => {
                    if let Err(error) = Box::pin(self.tune_model(&mut task, &model, end)).await {
                        self.fail(subject, error);
                    }
                }
                Ok((None, task)) => {
                    let task = self.advance(task, Slot { end: even_end, deadline, is_strict }).await;
                    tasks.extend(task.map(|task| (at, task)));
                }
                Err(error) => self.fail(subject, error),
            }
            // Only its own share has run out.
            tasks.iter_mut().for_each(|(_, task)| task.stop = task.stop.filter(|stop| *stop != Stop::Budget));
        }
        loop {
            let promise = |(at, task): &(usize, Task)| group[*at].share * task.search.promise();
            let open =
                tasks.iter().enumerate().filter(|(_, (_, task))| task.stop.is_none() && !self.waiting.is_interrupted);
            let Some((position, _)) = open.max_by(|a, b| promise(a.1).total_cmp(&promise(b.1))) else { break };
            let ((at, task), slot) =
                (tasks.remove(position), Slot { end: Instant::now() + slice, deadline, is_strict: true });
            let task = self.advance(task, slot).await;
            tasks.splice(position..position, task.map(|task| (at, task)));
        }
        let (left, mut winners) = (Vec::from_iter(tasks.iter().map(|(at, _)| group[*at])), Vec::new());
        for (done, (at, mut task)) in tasks.into_iter().enumerate() {
            let most = if task.stop == Some(Stop::Exhausted) { EARLY_FINAL_LIMIT.min(finals) } else { 2 * FINAL_LIMIT };
            let allowed = until(end_of_share(&left[done..], 1, end)).min(most);
            let concluded = self.waiting.unless_interrupted(task.conclude(allowed)).await;
            // A layer is no result of its own.
            let report = if group[at].copies.is_some() { &mut |_: Event| {} } else { &mut *self.report };
            if let Err(error) = concluded.transpose().and_then(|_| task.finish(report)) {
                self.fail(group[at], error);
            }
            winners.extend(task.winner().map(|winner| (at, winner)));
        }
        winners
    }

    /// Reports why a subject has no winner. That is no failure if a signal has only left an earlier one in its place.
    fn fail(&mut self, subject: &Subject, error: Diagnostic) {
        let Subject { program, folder, .. } = subject;
        if !self.waiting.is_interrupted {
            return (self.report)(Event::Failed(error));
        } else if subject.copies.is_some() {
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

fn folders(assignments: &[Assignment], out: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    let mut folders = Vec::new();
    for Assignment { program: Program { payload, function, .. }, is_alone, .. } in assignments {
        let stem = Path::new(payload.name().trim_matches(['<', '>'])).file_stem().unwrap_or_default();
        let mut folder = out.join(stem);
        if let Some(name) = function.as_ref().filter(|_| !is_alone) {
            folder.push(name.replace(|c: char| !c.is_alphanumeric() && !"_-$".contains(c), "_"));
        }
        if let Some(other) = folders.iter().position(|other| *other == folder) {
            let message = format!(
                "this payload and {} would both write to {}",
                assignments[other].program.payload.name(),
                folder.display()
            );
            return Err(Diagnostic::error(Place::start_of(payload.name()), message)
                .with_help("tune them with different `--out` folders"));
        }
        folders.push(folder);
    }
    Ok(folders)
}
