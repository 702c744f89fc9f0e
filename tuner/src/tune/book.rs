//! Writes down the tuning of one payload: each trial, each new best, and the result. A later run resumes from that.

use super::settings::Event;
use crate::measure::{Measurement, Roofs};
use crate::records::{
    self, Digest, FORMAT, LayerTime, Outcome, Records, RunnerUp, Setup, Shape, Share, Stop, Summary, Trial, digest,
    read_trials,
};
use crate::report::write_report;
use crate::search::{Ended, Leader, Log, Search};
use sched_backend::Arithmetic;
use sched_ir::{Diagnostic, Dim, Severity, Source};
use std::time::{Duration, Instant};

/// All that is written down besides the winner.
pub struct Book {
    pub records: Records,
    /// Whether it is a layer without earlier results for these settings. Its function then says what has been kept.
    pub is_new_layer: bool,
    pub setup: Setup,
    pub function: String,
    pub payload: Source,
    pub operations: Option<f64>,
    pub arithmetic: Option<Arithmetic>,
    pub unscheduled: Vec<String>,
    pub shape: Shape,
    pub dims: Vec<Dim>,
    pub schedules: Vec<Share>,
    pub layers: Vec<LayerTime>,
    pub roofs: Roofs,
    pub runner_up: Option<RunnerUp>,
    /// How many trials there have been, in all runs.
    pub trials: usize,
    pub resumed: Resumed,
    /// The time that this run had spent on the payload when it last turned to it.
    pub spent: Duration,
    /// When this run last turned to the payload.
    pub since: Instant,
}

/// What earlier runs with the same settings have done.
#[derive(Default)]
pub struct Resumed {
    pub trials: usize,
    pub elapsed_seconds: f64,
}

impl Book {
    /// Adds the time since the run turned to this payload to the time spent.
    pub fn pause(&mut self) {
        self.spent += std::mem::replace(&mut self.since, Instant::now()).elapsed();
    }

    fn elapsed_seconds(&self) -> f64 {
        (self.spent + self.since.elapsed()).as_secs_f64()
    }

    /// Writes the final winner and its report.
    pub fn publish(&self, best: &Leader, stop: Stop, report: &mut dyn FnMut(Event)) -> Result<(), Diagnostic> {
        let summary = self.write(best, stop, report)?;
        write_report(&self.records.folder)?;
        report(Event::Finished(&summary, &self.records.folder.join(records::BEST)));
        Ok(())
    }

    fn write(&self, best: &Leader, stop: Stop, report: &mut dyn FnMut(Event)) -> Result<Summary, Diagnostic> {
        let seconds = best.measurement.seconds();
        let summary = Summary {
            format: FORMAT,
            function: self.function.clone(),
            setup: self.setup.clone(),
            stop,
            trials: self.trials,
            resumed_trials: self.resumed.trials,
            elapsed_seconds: self.elapsed_seconds(),
            choices: best.choices.clone(),
            best: Some(digest(&best.built.schedule)),
            seconds,
            operations_per_second: self.operations.filter(|count| *count > 0.0).map(|count| count / seconds.median),
            arithmetic: self.arithmetic,
            unscheduled: self.unscheduled.clone(),
            noise: best.measurement.noise(),
            runner_up: self.runner_up.clone(),
            shape: Some(self.shape.clone()),
            dims: self.dims.clone(),
            schedules: self.schedules.clone(),
            layers: self.layers.clone(),
            roofs: self.roofs,
            measurement: best.measurement.clone(),
        };
        let kept = self.records.write_winner(self.payload.text(), &best.built.schedule, &summary)?;
        if !self.is_new_layer
            && let Some(folder) = kept
        {
            let message = format!(
                "the winner in {} has been edited, or is for another payload or other settings. It is kept in {}",
                self.records.folder.display(),
                folder.display()
            );
            report(Event::Note(Diagnostic::new(Severity::Note, None, message)));
        }
        Ok(summary)
    }
}

/// Tells `search` of the trials that earlier runs made under `key`.
pub fn resume(
    search: &mut Search,
    records: &mut Records,
    key: Option<Digest>,
    earlier: Option<&Summary>,
) -> Result<Resumed, Diagnostic> {
    let is_joined = earlier.is_some_and(|summary| !summary.schedules.is_empty() || !summary.layers.is_empty());
    let mut resumed = Resumed::default();
    let mut has_winner = false;
    let mut is_outdated = false;
    read_trials(&records.folder, |trial| {
        if trial.setup.key != key {
            return;
        }
        resumed.trials += 1;
        resumed.elapsed_seconds = trial.elapsed_seconds;
        let has_won = earlier.is_some_and(|summary| summary.choices == trial.choices);
        has_winner |= has_won;
        // A winner of another version of the generator cannot be made from its choices.
        is_outdated |= has_won && !is_joined && trial.schedule != Some(search.space.candidate(&trial.choices).digest);
        search.resume(trial, has_won);
    })?;
    if !is_outdated && (has_winner || is_joined) {
        records.allow_replacing(earlier.and_then(|summary| summary.best));
    }
    // A winner may come without its trial, as from version control. One of bands or layers is made of theirs again.
    if !has_winner
        && !is_joined
        && let Some(summary) = earlier
    {
        resumed.trials += 1;
        let trial = Trial {
            format: FORMAT,
            number: resumed.trials,
            elapsed_seconds: resumed.elapsed_seconds,
            setup: summary.setup.clone(),
            choices: summary.choices.clone(),
            schedule: Some(search.space.candidate(&summary.choices).digest),
            code: None,
            adjusted_seconds: Some(summary.seconds.median),
            outcome: Outcome::Timed,
            reason: None,
            measurement: Measurement { check: None, ..summary.measurement.clone() },
        };
        records.append(&trial)?;
        search.resume(trial, true);
    }
    Ok(resumed)
}

/// Writes a search down as it goes.
pub struct Recorder<'a, 'r> {
    pub book: &'a mut Book,
    pub report: &'a mut (dyn FnMut(Event) + 'r),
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
            elapsed_seconds: self.book.resumed.elapsed_seconds + self.book.elapsed_seconds(),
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
        let summary = self.book.write(best, Stop::Interrupted, self.report)?;
        (self.report)(Event::Improved(&summary));
        Ok(())
    }
}
