//! Every candidate that the tuner makes must compile and give the right results.

use crate::generics::{contraction, seeds};
use crate::graphs::graph;
use crate::support::{Sandbox, mlir_files, repository};
use rand::prelude::*;

/// Tunes briefly, with settings that follow from the seed. Returns the first failure, and keeps its payload.
fn first_failure(name: &str, payload: &str, seed: u64) -> Option<String> {
    let sandbox = Sandbox::with(&[("p.mlir", payload)]);
    let (threads, numerics) = (["1", "2", "6"][seed as usize % 3], if seed % 5 == 4 { "strict" } else { "default" });
    let cpu = if seed % 4 == 3 && cfg!(target_arch = "x86_64") { "x86-64-v3" } else { "native" };
    let settings = format!("--threads {threads} --numerics {numerics} --cpu {cpu} --seed {seed}");
    let ran = sandbox.sched(&format!("tune p.mlir --budget 700ms {settings}").split(' ').collect::<Vec<_>>());
    if ran.code == Some(0) {
        sandbox.assert_replays("results/p/best.mlir", "p.mlir");
    }
    let trials = if ran.code == Some(0) { sandbox.trials("p") } else { Vec::new() };
    let failed =
        trials.iter().find(|trial| !matches!(trial["outcome"].as_str(), Some("timed" | "timed_out" | "duplicate")));
    let why = failed
        .map(|trial| format!("{} {}", trial["reason"], trial["choices"]))
        .or(trials.is_empty().then_some(ran.err))?;
    let kept = format!("{}/{name}_{seed}.mlir", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&kept, payload).unwrap();
    Some(format!("{kept} {settings}: {why}"))
}

fn check_all(name: &str, seeds: std::ops::Range<u64>, payload: impl Fn(u64) -> String) {
    let failures: Vec<_> = seeds.filter_map(|seed| first_failure(name, &payload(seed), seed)).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn every_candidate_for_a_random_contraction_is_right() {
    check_all("contraction", seeds(0..30), |seed| contraction(&mut SmallRng::seed_from_u64(seed), false));
}

#[test]
fn every_candidate_for_a_random_graph_is_right() {
    check_all("graph", seeds(0..50), |seed| graph(&mut SmallRng::seed_from_u64(seed)));
}

#[test]
fn every_candidate_for_each_kind_of_kernel_is_right() {
    let kernels = mlir_files(repository("cli/tests/kernels"));
    check_all("kernel", seeds(0..2 * kernels.len() as u64), |seed| {
        std::fs::read_to_string(&kernels[seed as usize % kernels.len()]).unwrap()
    });
}
