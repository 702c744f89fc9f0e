//! The tuning of one payload: its worker, its search and its records.

use super::range::{self, largest_product};
use super::{Event, Settings, Subject};
use crate::generate::Choices;
use crate::graph::layers::Model;
use crate::measure::{Effort, Measurement, Roofs};
use crate::records::{
    self, FORMAT, LayerTime, Outcome, Records, RunnerUp, Setup, Shape, Share, Stop, Summary, Trial, digest,
    read_summary, read_trials,
};
use crate::report::write_report;
use crate::schedule::join;
use crate::schedule::plan::Plan;
use crate::search::{Ended, Leader, Log, RACE, Search, Slot};
use crate::space::Space;
use crate::worker::{Build, Built, Failure, Job, Request, Runner, Sweep, Time, Worker};
use sched_backend::{Evidence, Target, compiler_version};
use sched_interpreter::{Diagnostic, Dim, Place, Program, Source};
use std::path::Path;
use std::time::{Duration, Instant};

const WHOLE: Effort = Effort { rounds: 15, limit: Duration::from_secs(1), ..RACE };

pub struct Task<'a> {
    pub program: &'a Program,
    pub search: Search,
    /// Why its search is over, once it is.
    pub stop: Option<Stop>,
    /// Its layers, if it is to be tuned by those.
    pub model: Option<Model>,
    /// The best schedule that was made of those of its bands or layers.
    joined: Option<Leader>,
    worker: Worker,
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

/// All that is written down besides the winner.
struct Book {
    records: Records,
    setup: Setup,
    function: String,
    payload: Source,
    operations: Option<f64>,
    shape: Shape,
    dims: Vec<Dim>,
    schedules: Vec<Share>,
    layers: Vec<LayerTime>,
    roofs: Roofs,
    runner_up: Option<RunnerUp>,
    /// The trials in all, and those of earlier runs with the time that they took.
    trials: usize,
    resumed: (usize, f64),
    /// The time that this run spent on the payload until it last turned to it, and when that was.
    spent: Duration,
    since: Instant,
}

impl<'a> Task<'a> {
    /// Starts a worker, and reads what earlier runs have left in the folder.
    pub async fn open(subject: &'a Subject, settings: &Settings) -> Result<Task<'a>, Diagnostic> {
        let (since, &Settings { threads, numerics, seed, .. }) = (Instant::now(), settings);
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
        let (worker, loaded) = Worker::start(&settings.worker, &job).await?;
        let (records, target, compiler) =
            (Records::open(folder)?, Target::new(job.cpu.unwrap_or(loaded.cpu.clone()), numerics), compiler_version());
        let key = Some(digest(&(
            loaded.structure,
            &loaded.cpu,
            &target.cpu,
            &loaded.machine,
            threads,
            numerics,
            caches,
            &compiler,
        )));
        let earlier = read_summary(&records.folder)?.filter(|summary| summary.setup.key == key);
        let seeds = records.neighbours(&loaded.shape).into_iter().map(|summary| summary.choices).collect();
        let mut search = Search::new(
            Space::new(loaded.blueprint, target, threads).with_dims(loaded.dims.clone()),
            settings.strategy,
            seed,
            seeds,
            loaded.cores,
        );
        search.space.symbols = settings.symbols.clone();
        let mut resumed = (0, 0.0);
        read_trials(&records.folder, |trial| {
            if trial.setup.key == key {
                resumed = (resumed.0 + 1, trial.elapsed_seconds);
                let has_won = earlier.as_ref().is_some_and(|summary| summary.choices == trial.choices);
                search.resume(trial, has_won);
            }
        })?;
        let book = Book {
            records,
            setup: Setup { cpu: loaded.cpu.name, threads, numerics, seed, compiler, caches, key },
            function: loaded.function,
            payload: program.payload.clone(),
            operations: loaded.workload.operations,
            shape: loaded.shape,
            dims: loaded.dims,
            schedules: Vec::new(),
            layers: Vec::new(),
            roofs: earlier.map(|summary| summary.roofs).unwrap_or_default(),
            runner_up: None,
            trials: resumed.0,
            resumed,
            spent: since.elapsed(),
            since: Instant::now(),
        };
        Ok(Task { program, search, stop: None, model: loaded.model, joined: None, worker, book })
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
            self.book.roofs = self.worker.roofs().await?;
        }
        let stop = self.search.advance(slot, &mut self.worker, &mut Recorder { book: &mut self.book, report }).await;
        self.book.pause();
        self.stop = stop.map_err(|error| error.or_at(Place::start_of(self.program.schedule_file().name())))?;
        Ok(())
    }

    /// Holds the finals.
    pub async fn conclude(&mut self, allowed: Duration) -> Result<(), Diagnostic> {
        self.book.since = Instant::now();
        self.book.runner_up = self.search.conclude(allowed, &mut self.worker).await?;
        self.stop = self.stop.or(Some(Stop::Budget));
        Ok(())
    }

    /// Writes the winner and the report.
    pub fn finish(&self, report: &mut dyn FnMut(Event)) -> Result<(), Diagnostic> {
        let best = self.joined.as_ref().or(self.search.best()).ok_or_else(|| too_early(self.program))?;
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
        model: &Model,
        winners: &[Winner],
        times: Vec<LayerTime>,
        report: &mut dyn FnMut(Event),
    ) -> Result<(), Diagnostic> {
        report(Event::Working(&self.program.payload));
        let plans: Vec<_> = winners.iter().map(|winner| &winner.plan).collect();
        let request = Request::Origins(model.graph.composites.clone(), join::winograd(model, &plans));
        let origins = self.worker.ask::<Result<Vec<_>, Diagnostic>>(&request).await??;
        let plan = join::join(model, &plans, &origins)
            .ok_or_else(|| self.error("the schedules of the layers do not fit together"))?;
        let (new, rival) = self.try_whole(self.search.space.print(&plan), report).await?;
        match (&mut self.joined, rival) {
            (Some(old), Some(rival)) if new.measurement.over(&rival).median > 1.0 => old.measurement = rival,
            _ => (self.joined, self.book.layers) = (Some(new), times),
        }
        Recorder { book: &mut self.book, report }.new_best(self.joined.as_ref().expect("one of the two has stayed"))
    }

    /// Builds, checks and times a schedule that is no candidate, beside the best such one if there is any.
    async fn try_whole(
        &mut self,
        schedule: Source,
        report: &mut dyn FnMut(Event),
    ) -> Result<(Leader, Option<Measurement>), Diagnostic> {
        let built = self.build(vec![schedule]).await?.remove(0);
        if self.book.roofs.bytes_per_second.is_none() {
            self.book.roofs = self.worker.roofs().await?;
        }
        let codes = [built.code].into_iter().chain(self.joined.as_ref().map(|best| best.built.code)).collect();
        let request = Time { codes, effort: WHOLE, to_beat: None, deadline: Duration::MAX };
        let mut measurements = self.worker.time(request).await?.map_err(|failure| failure.error)?;
        let measurement = measurements.remove(0);
        let new = Leader { choices: Default::default(), built, seconds: measurement.seconds().median, measurement };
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
        let built = self.build(winners.iter().map(|winner| winner.schedule.clone()).collect()).await?;
        let sizes: Vec<_> = self.book.dims.iter().copied().filter(|dim| dim.low < dim.high).collect();
        // A winner competes in its own band and in the two beside it.
        let players = |rung: Vec<Dim>| {
            let own = bands.partition_point(|band| largest_product(band) < largest_product(&rung));
            let own = own.min(winners.len() - 1);
            (rung, own.saturating_sub(1)..winners.len().min(own + 2))
        };
        let rungs: Vec<_> = range::rungs(&sizes).into_iter().map(players).collect();
        let (codes, allowed) = (built.iter().map(|built| built.code).collect(), super::until(end) / 3);
        let seconds = self.worker.ask::<Sweep>(&Request::Sweep { codes, rungs: rungs.clone(), allowed }).await??;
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
        let (mut best, _) = self.try_whole(self.search.space.combine(&plans), report).await?;
        let request = Request::Verify(best.built.code, super::until(end).mul_f64(0.8));
        let evidence = self.worker.ask::<Result<Evidence, Diagnostic>>(&request).await??;
        best.measurement.check.iter_mut().for_each(|check| check.extend(evidence.clone()));
        self.book.publish(&best, stop, report)
    }

    async fn build(&mut self, schedules: Vec<Source>) -> Result<Vec<Built>, Diagnostic> {
        let keep = Vec::from_iter(self.joined.as_ref().map(|best| best.built.code));
        let built = self.worker.build(Build { schedules, keep, each: Duration::MAX, deadline: Duration::MAX }).await?;
        built.into_iter().collect::<Result<_, Failure>>().map_err(|failure| failure.error)
    }
}

pub fn too_early(program: &Program) -> Diagnostic {
    Diagnostic::error(Place::start_of(program.payload.name()), "interrupted before any schedule was checked")
}

impl Book {
    fn pause(&mut self) {
        self.spent += std::mem::replace(&mut self.since, Instant::now()).elapsed();
    }

    fn elapsed_seconds(&self) -> f64 {
        (self.spent + self.since.elapsed()).as_secs_f64()
    }

    fn publish(&self, best: &Leader, stop: Stop, report: &mut dyn FnMut(Event)) -> Result<(), Diagnostic> {
        let summary = self.write(best, stop)?;
        write_report(&self.records.folder)?;
        report(Event::Finished(&summary, &self.records.folder.join(records::BEST)));
        Ok(())
    }

    fn write(&self, best: &Leader, stop: Stop) -> Result<Summary, Diagnostic> {
        let seconds = best.measurement.seconds();
        let summary = Summary {
            format: FORMAT,
            function: self.function.clone(),
            setup: self.setup.clone(),
            stop,
            trials: self.trials,
            resumed_trials: self.resumed.0,
            elapsed_seconds: self.elapsed_seconds(),
            choices: best.choices.clone(),
            seconds,
            operations_per_second: self.operations.filter(|count| *count > 0.0).map(|count| count / seconds.median),
            noise: best.measurement.noise(),
            runner_up: self.runner_up.clone(),
            shape: Some(self.shape.clone()),
            dims: self.dims.clone(),
            schedules: self.schedules.clone(),
            layers: self.layers.clone(),
            roofs: self.roofs,
            measurement: best.measurement.clone(),
        };
        self.records.write_winner(self.payload.text(), &best.built.schedule, &summary)?;
        Ok(summary)
    }
}

/// Writes a search down as it goes.
struct Recorder<'a, 'r> {
    book: &'a mut Book,
    report: &'a mut (dyn FnMut(Event) + 'r),
}

impl Log for Recorder<'_, '_> {
    fn trial(
        &mut self,
        Ended { choices, schedule, code, outcome, reason, adjusted_seconds, measurement }: Ended,
    ) -> Result<(), Diagnostic> {
        self.book.trials += 1;
        let trial = Trial {
            format: FORMAT,
            number: self.book.trials,
            elapsed_seconds: self.book.resumed.1 + self.book.elapsed_seconds(),
            setup: self.book.setup.clone(),
            choices,
            schedule: Some(schedule),
            code,
            adjusted_seconds,
            outcome,
            reason,
            measurement: Measurement { check: None, ..measurement },
        };
        self.book.records.append(&trial)?;
        (self.report)(Event::Trial(&trial));
        Ok(())
    }

    fn new_best(&mut self, best: &Leader) -> Result<(), Diagnostic> {
        // If the run is killed, this is what it leaves.
        let summary = self.book.write(best, Stop::Interrupted)?;
        (self.report)(Event::Improved(&summary));
        Ok(())
    }
}
