//! The tuning of one payload: its worker, its search and its records.

use super::range::{self, Winner, largest_product};
use super::{Event, Settings};
use crate::measure::{Measurement, Roofs};
use crate::records::{
    self, FORMAT, Outcome, Records, RunnerUp, Setup, Shape, Share, Stop, Summary, Trial, digest, read_summary,
    read_trials,
};
use crate::report::write_report;
use crate::search::{Ended, Leader, Log, RACE, Search, Slot};
use crate::space::Space;
use crate::worker::{Build, Built, Failure, Job, Request, Runner, Sweep, Time, Worker};
use sched_backend::{Evidence, Target, compiler_version};
use sched_interpreter::{Diagnostic, Dim, Place, Program, Source};
use std::path::PathBuf;
use std::time::{Duration, Instant};

pub struct Task<'a> {
    pub program: &'a Program,
    pub search: Search,
    /// Why its search is over, once it is.
    pub stop: Option<Stop>,
    worker: Worker,
    book: Book,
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
    /// Starts a worker, and reads what earlier runs have left in `folder`.
    pub async fn open(program: &'a Program, folder: PathBuf, settings: &Settings) -> Result<Task<'a>, Diagnostic> {
        let (since, Settings { threads, numerics, caches, seed, .. }) = (Instant::now(), settings);
        let (threads, numerics, caches, seed) = (*threads, *numerics, *caches, *seed);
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
            roofs: earlier.map(|summary| summary.roofs).unwrap_or_default(),
            runner_up: None,
            trials: resumed.0,
            resumed,
            spent: since.elapsed(),
            since: Instant::now(),
        };
        Ok(Task { program, search, stop: None, worker, book })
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
        let best = self.search.best().ok_or_else(|| too_early(self.program))?;
        self.book.publish(best, self.stop.unwrap_or(Stop::Interrupted), report)
    }

    /// Its best schedule, as that of a band.
    pub fn winner(&self, band: &[Dim]) -> Option<Winner> {
        let Leader { choices, built, .. } = self.search.best()?;
        let (plan, schedule) =
            (self.search.space.candidate(choices).into_plan()?, Source::new("<candidate>", &*built.schedule));
        Some(Winner { band: band.to_vec(), choices: choices.clone(), plan, schedule })
    }

    /// In place of a search, makes one schedule of the winners of the bands, checks it at many sizes and writes it.
    pub async fn combine(
        mut self,
        winners: &[Winner],
        (stop, end): (Stop, Instant),
        report: &mut dyn FnMut(Event),
    ) -> Result<(), Diagnostic> {
        let built = self.build(winners.iter().map(|winner| winner.schedule.clone()).collect()).await?;
        let sizes: Vec<_> = self.book.dims.iter().copied().filter(|dim| dim.low < dim.high).collect();
        // A winner competes in its own band and in the two beside it.
        let players = |rung: Vec<Dim>| {
            let own = winners.partition_point(|winner| largest_product(&winner.band) < largest_product(&rung));
            let own = own.min(winners.len() - 1);
            (rung, own.saturating_sub(1)..winners.len().min(own + 2))
        };
        let rungs: Vec<_> = range::rungs(&sizes).into_iter().map(players).collect();
        let (codes, allowed) = (built.iter().map(|built| built.code).collect(), super::until(end) / 3);
        let seconds = self.worker.ask::<Sweep>(&Request::Sweep { codes, rungs: rungs.clone(), allowed }).await??;
        let ends: Vec<_> =
            range::assign(&seconds).into_iter().zip(rungs.iter().map(|(rung, _)| largest_product(rung))).collect();
        let runs = ends
            .chunk_by(|a, b| a.0 == b.0)
            .filter_map(|run| run.last())
            .map(|(winner, most)| (*most, &winners[*winner]));
        let runs: Vec<_> = runs.collect();
        let share = |(up_to, winner): &(i64, &Winner)| Share {
            up_to: *up_to,
            folder: range::folder_name(&winner.band),
            choices: winner.choices.clone(),
        };
        self.book.schedules = runs.iter().map(share).collect();

        let schedule =
            self.search.space.combine(&Vec::from_iter(runs.iter().map(|(most, winner)| (*most, &winner.plan))));
        let built = self.build(vec![schedule]).await?.remove(0);
        self.book.roofs = self.worker.roofs().await?;
        let request = Time { codes: vec![built.code], effort: RACE, to_beat: None, deadline: Duration::MAX };
        let mut measurement = self.worker.time(request).await?.map_err(|failure| failure.error)?.remove(0);
        let request = Request::Verify(built.code, super::until(end).mul_f64(0.8));
        let evidence = self.worker.ask::<Result<Evidence, Diagnostic>>(&request).await??;
        measurement.check.iter_mut().for_each(|check| check.extend(evidence.clone()));
        let best = Leader { choices: Default::default(), built, seconds: measurement.seconds().median, measurement };
        Recorder { book: &mut self.book, report }.trial(Ended {
            choices: Default::default(),
            schedule: digest(&best.built.schedule),
            code: Some(best.built.code),
            outcome: Outcome::Timed,
            reason: None,
            adjusted_seconds: Some(best.seconds),
            measurement: best.measurement.clone(),
        })?;
        self.book.publish(&best, stop, report)
    }

    async fn build(&mut self, schedules: Vec<Source>) -> Result<Vec<Built>, Diagnostic> {
        let built = self
            .worker
            .build(Build { schedules, keep: Vec::new(), each: Duration::MAX, deadline: Duration::MAX })
            .await?;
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
