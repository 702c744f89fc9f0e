//! The search on many simulated runners, which only wait.

use super::*;
use std::cell::Cell;
use std::collections::BTreeSet;
use tokio::time::{Instant as Clock, sleep};

/// About what a small product takes on two cores.
const BUILD: Duration = Duration::from_millis(30);
const TIME: Duration = Duration::from_millis(12);

struct Simulated<'a> {
    fake: Fake<fn(&str, bool) -> Option<f64>>,
    busy: &'a Cell<Duration>,
    /// How many requests it answers before it is lost.
    life: usize,
}

impl Simulated<'_> {
    async fn spend(&mut self, time: Duration) -> Result<(), Diagnostic> {
        self.life = self.life.checked_sub(1).ok_or_else(|| Diagnostic::error(None, "lost"))?;
        sleep(time).await;
        self.busy.set(self.busy.get() + time);
        Ok(())
    }
}

impl Runner for Simulated<'_> {
    async fn build(&mut self, request: Build) -> Result<Vec<Result<Built, Failure>>, Diagnostic> {
        self.spend(BUILD * request.schedules.len() as u32).await?;
        self.fake.steps.retain(|code, _| request.keep.contains(code));
        (&mut self.fake).build(request).await
    }

    async fn time(&mut self, request: Time) -> Result<Timings, Diagnostic> {
        self.spend(TIME).await?;
        (&mut self.fake).time(request).await
    }

    fn holds(&self, code: Digest) -> bool {
        self.fake.steps.contains_key(&code)
    }

    fn is_replaceable(&self) -> bool {
        self.life == 0
    }
}

/// Ends the search after this many trials.
struct Count(usize);

impl Log for Count {
    fn trial(&mut self, _: Ended) -> Result<(), Diagnostic> {
        self.0 = self.0.checked_sub(1).ok_or_else(|| Diagnostic::error(None, "enough"))?;
        Ok(())
    }

    fn new_best(&mut self, _: &Leader) -> Result<(), Diagnostic> {
        Ok(())
    }
}

fn endless() -> Slot {
    let end = Instant::now() + Duration::from_secs(3600);
    Slot { end, deadline: end, is_strict: false }
}

fn simulated(busy: &Cell<Duration>, life: usize) -> Simulated<'_> {
    Simulated { fake: fake(favours_odd_choices), busy, life }
}

async fn busy_share(runners: u32, trials: usize) -> f64 {
    let (busy, start) = (Cell::default(), Clock::now());
    let mut search = Search::new(space_of(vec![2000, 3000, 4000]), Strategy::Guided, 0, Vec::new(), 2);
    let all = Vec::from_iter((0..runners).map(|_| simulated(&busy, usize::MAX)));
    assert_eq!(search.advance(endless(), all, &mut Count(trials)).await.unwrap_err().message, "enough");
    busy.get().div_duration_f64(start.elapsed() * runners)
}

#[tokio::test(start_paused = true)]
async fn no_runner_of_64_waits_for_another() {
    let share = busy_share(64, 6000).await;
    assert!(share > 0.9, "{share}");
}

/// On the real clock, the tuner's own work counts too.
#[tokio::test]
#[ignore = "a measurement"]
async fn how_busy_64_runners_are() {
    println!("{:.1}% busy", 100.0 * busy_share(64, 15_000).await);
}

#[tokio::test(start_paused = true)]
async fn the_trials_of_a_lost_runner_go_to_another() {
    let choices = async |lives: &[usize]| {
        let (busy, mut trials) = (Cell::default(), Vec::new());
        let mut search = Search::new(matmul_space(), Strategy::Guided, 0, Vec::new(), 2);
        let all = Vec::from_iter(lives.iter().map(|life| simulated(&busy, *life)));
        assert_eq!(search.advance(endless(), all, &mut trials).await.unwrap(), Some(Stop::Exhausted));
        // The finals are on a runner that has built none of the leaders.
        search.conclude(Duration::from_mins(1), &mut simulated(&busy, usize::MAX)).await.unwrap().unwrap();
        assert_eq!(favours_odd_choices(&search.best().unwrap().built.schedule, false), Some(1e-3));
        (trials.len(), BTreeSet::from_iter(trials.into_iter().map(|(choices, ..)| choices)).len())
    };
    assert_eq!(choices(&[usize::MAX, 9, 4, 3, 2, 1, 0]).await, choices(&[usize::MAX]).await);
}
