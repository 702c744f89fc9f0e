//! A whole tuning run: how the payloads share the budget, and Ctrl-C.

mod range;
mod task;

pub use range::bands;

use crate::measure::Caches;
use crate::records::{Stop, Summary, Trial};
use crate::search::{Slot, Strategy};
use range::Winner;
use sched_backend::{Cpu, Numerics};
use sched_interpreter::{Diagnostic, Dim, Place, Program, Source};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use task::{Task, too_early};
use tokio::signal::unix::{Signal, SignalKind, signal};

/// How many payloads are worked on in turns. Each holds a worker with its arrays.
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
const STRICT_FROM: Duration = Duration::from_secs(5);

/// How to tune.
pub struct Settings {
    /// The wall time for all payloads together. Each gets at least one checked schedule, however long that takes.
    pub budget: Duration,
    /// How many threads kernels may use.
    pub threads: usize,
    /// What their arithmetic may do.
    pub numerics: Numerics,
    /// The CPU to schedule for, if not this one. Candidates are timed here all the same.
    pub cpu: Option<Cpu>,
    /// Where kernels find their arguments when they are timed.
    pub caches: Caches,
    /// How candidates are chosen.
    pub strategy: Strategy,
    /// The knobs of the template that are not searched, with their values.
    pub fixed: Vec<(String, String)>,
    /// Seeds the search and the inputs.
    pub seed: u64,
    /// Where the folder of each payload goes.
    pub out: PathBuf,
    /// A program, with its arguments, that calls [`crate::serve`] on its standard input and output.
    pub worker: Vec<OsString>,
}

/// What a tuning run tells of its progress.
pub enum Event<'a> {
    /// The run turns to this payload.
    Working(&'a Source),
    /// A trial has ended.
    Trial(&'a Trial),
    /// A trial was the fastest so far, and is now in `best.mlir`.
    Improved(&'a Summary),
    /// Work on a payload has ended with this winner, in this file.
    Finished(&'a Summary, &'a Path),
    /// A payload could not be tuned. The run goes on with the next.
    Failed(Diagnostic),
}

/// Tunes the payload of each program, in its [`bands`] if it has any. A program's schedule is its template.
/// SIGINT and SIGTERM end the run, and keep the best so far.
pub fn tune(
    programs: &[Program],
    bands: &[Vec<Vec<Dim>>],
    settings: &Settings,
    report: &mut dyn FnMut(Event),
) -> Result<(), Diagnostic> {
    let budget = settings.budget.min(Duration::from_secs(u32::MAX.into()));
    let (end, folders) = (Instant::now() + budget, folders(programs, &settings.out)?);
    let ranged: Vec<_> = (0..programs.len()).filter(|payload| !bands[*payload].is_empty()).collect();
    let searches_end = end - budget.mul_f64(COMBINING_SHARE).min(COMBINING_LIMIT * ranged.len() as u32);
    let mut all = Vec::new();
    for (payload, (program, folder)) in programs.iter().zip(&folders).enumerate() {
        let of_band = |band: &Vec<Dim>| Subject {
            program: Program { dims: [&program.dims[..], band].concat(), ..program.clone() },
            folder: folder.join(range::folder_name(band)),
            band: Some((payload, band.clone())),
        };
        all.extend(bands[payload].iter().map(of_band));
        all.extend(bands[payload].is_empty().then(|| Subject {
            program: program.clone(),
            folder: folder.clone(),
            band: None,
        }));
    }
    let cannot = |error| Diagnostic::error(None, format!("cannot start the tuner: {error}"));
    tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot)?.block_on(async {
        let signals =
            [signal(SignalKind::interrupt()).map_err(cannot)?, signal(SignalKind::terminate()).map_err(cannot)?];
        let winners = programs.iter().map(|_| Vec::new()).collect();
        let mut run = Run { settings, signals: Signals(signals, false), report, winners };
        for (before, group) in (0..).step_by(OPEN_AT_ONCE).zip(all.chunks(OPEN_AT_ONCE)) {
            let allowed = until(searches_end).mul_f64(group.len() as f64 / (all.len() - before) as f64);
            run.tune_in_turns(group, Instant::now() + allowed).await;
        }
        let (stop, end) = if run.signals.1 { (Stop::Interrupted, Instant::now()) } else { (Stop::Budget, end) };
        // After one signal this still gives a whole result. A second ends it.
        run.signals.1 = false;
        for (left, payload) in
            (1..=ranged.len() as u32).rev().zip(ranged).filter(|(_, at)| !run.winners[*at].is_empty())
        {
            let end = Instant::now() + (until(end) / left).min(COMBINING_LIMIT);
            let combine = async {
                let task = Task::open(&programs[payload], folders[payload].clone(), settings).await?;
                task.combine(&run.winners[payload], (stop, end), run.report).await
            };
            if let Some(Err(error)) = run.signals.unless_interrupted(combine).await {
                (run.report)(Event::Failed(error));
            }
        }
        Ok(())
    })
}

/// What one search is about.
struct Subject {
    program: Program,
    folder: PathBuf,
    /// If it is about a part of a payload's sizes: the payload's position, and that part.
    band: Option<(usize, Vec<Dim>)>,
}

fn until(end: Instant) -> Duration {
    end.saturating_duration_since(Instant::now())
}

struct Run<'a> {
    settings: &'a Settings,
    signals: Signals,
    report: &'a mut dyn FnMut(Event),
    /// For each payload, those of its bands.
    winners: Vec<Vec<Winner>>,
}

impl Run<'_> {
    async fn tune_in_turns(&mut self, group: &[Subject], end: Instant) {
        let finals = until(end).mul_f64(FINAL_SHARE).min(FINAL_LIMIT * group.len() as u32);
        let (deadline, mut tasks) = (end - finals, Vec::new());
        let (even_end, slice) = (
            Instant::now() + until(deadline).mul_f64(EVEN_SHARE),
            until(deadline) / (SLICES_EACH * group.len() as u32),
        );
        for (left, Subject { program, folder, .. }) in (1..=group.len() as u32).rev().zip(group) {
            if self.signals.1 {
                break;
            }
            let is_strict = program.schedule.is_some() && self.settings.budget >= STRICT_FROM;
            let slot = Slot {
                end: Instant::now() + until(even_end) / left,
                deadline: Instant::now() + until(deadline) / left,
                is_strict,
            };
            (self.report)(Event::Working(&program.payload));
            let opened = self.signals.unless_interrupted(Task::open(program, folder.clone(), self.settings)).await;
            match opened.unwrap_or_else(|| Err(too_early(program))) {
                Ok(task) => tasks.extend(self.advance(task, slot).await),
                Err(error) => (self.report)(Event::Failed(error)),
            }
            // Only its own share has run out.
            tasks.iter_mut().for_each(|task| task.stop = task.stop.filter(|stop| *stop != Stop::Budget));
        }
        loop {
            let open = tasks.iter().enumerate().filter(|(_, task)| task.stop.is_none() && !self.signals.1);
            let Some((position, _)) = open.max_by(|a, b| a.1.search.promise().total_cmp(&b.1.search.promise())) else {
                break;
            };
            let slot = Slot { end: Instant::now() + slice, deadline, is_strict: true };
            let task = self.advance(tasks.remove(position), slot).await;
            tasks.splice(position..position, task);
        }
        for (left, mut task) in (1..=tasks.len() as u32).rev().zip(tasks) {
            let most = if task.stop == Some(Stop::Exhausted) { EARLY_FINAL_LIMIT.min(finals) } else { 2 * FINAL_LIMIT };
            let concluded = self.signals.unless_interrupted(task.conclude((until(end) / left).min(most))).await;
            if let Err(error) = concluded.transpose().and_then(|_| task.finish(self.report)) {
                (self.report)(Event::Failed(error));
            }
            let subject = group.iter().find(|subject| std::ptr::eq(&subject.program, task.program));
            if let Some((payload, band)) = subject.and_then(|subject| subject.band.as_ref()) {
                self.winners[*payload].extend(task.winner(band));
            }
        }
    }

    /// The task after a slot of its search, unless that has failed.
    async fn advance<'a>(&mut self, mut task: Task<'a>, slot: Slot) -> Option<Task<'a>> {
        match self.signals.unless_interrupted(task.advance(slot, self.report)).await {
            Some(Err(error)) => {
                (self.report)(Event::Failed(error));
                None
            }
            _ => Some(task),
        }
    }
}

/// The signals that end a run, and whether one has come.
struct Signals([Signal; 2], bool);

impl Signals {
    /// The result of `work`, unless a signal comes first.
    async fn unless_interrupted<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let [interrupt, terminate] = Some(&mut self.0).filter(|_| !self.1)?;
        tokio::select! {
            result = work => return Some(result),
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        self.1 = true;
        None
    }
}

fn folders(programs: &[Program], out: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    let mut folders = Vec::new();
    for Program { payload, .. } in programs {
        let stem = Path::new(payload.name().trim_matches(['<', '>'])).file_stem().unwrap_or_default();
        let folder = out.join(stem);
        if let Some(other) = folders.iter().position(|other| *other == folder) {
            let message =
                format!("this payload and {} would both write to {}", programs[other].payload.name(), folder.display());
            return Err(Diagnostic::error(Place::start_of(payload.name()), message)
                .with_help("tune them with different `--out` folders"));
        }
        folders.push(folder);
    }
    Ok(folders)
}
