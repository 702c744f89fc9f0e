//! Every candidate that the tuner makes for a random payload must compile and give the right results.

use crate::generics::{contraction, seeds};
use crate::support::Sandbox;
use rand::prelude::*;

#[test]
fn every_candidate_for_a_random_contraction_is_right() {
    let mut failures = Vec::new();
    for seed in seeds(0..30) {
        let mut random = SmallRng::seed_from_u64(seed);
        let payload = contraction(&mut random, false);
        let sandbox = Sandbox::with(&[("p.mlir", &payload)]);
        let (threads, numerics) =
            (["1", "2", "6"][seed as usize % 3], if seed % 5 == 0 { "strict" } else { "default" });
        let ran = sandbox.sched(&[
            "tune",
            "p.mlir",
            "--budget",
            "700ms",
            "--threads",
            threads,
            "--numerics",
            numerics,
            "--seed",
            &seed.to_string(),
        ]);
        let trials = if ran.code == Some(0) { sandbox.trials("p") } else { Vec::new() };
        let failed = trials.iter().find(|trial| trial["outcome"] != "timed" && trial["outcome"] != "timed_out");
        if let Some(why) = failed
            .map(|trial| format!("{} {}", trial["reason"], trial["choices"]))
            .or(trials.is_empty().then_some(ran.err))
        {
            let kept = format!("{}/random_{seed}.mlir", env!("CARGO_TARGET_TMPDIR"));
            std::fs::write(&kept, payload).unwrap();
            failures.push(format!("{kept} on {threads} threads, {numerics}: {why}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
