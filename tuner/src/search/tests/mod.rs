//! The search against a fake runner, whose times follow from the schedule's text.

mod many;

use super::state::FAILURES_BEFORE_FALLBACK;
use super::*;
use crate::blueprint::Blueprint;
use crate::measure::{Measurement, Timer};
use crate::records::{Digest, Outcome, Stop, digest};
use crate::space::Space;
use crate::worker::{Build, Built, Failure, Runner, Runners, Time, Timings};
use sched_ir::{Diagnostic, Element, Linear, Source};
use sched_machine::{Cpu, Numerics, Target};
use sched_planner::generate::Choices;
use sched_planner::graph::{Access, Graph, Node, Support};
use std::collections::HashMap;
use std::time::{Duration, Instant};

fn matmul_space() -> Space {
    space_of(vec![6, 16, 64])
}

fn space_of(extents: Vec<i64>) -> Space {
    let access = |dims: [usize; 2]| Access {
        indices: Linear::inputs(&dims, 3),
        shape: dims.map(|dim| extents[dim]).into(),
        element: Element::F32,
        source: None,
        is_constant: false,
    };
    let (inputs, output) = (vec![access([0, 2]), access([2, 1])], access([0, 1]));
    let reductions = vec![false, false, true];
    let node = Node {
        lengths: vec![sched_planner::graph::Length::Static; 3],
        name: "matmul".into(),
        extents,
        reductions,
        inputs,
        outputs: vec![output],
        escapes: true,
        commutes: true,
        multiplies: true,
        cost: 1,
        support: Support::Vectorize,
        ..Node::default()
    };
    let cpu = Cpu {
        name: "made-up".into(),
        triple: "x86_64".into(),
        features: "+avx".into(),
        l1_bytes: 32 << 10,
        l2_bytes: 1 << 20,
    };
    let graph = Graph { function: "f".into(), nodes: vec![node], ..Graph::default() };
    Space::new(Blueprint::Graphs(vec![graph]), Target::new(cpu, Numerics::Default), 1)
}

/// `seconds` gets a schedule's steps, and whether it is in the finals. Schedules that differ only in `ignored` have one code.
struct Fake<F> {
    seconds: F,
    ignored: &'static str,
    steps: HashMap<Digest, String>,
    timed: Vec<Digest>,
    /// The factor by which the machine slows down from one request to the next, and by which it has so far.
    drift: [f64; 2],
    /// How a schedule fails that has no time.
    failure: Outcome,
}

fn fake<F: Fn(&str, bool) -> Option<f64>>(seconds: F) -> Fake<F> {
    Fake {
        seconds,
        ignored: "sched.choices",
        steps: HashMap::new(),
        timed: Vec::new(),
        drift: [1.0; 2],
        failure: Outcome::Wrong,
    }
}

impl<F: Fn(&str, bool) -> Option<f64>> Runner for &mut Fake<F> {
    async fn build(&mut self, request: Build) -> Result<Vec<Result<Built, Failure>>, Diagnostic> {
        let build = |file: &sched_ir::Source| {
            let steps: String = file
                .text()
                .lines()
                .filter(|line| !line.contains("sched.choices") && !line.contains(self.ignored))
                .collect();
            self.steps.insert(digest(&steps), steps.clone());
            Ok(Built { code: digest(&steps), schedule: steps })
        };
        Ok(request.schedules.iter().map(build).collect())
    }

    async fn time(&mut self, request: Time) -> Result<Timings, Diagnostic> {
        let is_final = request.effort.rounds > RACE.rounds;
        self.timed.extend((!is_final).then_some(request.codes[0]));
        self.drift[1] *= self.drift[0];
        let time = |code: &Digest| {
            let once =
                Timer::single(Duration::from_secs_f64((self.seconds)(&self.steps[code], is_final)? * self.drift[1]));
            Some(Measurement { turns_seconds: once.turns_seconds.repeat(request.effort.rounds), ..once })
        };
        let wrong = || Failure { outcome: self.failure, error: Diagnostic::error(None, "made-up failure") };
        Ok(request.codes.iter().map(time).collect::<Option<_>>().ok_or_else(wrong))
    }

    fn holds(&self, code: Digest) -> bool {
        self.steps.contains_key(&code)
    }

    fn is_replaceable(&self) -> bool {
        false
    }
}

impl<R: Runner> Runners for Vec<R> {
    type Runner = R;

    async fn next(&mut self) -> Result<R, Diagnostic> {
        match self.pop() {
            Some(runner) => Ok(runner),
            None => std::future::pending().await,
        }
    }
}

impl Log for Vec<(Choices, Outcome, Option<f64>)> {
    fn trial(&mut self, trial: Ended) -> Result<(), Diagnostic> {
        self.push((trial.choices, trial.outcome, trial.adjusted_seconds));
        Ok(())
    }

    fn new_best(&mut self, _: &Leader) -> Result<(), Diagnostic> {
        Ok(())
    }
}

struct Exhausted {
    winner: String,
    trials: Vec<(Choices, Outcome, Option<f64>)>,
}

/// Searches until nothing is left, and holds the finals.
fn exhaust(
    strategy: Strategy,
    seed: u64,
    seeds: Vec<Choices>,
    mut runner: &mut Fake<impl Fn(&str, bool) -> Option<f64>>,
) -> Result<Exhausted, Diagnostic> {
    let (mut search, mut trials) = (Search::new(matmul_space(), strategy, seed, seeds, 2), Vec::new());
    let end = Instant::now() + Duration::from_secs(3600);
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
        let stop =
            search.advance(Slot { end, deadline: end, is_strict: false }, vec![&mut *runner], &mut trials).await?;
        assert_eq!(stop, Some(Stop::Exhausted));
        search.conclude(Duration::from_mins(1), &mut runner).await?;
        Ok(Exhausted { winner: search.best().unwrap().built.schedule.clone(), trials })
    })
}

fn guided(runner: &mut Fake<impl Fn(&str, bool) -> Option<f64>>) -> Result<Exhausted, Diagnostic> {
    exhaust(Strategy::Guided, 1, Vec::new(), runner)
}

fn favours_odd_choices(schedule: &str, _: bool) -> Option<f64> {
    let misses = ["factor = 8", "tile_sizes [5, 0, 0]"].iter().filter(|wanted| !schedule.contains(*wanted)).count();
    Some(1e-3 * (1.0 + 0.1 * misses as f64))
}

#[test]
fn finds_an_optimum_that_the_model_ranks_low_and_repeats_no_trial() {
    let Exhausted { winner, trials } = guided(&mut fake(favours_odd_choices)).unwrap();
    assert_eq!(favours_odd_choices(&winner, false), Some(1e-3));
    assert_eq!(trials.iter().map(|trial| &trial.0).collect::<std::collections::BTreeSet<_>>().len(), trials.len());
}

#[test]
fn both_strategies_try_all_in_the_end_in_an_order_that_the_seed_decides() {
    let trials = |strategy, seed| exhaust(strategy, seed, Vec::new(), &mut fake(favours_odd_choices)).unwrap().trials;
    assert!(
        trials(Strategy::Random, 1) == trials(Strategy::Random, 1)
            && trials(Strategy::Random, 1) != trials(Strategy::Random, 2)
    );
    assert!(trials(Strategy::Guided, 1) == trials(Strategy::Guided, 1));
    assert_eq!(trials(Strategy::Guided, 1).len(), trials(Strategy::Random, 1).len());
}

#[test]
fn the_winner_of_a_neighbour_is_tried_right_after_the_models_choice() {
    let seed = Choices::from([("matmul.unroll".to_owned(), "8".to_owned())]);
    let trials = exhaust(Strategy::Guided, 1, vec![seed], &mut fake(favours_odd_choices)).unwrap().trials;
    assert_eq!(trials[0].0, matmul_space().candidate(&Choices::new()).choices());
    assert_eq!([&trials[0].0["matmul.unroll"], &trials[1].0["matmul.unroll"]], ["1", "8"]);
}

#[test]
fn a_machine_that_slows_down_does_not_change_the_ranking() {
    let Exhausted { winner, trials } = guided(&mut Fake { drift: [1.05, 1.0], ..fake(favours_odd_choices) }).unwrap();
    assert_eq!(favours_odd_choices(&winner, false), Some(1e-3));
    assert!(trials.iter().all(|(.., seconds)| seconds.unwrap() < 1.25 * trials[0].2.unwrap()));
}

#[test]
fn code_that_has_run_is_not_timed_again() {
    let mut runner = Fake { ignored: "unroll", ..fake(favours_odd_choices) };
    let trials = guided(&mut runner).unwrap().trials;
    let duplicates = trials.iter().filter(|trial| trial.1 == Outcome::Duplicate).count();
    assert!(
        duplicates > 0 && runner.timed.len() == runner.steps.len() && runner.timed.len() + duplicates == trials.len()
    );
}

#[test]
fn fresh_samples_overrule_a_lucky_trial() {
    let lucky = std::cell::OnceCell::new();
    let seconds = |schedule: &str, is_final: bool| {
        let is_lucky = schedule.contains("factor = 8") && lucky.get_or_init(|| schedule.to_owned()) == schedule;
        Some(if is_lucky { [0.97e-3, 1.1e-3][usize::from(is_final)] } else { 1e-3 })
    };
    assert_eq!(seconds(&guided(&mut fake(seconds)).unwrap().winner, true), Some(1e-3));
}

#[test]
fn the_payload_itself_wins_when_every_schedule_fails() {
    let winner = guided(&mut fake(|schedule, _| (!schedule.contains("vectorize")).then_some(1.0))).unwrap().winner;
    assert!(!winner.contains("tile_sizes"));
}

#[test]
fn a_payload_that_cannot_run_is_an_error() {
    assert_eq!(guided(&mut fake(|_, _| None)).err().unwrap().message, "made-up failure");
}

/// The outcomes of a search whose budget is spent from the start.
fn outcomes_without_budget(runner: &mut Fake<impl Fn(&str, bool) -> Option<f64>>) -> Vec<Outcome> {
    let (mut search, mut trials) = (Search::new(matmul_space(), Strategy::Guided, 0, Vec::new(), 2), Vec::new());
    let slot = Slot { end: Instant::now(), deadline: Instant::now(), is_strict: false };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let stop = runtime.block_on(search.advance(slot, vec![runner], &mut trials));
    assert_eq!(stop.is_ok(), search.reason_for_fallback().is_some());
    trials.into_iter().map(|(_, outcome, _)| outcome).collect()
}

#[test]
fn failures_past_the_budget_lead_to_the_payload_itself_and_no_further() {
    let only_plain = |schedule: &str, _| (!schedule.contains("vectorize")).then_some(1.0);
    let stalling = &mut Fake { failure: Outcome::TimedOut, ..fake(only_plain) };
    assert_eq!(outcomes_without_budget(stalling), [Outcome::TimedOut, Outcome::Timed]);
    assert_eq!(outcomes_without_budget(&mut fake(|_, _| None)), [Outcome::Wrong; FAILURES_BEFORE_FALLBACK + 1]);
}

#[test]
fn a_search_that_is_still_gaining_promises_more() {
    let promise = |seconds: [f64; 2]| {
        let mut search = Search::new(matmul_space(), Strategy::Guided, 0, Vec::new(), 1);
        for (spent, seconds) in [1, 8].into_iter().zip(seconds) {
            let built = Built { code: digest(&spent), schedule: String::new() };
            search.spent = Duration::from_secs(spent);
            search
                .admit(
                    Leader {
                        choices: Choices::new(),
                        source: Source::new("", ""),
                        built,
                        measurement: Timer::single(Duration::ZERO),
                        seconds,
                    },
                    &mut Vec::new(),
                )
                .unwrap();
        }
        search.promise()
    };
    assert!(promise([1.0, 0.9]) > 2.0 * promise([1.0, 1.0]) && promise([1.0, 1.0]) > 0.0);
}

#[test]
fn a_chain_of_lucky_races_does_not_push_the_fastest_out_of_the_finals() {
    let mut search = Search::new(matmul_space(), Strategy::Guided, 0, Vec::new(), 1);
    for step in 0..20 {
        let built = Built { code: digest(&step), schedule: String::new() };
        let (measurement, seconds) = (Timer::single(Duration::from_millis(100 + step)), 0.1 - 1e-5 * step as f64);
        search
            .admit(
                Leader { choices: Choices::new(), source: Source::new("", ""), built, measurement, seconds },
                &mut Vec::new(),
            )
            .unwrap();
    }
    let kept: Vec<_> = search.leaders.iter().map(|leader| leader.built.code).collect();
    assert_eq!(kept, [19_u64, 18, 17, 16, 1, 0].map(|step| digest(&step)));
}

#[test]
fn a_panic_of_the_generator_costs_only_its_candidate() {
    // The op has an extent for a loop that it does not have.
    let space = space_of(vec![6, 16, 64, 2]);
    assert!(space.candidate(&Choices::new()).fault().is_some_and(|message| message.contains("generator")));
    assert!(space.unscheduled().is_some_and(|plain| plain.fault().is_none()));
}
