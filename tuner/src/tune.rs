//! A whole tuning run: workers, the budget, the records, and Ctrl-C.

use crate::generate::{Choices, Space};
use crate::measure::Measurement;
use crate::records::{FORMAT, Outcome, Records, Setup, Stop, Summary, Trial};
use crate::search::{Log, Search, Timed};
use crate::worker::{Failure, Job, Worker};
use sched_backend::{Cpu, Numerics, Target, compiler_version};
use sched_interpreter::{Diagnostic, Place, Source};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tokio::signal::unix::{Signal, SignalKind, signal};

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
    /// Seeds the search and the inputs.
    pub seed: u64,
    /// Where the folder of each payload goes.
    pub out: PathBuf,
    /// A program, with its arguments, that calls [`crate::serve`] on its standard input and output.
    pub worker: Vec<OsString>,
}

/// What a tuning run tells of its progress.
pub enum Event<'a> {
    /// Work on a payload begins, and is to end after this long.
    Started(&'a Source, Duration),
    /// A trial has ended.
    Trial(&'a Trial),
    /// A trial was the fastest so far, and is now in `best.mlir`.
    Improved(&'a Summary),
    /// Work on a payload has ended with this winner, in this file.
    Finished(&'a Summary, &'a Path),
    /// A payload could not be tuned. The run goes on with the next.
    Failed(Diagnostic),
}

/// Tunes each payload in turn. SIGINT and SIGTERM end the run, and keep the best so far.
pub fn tune(payloads: &[Source], settings: &Settings, report: &mut dyn FnMut(Event)) -> Result<(), Diagnostic> {
    let end = Instant::now() + settings.budget.min(Duration::from_secs(u32::MAX.into()));
    let folders = folders(payloads, &settings.out)?;
    let cannot = |error| Diagnostic::error(None, format!("cannot start the tuner: {error}"));
    tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot)?.block_on(async {
        let mut signals = Signals(
            [signal(SignalKind::interrupt()).map_err(cannot)?, signal(SignalKind::terminate()).map_err(cannot)?],
            false,
        );
        for (position, (payload, folder)) in payloads.iter().zip(folders).enumerate() {
            let share = end.saturating_duration_since(Instant::now()) / (payloads.len() - position) as u32;
            report(Event::Started(payload, share));
            if let Err(error) = tune_one(payload, folder, share, settings, &mut signals, report).await {
                report(Event::Failed(error));
            }
            if signals.1 {
                break;
            }
        }
        Ok(())
    })
}

/// The signals that end a run, and whether one has come.
struct Signals([Signal; 2], bool);

impl Signals {
    /// The result of `work`, unless a signal comes first.
    async fn unless_interrupted<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            result = work => return Some(result),
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        self.1 = true;
        None
    }
}

fn folders(payloads: &[Source], out: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    let mut folders = Vec::new();
    for payload in payloads {
        let stem = Path::new(payload.name().trim_matches(['<', '>'])).file_stem().unwrap_or_default();
        let folder = out.join(stem);
        if let Some(other) = folders.iter().position(|other| *other == folder) {
            let message =
                format!("this payload and {} would both write to {}", payloads[other].name(), folder.display());
            return Err(Diagnostic::error(Place::start_of(payload.name()), message)
                .with_help("tune them with different `--out` folders"));
        }
        folders.push(folder);
    }
    Ok(folders)
}

async fn tune_one(
    payload: &Source,
    folder: PathBuf,
    budget: Duration,
    settings: &Settings,
    signals: &mut Signals,
    report: &mut dyn FnMut(Event),
) -> Result<(), Diagnostic> {
    let start = Instant::now();
    let too_early =
        || Diagnostic::error(Place::start_of(payload.name()), "interrupted before any schedule was checked");
    let Settings { threads, numerics, seed, .. } = *settings;
    let job = Job { payload: payload.clone(), numerics, cpu: settings.cpu.clone(), threads, seed };
    let (mut worker, loaded) =
        signals.unless_interrupted(Worker::start(&settings.worker, &job)).await.ok_or_else(too_early)??;
    let records = Records::open(folder)?;
    let setup = Setup { cpu: loaded.cpu.name.clone(), threads, numerics, seed, compiler: compiler_version() };
    let space = Space::new(loaded.graph, Target::new(job.cpu.unwrap_or(loaded.cpu), numerics), threads);
    let mut search = Search::new(&space, seed, records.earlier_winner());
    let function = space.graph.function.clone();
    let mut log =
        Recorder { records, setup, function, operations: loaded.workload.operations, start, trials: 0, report };
    let stop = signals.unless_interrupted(search.run(start + budget, &mut worker, &mut log)).await;
    let stop = stop.transpose()?.unwrap_or(Stop::Interrupted);
    let summary = log.write(search.best().ok_or_else(too_early)?, stop)?;
    (log.report)(Event::Finished(&summary, &log.records.best_path()));
    Ok(())
}

/// Writes a search down as it goes.
struct Recorder<'a> {
    records: Records,
    setup: Setup,
    function: String,
    operations: Option<f64>,
    start: Instant,
    trials: usize,
    report: &'a mut dyn FnMut(Event),
}

impl Recorder<'_> {
    fn write(&self, best: &Timed, stop: Stop) -> Result<Summary, Diagnostic> {
        let seconds = best.measurement.seconds();
        let summary = Summary {
            format: FORMAT,
            function: self.function.clone(),
            setup: self.setup.clone(),
            stop,
            trials: self.trials,
            elapsed_seconds: self.start.elapsed().as_secs_f64(),
            choices: best.choices.clone(),
            seconds,
            operations_per_second: self.operations.filter(|count| *count > 0.0).map(|count| count / seconds.median),
            measurement: best.measurement.clone(),
        };
        self.records.write_winner(&best.schedule, &summary)?;
        Ok(summary)
    }
}

impl Log for Recorder<'_> {
    fn trial(&mut self, choices: &Choices, result: Result<&Measurement, &Failure>) -> Result<(), Diagnostic> {
        self.trials += 1;
        let trial = Trial {
            format: FORMAT,
            number: self.trials,
            elapsed_seconds: self.start.elapsed().as_secs_f64(),
            setup: self.setup.clone(),
            choices: choices.clone(),
            outcome: result.map_or_else(|failure| failure.outcome, |_| Outcome::Timed),
            reason: result.err().map(|failure| failure.error.message.clone()),
            measurement: result.ok().cloned().unwrap_or_default(),
        };
        self.records.append(&trial)?;
        (self.report)(Event::Trial(&trial));
        Ok(())
    }

    fn new_best(&mut self, best: &Timed) -> Result<(), Diagnostic> {
        // If the run is killed, this is what it leaves.
        let summary = self.write(best, Stop::Interrupted)?;
        (self.report)(Event::Improved(&summary));
        Ok(())
    }
}
