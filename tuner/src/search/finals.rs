//! Picks the winner on fresh samples. The fastest of many single measurements is more often lucky than best.

use super::{RACE, Search, fetch};
use crate::measure::{Effort, Measurement, chance_of_wins};
use crate::records::{Outcome, RunnerUp};
use crate::worker::{Failure, Runner, Time};
use sched_ir::Diagnostic;
use std::time::{Duration, Instant};

/// A leader that seemed this much slower than the first is no finalist.
const CLOSE: f64 = 1.08;
/// The chance that is accepted of crowning the second although it is no faster.
const SIGNIFICANCE: f64 = 0.05;
/// The rounds that a heat aims at, and the fewest that make one worth holding.
const ROUNDS: u32 = 25;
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
        let Some(limit) = self.best().map(|best| best.seconds * CLOSE) else { return Ok(None) };
        let turns = allowed.as_secs_f64() / (self.pace + 2.0 * RACE.turn.as_secs_f64());
        let usual = self.leaders[0].measurement.seconds().median;
        self.leaders.retain(|leader| leader.seconds <= limit || leader.measurement.seconds().median < usual);
        let close = self.leaders.len();
        let count = close.min((turns / 2.0 / FEWEST_ROUNDS) as usize);
        if let Some(heat) = self.heat(if count > 2 { count } else { 0 }, allowed / 2, runner).await? {
            let standing = |own: &Measurement| {
                usual * heat.iter().map(|other| own.over(other).median).product::<f64>().powf(1.0 / count as f64)
            };
            self.leaders.truncate(count);
            self.leaders
                .iter_mut()
                .zip(&heat)
                .for_each(|(leader, fresh)| (leader.seconds, leader.measurement) = (standing(fresh), fresh.clone()));
            self.leaders.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        }
        let count = close.min(2).min((turns / FEWEST_ROUNDS) as usize);
        let Some(heat) = self.heat(count, end.saturating_duration_since(Instant::now()), runner).await? else {
            return Ok(None);
        };
        self.leaders.iter_mut().zip(heat).for_each(|(leader, fresh)| leader.measurement = fresh);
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
