//! The tuning of one payload: its workers, its search and its records.

use super::book::{Book, Recorder, resume};
use super::settings::{Event, Settings};
use super::subject::Subject;
use crate::blueprint::CANDIDATE;
use crate::deadline::until;
use crate::records::{Records, Setup, Stop, digest, read_summary};
use crate::search::{Leader, Search, Slot};
use crate::space::Space;
use crate::worker::{Job, Pool, Request, Workers};
use sched_backend::compiler_version;
use sched_interpreter::Program;
use sched_ir::{Diagnostic, Place, Severity, Source};
use sched_machine::Target;
use sched_planner::generate::Choices;
use sched_planner::graph::layers::Layers;
use sched_planner::schedule::plan::Plan;
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant};

/// How long the finals may overrun their worker's own deadline.
const FINALS_GRACE: Duration = Duration::from_millis(50);

/// The work on one subject.
pub struct Task<'a> {
    pub program: &'a Program,
    /// What the user has yet to be told of the payload.
    pub notes: Vec<Diagnostic>,
    pub search: Search,
    /// Why the search is over, once it is.
    pub stop: Option<Stop>,
    /// The layers of a function that is tuned layer by layer.
    pub layers: Option<Layers>,
    /// The best schedule that was made of the winners of its bands or layers.
    pub joined: Option<Leader>,
    pub workers: Rc<Workers>,
    pub book: Book,
}

/// The best schedule of one band or layer.
pub struct Winner {
    pub choices: Choices,
    pub plan: Plan,
    pub schedule: Source,
    pub seconds: f64,
    pub operations: Option<f64>,
}

impl<'a> Task<'a> {
    /// Has a worker load the payload, and reads what earlier runs have left in the folder.
    pub async fn open(subject: &'a Subject, settings: &Settings, pool: &Rc<Pool>) -> Result<Task<'a>, Diagnostic> {
        let hello = pool.hello().await.map_err(|error| error.or_at(Place::start_of(subject.program.payload.name())))?;
        let since = Instant::now();
        let &Settings { numerics, seed, .. } = settings;
        let &Subject { ref program, caches, .. } = subject;
        let threads = settings.threads.unwrap_or(hello.cores);
        let job = Job {
            program: program.clone(),
            fixed: settings.fixed.clone(),
            numerics,
            cpu: settings.cpu.clone(),
            threads,
            caches,
            seed,
        };
        let (workers, loaded) = Workers::load(pool, job).await?;
        let cpu = settings.cpu.clone().unwrap_or(loaded.cpu.clone());
        if cpu != loaded.cpu && !settings.budget.is_zero() {
            let message = format!("the workers cannot run code for `{}`", cpu.name);
            return Err(Diagnostic::error(Place::start_of(program.payload.name()), message));
        }

        let mut records = Records::open(subject.folder.clone())?;
        let target = Target::new(cpu, numerics);
        let compiler = compiler_version();
        let key = Some(digest(&(
            loaded.structure,
            &loaded.cpu,
            &target.cpu,
            &hello.machine,
            threads,
            numerics,
            caches,
            &compiler,
        )));
        let earlier = read_summary(&records.folder)?.filter(|summary| summary.setup.key == key);
        let seeds = records.neighbours(&loaded.shape).into_iter().map(|summary| summary.choices).collect();
        let unscheduled = loaded.blueprint.unscheduled();
        let notes = loaded.notes.into_iter().chain(unscheduled_warning(&unscheduled)).collect();
        let mut space = Space::new(loaded.blueprint, target, threads);
        space.dims = loaded.dims.clone();
        space.symbols = settings.symbols.clone();
        space.function = loaded.has_neighbours.then(|| loaded.function.clone());
        let mut search = Search::new(space, settings.strategy, seed, seeds, hello.cores);
        let resumed = resume(&mut search, &mut records, key, earlier.as_ref())?;

        let book = Book {
            records,
            is_new_layer: subject.is_layer() && earlier.is_none(),
            setup: Setup { cpu: loaded.cpu.name, threads, numerics, seed, compiler, caches, key },
            function: loaded.function,
            payload: program.payload.clone(),
            operations: loaded.workload.operations,
            arithmetic: loaded.workload.arithmetic,
            unscheduled: unscheduled.iter().map(|(place, why)| format!("line {}: {why}", place.line)).collect(),
            shape: loaded.shape,
            dims: loaded.dims,
            schedules: Vec::new(),
            layers: Vec::new(),
            roofs: earlier.map_or_default(|summary| summary.roofs),
            runner_up: None,
            trials: resumed.trials,
            resumed,
            spent: since.elapsed(),
            since: Instant::now(),
        };
        Ok(Task { program, notes, search, stop: None, layers: loaded.model, joined: None, workers, book })
    }

    pub fn folder(&self) -> &Path {
        &self.book.records.folder
    }

    pub fn error(&self, message: &str) -> Diagnostic {
        Diagnostic::error(Place::start_of(self.program.payload.name()), message)
    }

    /// Searches for a while.
    pub async fn advance(&mut self, slot: Slot, report: &mut dyn FnMut(Event)) -> Result<(), Diagnostic> {
        report(Event::Working(&self.program.payload));
        self.book.since = Instant::now();
        if self.book.roofs.bytes_per_second.is_none() {
            self.book.roofs = self.workers.on_one(async |worker| worker.ask(&Request::Roofs).await).await?;
        }
        let mut recorder = Recorder { book: &mut self.book, report };
        let stop = self.search.advance(slot, self.workers.supply(usize::MAX), &mut recorder).await;
        self.book.pause();
        self.stop = stop.map_err(|error| error.or_at(Place::start_of(self.program.schedule_file().name())))?;
        Ok(())
    }

    /// Holds the finals.
    pub async fn conclude(&mut self, allowed: Duration) -> Result<(), Diagnostic> {
        self.book.since = Instant::now();
        let end = Instant::now() + allowed;
        let finals = self.workers.on_one(async |worker| self.search.conclude(until(end), worker).await);
        // With every worker back in a queue, the search's own ranking stands.
        let held = tokio::time::timeout(allowed.mul_f64(1.3) + FINALS_GRACE, finals).await;
        self.book.runner_up = held.unwrap_or(Ok(None))?;
        self.stop = self.stop.or(Some(Stop::Budget));
        Ok(())
    }

    /// Writes the winner and the report.
    pub fn finish(&self, report: &mut dyn FnMut(Event)) -> Result<(), Diagnostic> {
        let best = self.joined.as_ref().or(self.search.best()).ok_or_else(|| too_early(self.program))?;
        if let Some(cause) = self.search.reason_for_fallback() {
            let place = Place::start_of(self.program.payload.name());
            let warning = Diagnostic::new(Severity::Warning, place, "no schedule has beaten the payload as it is");
            report(Event::Note(warning.with_note(None, format!("the first choice failed: {}", cause.message))));
        }
        self.book.publish(best, self.stop.unwrap_or(Stop::Interrupted), report)
    }

    /// The best schedule of the search, unless it comes from a template.
    pub fn winner(&self) -> Option<Winner> {
        let Leader { choices, built, measurement, .. } = self.search.best()?;
        Some(Winner {
            choices: choices.clone(),
            plan: self.search.space.candidate(choices).into_plan()?,
            schedule: Source::new(CANDIDATE, &*built.schedule),
            seconds: measurement.seconds().median,
            operations: self.book.operations.filter(|count| *count > 0.0),
        })
    }
}

/// Says which ops get no schedule, a line for each of the first few.
fn unscheduled_warning(ops: &[(Place, String)]) -> Option<Diagnostic> {
    const MOST_LISTED: usize = 12;
    let ((place, why), others) = ops.split_first()?;
    let mut warning = Diagnostic::new(Severity::Warning, Some(place.clone()), format!("no schedule for this {why}"));
    for (place, why) in others.iter().take(MOST_LISTED) {
        warning = warning.with_note(None, format!("{place}: nor for this {why}"));
    }
    if others.len() > MOST_LISTED {
        warning = warning.with_note(None, format!("summary.json lists {} more", others.len() - MOST_LISTED));
    }
    Some(warning)
}

/// The error for a payload whose tuning a signal has ended with no result.
pub fn too_early(program: &Program) -> Diagnostic {
    Diagnostic::error(Place::start_of(program.payload.name()), "interrupted before any schedule was checked")
}
