//! Makes one schedule of the winners of a function's layers, or of its bands of sizes. It takes the place of a search.

use super::book::Recorder;
use super::layers;
use super::range::{self, largest_product};
use super::settings::Event;
use super::task::{Task, Winner};
use crate::deadline::until;
use crate::measure::{Effort, Measurement};
use crate::records::{Outcome, Share, Stop, digest};
use crate::search::{Ended, Leader, Log, RACE, fetch};
use crate::worker::{Build, Built, Request, Rung, Runner, Sweep, Time, Worker};
use sched_backend::Evidence;
use sched_ir::{Diagnostic, Dim, Source};
use sched_planner::generate::Choices;
use sched_planner::graph::layers::Layers;
use sched_planner::schedule::join;
use std::time::{Duration, Instant};

/// How long an assembled schedule is timed.
const EFFORT: Effort = Effort { rounds: 15, limit: Duration::from_secs(1), ..RACE };

/// A band of sizes, and the winner of its search.
type Band<'a> = (&'a [Dim], Winner);

impl Task<'_> {
    /// Makes one schedule of the winners of the layers. It is kept unless an earlier one is faster.
    pub async fn join(
        &mut self,
        layers: &Layers,
        winners: &[Winner],
        report: &mut dyn FnMut(Event),
    ) -> Result<(), Diagnostic> {
        report(Event::Working(&self.program.payload));
        let plans: Vec<_> = winners.iter().map(|winner| &winner.plan).collect();
        let request = Request::Origins(layers.graph.composites.clone(), join::winograd(layers, &plans));
        let workers = self.workers.clone();
        let origins: Vec<_> = workers.on_one(async |worker| worker.ask(&request).await?).await?;
        let Some(plan) = join::join(layers, &plans, &origins) else {
            return Err(self.error("the schedules of the layers do not fit together"));
        };
        let schedule = self.search.space.print(&plan);
        let (new, of_old) =
            workers.on_one(async |worker| self.try_whole(schedule.clone(), worker, report).await).await?;
        if let (Some(old), Some(of_old)) = (&mut self.joined, of_old)
            && new.measurement.over(&of_old).median > 1.0
        {
            old.measurement = of_old;
        } else {
            self.joined = Some(new);
            self.book.layers = layers::times(layers, winners);
        }
        Recorder { book: &mut self.book, report }.new_best(self.joined.as_ref().expect("one of the two has stayed"))
    }

    /// Makes one schedule of the winners of the bands, checks it at many sizes and writes it.
    pub async fn combine(
        mut self,
        bands: &[Band<'_>],
        stop: Stop,
        end: Instant,
        report: &mut dyn FnMut(Event),
    ) -> Result<(), Diagnostic> {
        let workers = self.workers.clone();
        let best = workers.on_one(async |worker| self.combine_on(worker, bands, end, report).await).await?;
        self.book.publish(&best, stop, report)
    }

    async fn combine_on(
        &mut self,
        worker: &mut Worker,
        bands: &[Band<'_>],
        end: Instant,
        report: &mut dyn FnMut(Event),
    ) -> Result<Leader, Diagnostic> {
        let built = self.build(bands.iter().map(|(_, winner)| winner.schedule.clone()).collect(), worker).await?;
        let codes = built.iter().map(|built| built.code).collect();
        let rungs = self.rungs(bands);
        let request = Request::Sweep { codes, rungs: rungs.clone(), allowed: until(end) / 3 };
        let served_by = range::assign(&worker.ask::<Sweep>(&request).await??);

        let mut shares = Vec::new();
        let mut plans = Vec::new();
        for (position, (rung, _)) in rungs.iter().enumerate().take(served_by.len()) {
            let is_last_of_winner = served_by.get(position + 1) != Some(&served_by[position]);
            if is_last_of_winner {
                let (band, winner) = &bands[served_by[position]];
                let up_to = largest_product(rung);
                shares.push(Share { up_to, folder: range::folder_name(band), choices: winner.choices.clone() });
                plans.push((up_to, &winner.plan));
            }
        }
        self.book.schedules = shares;

        let (mut best, _) = self.try_whole(self.search.space.combine(&plans), worker, report).await?;
        let request = Request::Verify(best.built.code, until(end).mul_f64(0.8));
        let evidence = worker.ask::<Result<Evidence, Diagnostic>>(&request).await??;
        if let Some(check) = &mut best.measurement.check {
            check.extend(evidence);
        }
        Ok(best)
    }

    /// The ranges on which winners are compared. A winner competes in its own band and in the two beside it.
    fn rungs(&self, bands: &[Band]) -> Vec<Rung> {
        let sizes: Vec<_> = self.book.dims.iter().copied().filter(|dim| dim.low < dim.high).collect();
        let mut rungs = Vec::new();
        for rung in range::rungs(&sizes) {
            let bands_below = bands.partition_point(|(band, _)| largest_product(band) < largest_product(&rung));
            let own = bands_below.min(bands.len() - 1);
            rungs.push((rung, own.saturating_sub(1)..bands.len().min(own + 2)));
        }
        rungs
    }

    /// Builds, checks and times an assembled schedule. If an earlier one ran beside it, also gives that one's times.
    async fn try_whole(
        &mut self,
        source: Source,
        worker: &mut Worker,
        report: &mut dyn FnMut(Event),
    ) -> Result<(Leader, Option<Measurement>), Diagnostic> {
        let holds_rival = fetch(self.joined.as_mut_slice(), worker, Duration::MAX).await?;
        let built = self.build(vec![source.clone()], worker).await?.remove(0);
        if self.book.roofs.bytes_per_second.is_none() {
            self.book.roofs = worker.ask(&Request::Roofs).await?;
        }
        let mut codes = vec![built.code];
        if holds_rival && let Some(rival) = &self.joined {
            codes.push(rival.built.code);
        }
        let request = Time { codes, effort: EFFORT, to_beat: None, deadline: Duration::MAX };
        let mut measurements = worker.time(request).await?.map_err(|failure| failure.error)?;
        let measurement = measurements.remove(0);
        let seconds = measurement.seconds().median;
        Recorder { book: &mut self.book, report }.trial(Ended {
            choices: Choices::new(),
            schedule: digest(&built.schedule),
            code: Some(built.code),
            outcome: Outcome::Timed,
            reason: None,
            adjusted_seconds: Some(seconds),
            measurement: measurement.clone(),
        })?;
        Ok((Leader { choices: Choices::new(), source, built, seconds, measurement }, measurements.pop()))
    }

    async fn build(&self, schedules: Vec<Source>, worker: &mut Worker) -> Result<Vec<Built>, Diagnostic> {
        let keep = self.joined.iter().map(|best| best.built.code).collect();
        let results = worker.build(Build { schedules, keep, each: Duration::MAX, deadline: Duration::MAX }).await?;
        results.into_iter().map(|result| result.map_err(|failure| failure.error)).collect()
    }
}
