//! The tuning of one payload: its workers, its search and its records.

use super::book::{Book, Recorder, resume};
use super::range::{self, largest_product};
use super::{Event, Settings, Subject};
use crate::measure::{Effort, Measurement};
use crate::records::{LayerTime, Outcome, Records, Setup, Share, Stop, digest, read_summary};
use crate::search::{Ended, Leader, Log, RACE, Search, Slot, fetch};
use crate::space::Space;
use crate::worker::{Build, Built, Failure, Job, Pool, Request, Runner, Sweep, Time, Worker, Workers};
use sched_backend::{Evidence, compiler_version};
use sched_interpreter::Program;
use sched_ir::{Diagnostic, Dim, Place, Severity, Source};
use sched_machine::Target;
use sched_planner::generate::Choices;
use sched_planner::graph::layers::Layers;
use sched_planner::schedule::join;
use sched_planner::schedule::plan::Plan;
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant};

const WHOLE: Effort = Effort { rounds: 15, limit: Duration::from_secs(1), ..RACE };

const FINALS_GRACE: Duration = Duration::from_millis(50);

pub struct Task<'a> {
    pub program: &'a Program,
    /// What the user has yet to be told of it.
    pub notes: Vec<Diagnostic>,
    pub search: Search,
    /// Why its search is over, once it is.
    pub stop: Option<Stop>,
    /// Its layers, if it is to be tuned by those.
    pub model: Option<Layers>,
    /// The best schedule that was made of those of its bands or layers.
    joined: Option<Leader>,
    workers: Rc<Workers>,
    book: Book,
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
        let (since, &Settings { numerics, seed, .. }, threads) =
            (Instant::now(), settings, settings.threads.unwrap_or(hello.cores));
        let (program, folder, caches) = (&subject.program, subject.folder.clone(), subject.caches);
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
        let (mut records, target, compiler) = (Records::open(folder)?, Target::new(cpu, numerics), compiler_version());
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
        let mut search = Search::new(
            Space::new(loaded.blueprint, target, threads).with_dims(loaded.dims.clone()),
            settings.strategy,
            seed,
            seeds,
            hello.cores,
        );
        search.space.symbols = settings.symbols.clone();
        search.space.function = loaded.has_neighbours.then(|| loaded.function.clone());
        let resumed = resume(&mut search, &mut records, key, earlier.as_ref())?;
        let book = Book {
            records,
            is_new_layer: subject.copies.is_some() && earlier.is_none(),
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
            trials: resumed.0,
            resumed,
            spent: since.elapsed(),
            since: Instant::now(),
        };
        Ok(Task { program, notes, search, stop: None, model: loaded.model, joined: None, workers, book })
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
        let stop = self
            .search
            .advance(slot, self.workers.supply(usize::MAX), &mut Recorder { book: &mut self.book, report })
            .await;
        self.book.pause();
        self.stop = stop.map_err(|error| error.or_at(Place::start_of(self.program.schedule_file().name())))?;
        Ok(())
    }

    /// Holds the finals.
    pub async fn conclude(&mut self, allowed: Duration) -> Result<(), Diagnostic> {
        self.book.since = Instant::now();
        let end = Instant::now() + allowed;
        let finals = self.workers.on_one(async |worker| self.search.conclude(super::until(end), worker).await);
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

    /// Its best schedule, unless that comes from a template.
    pub fn winner(&self) -> Option<Winner> {
        let Leader { choices, built, measurement, .. } = self.search.best()?;
        Some(Winner {
            choices: choices.clone(),
            plan: self.search.space.candidate(choices).into_plan()?,
            schedule: Source::new("<candidate>", &*built.schedule),
            seconds: measurement.seconds().median,
            operations: self.book.operations.filter(|count| *count > 0.0),
        })
    }

    /// In place of a search, makes one schedule of the winners of the layers. It is kept unless an earlier one is faster.
    pub async fn join(
        &mut self,
        model: &Layers,
        winners: &[Winner],
        times: Vec<LayerTime>,
        report: &mut dyn FnMut(Event),
    ) -> Result<(), Diagnostic> {
        report(Event::Working(&self.program.payload));
        let plans: Vec<_> = winners.iter().map(|winner| &winner.plan).collect();
        let request = Request::Origins(model.graph.composites.clone(), join::winograd(model, &plans));
        let workers = self.workers.clone();
        let origins: Vec<_> = workers.on_one(async |worker| worker.ask(&request).await?).await?;
        let plan = join::join(model, &plans, &origins)
            .ok_or_else(|| self.error("the schedules of the layers do not fit together"))?;
        let schedule = self.search.space.print(&plan);
        let (new, rival) =
            workers.on_one(async |worker| self.try_whole(schedule.clone(), worker, report).await).await?;
        match (&mut self.joined, rival) {
            (Some(old), Some(rival)) if new.measurement.over(&rival).median > 1.0 => old.measurement = rival,
            _ => (self.joined, self.book.layers) = (Some(new), times),
        }
        Recorder { book: &mut self.book, report }.new_best(self.joined.as_ref().expect("one of the two has stayed"))
    }

    /// Builds, checks and times a schedule that is no candidate, beside the best such one if there is any.
    async fn try_whole(
        &mut self,
        source: Source,
        worker: &mut Worker,
        report: &mut dyn FnMut(Event),
    ) -> Result<(Leader, Option<Measurement>), Diagnostic> {
        let has_rival = fetch(self.joined.as_mut_slice(), worker, Duration::MAX).await?;
        let built = self.build(vec![source.clone()], worker).await?.remove(0);
        if self.book.roofs.bytes_per_second.is_none() {
            self.book.roofs = worker.ask(&Request::Roofs).await?;
        }
        let codes = [built.code]
            .into_iter()
            .chain(self.joined.as_ref().filter(|_| has_rival).map(|best| best.built.code))
            .collect();
        let request = Time { codes, effort: WHOLE, to_beat: None, deadline: Duration::MAX };
        let mut measurements = worker.time(request).await?.map_err(|failure| failure.error)?;
        let measurement = measurements.remove(0);
        let new =
            Leader { choices: Default::default(), source, built, seconds: measurement.seconds().median, measurement };
        Recorder { book: &mut self.book, report }.trial(Ended {
            choices: Default::default(),
            schedule: digest(&new.built.schedule),
            code: Some(new.built.code),
            outcome: Outcome::Timed,
            reason: None,
            adjusted_seconds: Some(new.seconds),
            measurement: new.measurement.clone(),
        })?;
        Ok((new, measurements.pop()))
    }

    /// In place of a search, makes one schedule of the winners of the bands, checks it at many sizes and writes it.
    pub async fn combine(
        mut self,
        (bands, winners): (&[&[Dim]], &[Winner]),
        (stop, end): (Stop, Instant),
        report: &mut dyn FnMut(Event),
    ) -> Result<(), Diagnostic> {
        let workers = self.workers.clone();
        let best = workers.on_one(async |worker| self.combine_on(worker, (bands, winners), end, report).await).await?;
        self.book.publish(&best, stop, report)
    }

    async fn combine_on(
        &mut self,
        worker: &mut Worker,
        (bands, winners): (&[&[Dim]], &[Winner]),
        end: Instant,
        report: &mut dyn FnMut(Event),
    ) -> Result<Leader, Diagnostic> {
        let built = self.build(winners.iter().map(|winner| winner.schedule.clone()).collect(), worker).await?;
        let sizes: Vec<_> = self.book.dims.iter().copied().filter(|dim| dim.low < dim.high).collect();
        // A winner competes in its own band and in the two beside it.
        let players = |rung: Vec<Dim>| {
            let own = bands.partition_point(|band| largest_product(band) < largest_product(&rung));
            let own = own.min(winners.len() - 1);
            (rung, own.saturating_sub(1)..winners.len().min(own + 2))
        };
        let rungs: Vec<_> = range::rungs(&sizes).into_iter().map(players).collect();
        let (codes, allowed) = (built.iter().map(|built| built.code).collect(), super::until(end) / 3);
        let seconds = worker.ask::<Sweep>(&Request::Sweep { codes, rungs: rungs.clone(), allowed }).await??;
        let ends: Vec<_> =
            range::assign(&seconds).into_iter().zip(rungs.iter().map(|(rung, _)| largest_product(rung))).collect();
        let runs: Vec<_> = ends.chunk_by(|a, b| a.0 == b.0).filter_map(|run| run.last().copied()).collect();
        let share = |(winner, up_to): &(usize, i64)| Share {
            up_to: *up_to,
            folder: range::folder_name(bands[*winner]),
            choices: winners[*winner].choices.clone(),
        };
        self.book.schedules = runs.iter().map(share).collect();

        let plans: Vec<_> = runs.iter().map(|(winner, most)| (*most, &winners[*winner].plan)).collect();
        let (mut best, _) = self.try_whole(self.search.space.combine(&plans), worker, report).await?;
        let request = Request::Verify(best.built.code, super::until(end).mul_f64(0.8));
        let evidence = worker.ask::<Result<Evidence, Diagnostic>>(&request).await??;
        best.measurement.check.iter_mut().for_each(|check| check.extend(evidence.clone()));
        Ok(best)
    }

    async fn build(&self, schedules: Vec<Source>, worker: &mut Worker) -> Result<Vec<Built>, Diagnostic> {
        let keep = Vec::from_iter(self.joined.as_ref().map(|best| best.built.code));
        let built = worker.build(Build { schedules, keep, each: Duration::MAX, deadline: Duration::MAX }).await?;
        built.into_iter().collect::<Result<_, Failure>>().map_err(|failure| failure.error)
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

pub fn too_early(program: &Program) -> Diagnostic {
    Diagnostic::error(Place::start_of(program.payload.name()), "interrupted before any schedule was checked")
}
