//! Picks the winner on fresh samples. The fastest of many single measurements is more often lucky than best.

use super::state::{RACE, Search};
use super::trials::fetch;
use crate::deadline::until;
use crate::measure::{Effort, Measurement, chance_of_wins};
use crate::records::{Outcome, RunnerUp};
use crate::worker::{Failure, Runner, Time};
use sched_ir::Diagnostic;
use std::time::{Duration, Instant};

/// A leader that seemed this much slower than the first is no finalist.
const CLOSE: f64 = 1.08;
/// The chance that is accepted of crowning the second although it is no faster.
const SIGNIFICANCE: f64 = 0.05;
/// The rounds that a heat aims at.
const ROUNDS: u32 = 25;
/// The fewest rounds that make a heat worth holding.
const FEWEST_ROUNDS: f64 = 4.0;
const LONGEST_TURN: Duration = Duration::from_millis(200);

impl Search {
    /// Within `allowed`, ranks the leaders in one heat on `runner`, and tests the first two in another. The first stays
    /// the winner unless the other wins significantly more rounds.
    pub async fn conclude(
        &mut self,
        allowed: Duration,
        runner: &mut impl Runner,
    ) -> Result<Option<RunnerUp>, Diagnostic> {
        let end = Instant::now() + allowed;
        let Some(best) = self.best() else { return Ok(None) };
        let limit = best.seconds * CLOSE;
        let usual = best.own_seconds();
        self.leaders.retain(|leader| leader.seconds <= limit || leader.own_seconds() < usual);
        let finalists = self.leaders.len();
        let turns = allowed.as_secs_f64() / (self.pace + 2.0 * RACE.turn.as_secs_f64());

        let count = finalists.min((turns / 2.0 / FEWEST_ROUNDS) as usize);
        if count > 2
            && let Some(heat) = self.heat(count, allowed / 2, runner).await?
        {
            self.rank_by(&heat, usual);
        }

        let count = finalists.min(2).min((turns / FEWEST_ROUNDS) as usize);
        let Some(heat) = self.heat(count, until(end), runner).await? else { return Ok(None) };
        for (leader, fresh) in self.leaders.iter_mut().zip(heat) {
            leader.measurement = fresh;
        }
        let [winner, second] = &mut self.leaders[..count] else { return Ok(None) };
        if chance_of_wins(&second.measurement.ratios(&winner.measurement)) < SIGNIFICANCE {
            std::mem::swap(winner, second);
        }
        Ok(Some(RunnerUp {
            choices: second.choices.clone(),
            ratio: second.measurement.over(&winner.measurement),
            p_value: chance_of_wins(&winner.measurement.ratios(&second.measurement)),
        }))
    }

    /// Keeps the leaders that ran in `heat`. Each gets `usual` seconds times the geometric mean of its ratios to all.
    fn rank_by(&mut self, heat: &[Measurement], usual: f64) {
        self.leaders.truncate(heat.len());
        for (leader, fresh) in self.leaders.iter_mut().zip(heat) {
            let product: f64 = heat.iter().map(|other| fresh.over(other).median).product();
            leader.seconds = usual * product.powf(1.0 / heat.len() as f64);
            leader.measurement = fresh.clone();
        }
        self.leaders.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    }

    /// Times the first `count` leaders side by side.
    async fn heat(
        &mut self,
        count: usize,
        allowed: Duration,
        runner: &mut impl Runner,
    ) -> Result<Option<Vec<Measurement>>, Diagnostic> {
        let start = Instant::now();
        if count == 0 || !fetch(&mut self.leaders[..count], runner, allowed).await? {
            return Ok(None);
        }
        let allowed = allowed.saturating_sub(start.elapsed());
        let turn = (allowed / (count as u32 * ROUNDS)).clamp(RACE.turn, LONGEST_TURN);
        let effort = Effort { rounds: 2 * ROUNDS as usize, turn, limit: allowed.mul_f64(0.9) };
        let codes = self.leaders[..count].iter().map(|leader| leader.built.code).collect();
        match runner.time(Time { codes, effort, to_beat: None, deadline: allowed.mul_f64(1.3) }).await? {
            Ok(measurements) => Ok(Some(measurements)),
            Err(Failure { outcome: Outcome::TimedOut, .. }) => Ok(None),
            Err(failure) => Err(failure.error.context("a schedule that had passed its check failed when run again")),
        }
    }
}
