//! The search against a fake runner, whose times follow from the schedule's text.

use super::*;
use crate::graph::{Access, Graph, Node, Support};
use sched_backend::{Cpu, Element, Numerics, Target};
use sched_interpreter::ir::Linear;

fn matmul_space() -> Space {
    let extents = vec![6, 16, 64];
    let access = |dims: [usize; 2]| Access {
        indices: Linear::inputs(&dims, 3),
        shape: dims.map(|dim| extents[dim]).into(),
        element: Element::F32,
        source: None,
    };
    let (inputs, output) = (vec![access([0, 2]), access([2, 1])], access([0, 1]));
    let reductions = vec![false, false, true];
    let node = Node {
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
    Space::new(
        Graph { function: "f".into(), composites: Vec::new(), nodes: vec![node] },
        Target::new(cpu, Numerics::Default),
        1,
    )
}

struct Fake<F>(F);

impl<F: Fn(&str) -> Option<f64>> Runner for Fake<F> {
    async fn run(&mut self, request: Request) -> Result<Reply, Diagnostic> {
        let time =
            |schedule: &String| Some(Measurement { samples_seconds: vec![self.0(schedule)?], ..Default::default() });
        let wrong = || Failure { outcome: Outcome::Wrong, error: Diagnostic::error(None, "made-up failure") };
        Ok(request.schedules.iter().map(time).collect::<Option<_>>().ok_or_else(wrong))
    }
}

impl Log for Vec<Choices> {
    fn trial(&mut self, choices: &Choices, _: Result<&Measurement, &Failure>) -> Result<(), Diagnostic> {
        self.push(choices.clone());
        Ok(())
    }

    fn new_best(&mut self, _: &Timed) -> Result<(), Diagnostic> {
        Ok(())
    }
}

/// Searches until nothing is left. Returns the winner's schedule, and the choices of each trial.
fn exhaust(seed: u64, time: impl Fn(&str) -> Option<f64>) -> Result<(String, Vec<Choices>), Diagnostic> {
    let (space, mut trials) = (matmul_space(), Vec::new());
    let mut search = Search::new(&space, seed, None);
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let stop =
        runtime.block_on(search.run(Instant::now() + Duration::from_secs(3600), &mut Fake(time), &mut trials))?;
    assert_eq!(stop, Stop::Exhausted);
    Ok((search.best().unwrap().schedule.clone(), trials))
}

fn favours_odd_choices(schedule: &str) -> Option<f64> {
    let misses = ["factor = 8", "tile_sizes [5, 0, 0]"].iter().filter(|wanted| !schedule.contains(*wanted)).count();
    Some(1e-6 * (1 + misses) as f64)
}

#[test]
fn finds_an_optimum_that_the_model_ranks_low_and_repeats_no_trial() {
    let (best, trials) = exhaust(1, favours_odd_choices).unwrap();
    assert_eq!(favours_odd_choices(&best), Some(1e-6));
    assert_eq!(trials.iter().collect::<std::collections::BTreeSet<_>>().len(), trials.len());
}

#[test]
fn the_seed_decides_the_order_of_trials() {
    let trials = |seed| exhaust(seed, favours_odd_choices).unwrap().1;
    assert!(trials(1) == trials(1) && trials(1) != trials(2));
}

#[test]
fn the_payload_itself_wins_when_every_schedule_fails() {
    let (best, _) = exhaust(1, |schedule| (!schedule.contains("vectorize")).then_some(1.0)).unwrap();
    assert!(!best.contains("tile_sizes"));
}

#[test]
fn a_payload_that_cannot_run_is_an_error() {
    assert_eq!(exhaust(1, |_| None).unwrap_err().message, "made-up failure");
}
