//! Random payloads under random steps, on awkward values, against interval arithmetic that shares nothing with sched.
//!
//! A result outside its bounds is wrong. A schedule that sched says changes a result is a false alarm, or else a hole
//! in the static checks.

mod bounds;
mod program;

use crate::generics::seeds;
use crate::random_schedules::{random_step, schedule, survey};
use crate::support::Sandbox;
use bounds::Bounds;
use program::Program;
use rand::prelude::*;

const VECTORIZE_ALL: &str = r#"%t = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %r = transform.structured.vectorize_children_and_apply_patterns %t : (!op) -> !op"#;

/// Two compare a sum that overflows, and two take a maximum from a huge product that is stored.
const RARE_SEEDS: [u64; 4] = [451, 823, 1102, 1381];

/// Writes `s.mlir`: some random steps that the static checks pass, each on what the last has left of `p.mlir`.
fn write_random_schedule(sandbox: &Sandbox, random: &mut SmallRng) {
    let (mut sequences, mut includes, mut ops) = (String::new(), String::new(), survey(sandbox));
    let count = random.random_range(2..6);
    for number in 0..count {
        let step = match number + 1 == count && random.random_bool(0.7) {
            true => VECTORIZE_ALL.to_owned(),
            false => std::iter::repeat_with(|| random_step(&ops, random)).flatten().next().unwrap(),
        };
        sandbox.write("s.mlir", schedule(&step));
        let applied = sandbox.line("apply s.mlir p.mlir --checks static");
        if applied.code == Some(0) {
            sandbox.write("p.mlir", applied.out);
            ops = survey(sandbox);
            sequences += &format!(
                "transform.named_sequence @step{number}(%root: !op {{transform.readonly}}) {{\n{step}\ntransform.yield\n}}\n"
            );
            includes += &format!("transform.include @step{number} failures(propagate) (%root) : (!op) -> ()\n");
        }
    }
    let main = "transform.named_sequence @__transform_main";
    sandbox.write("s.mlir", schedule(&includes).replace(main, &(sequences + main)));
}

/// Returns how many elements had bounds, or what went wrong.
fn check(seed: u64) -> Result<usize, String> {
    let (program, text, bounds) = Program::random(seed);
    let sandbox = Sandbox::with(&[("original.mlir", &text), ("p.mlir", &text)]);
    if seed.is_multiple_of(4) {
        let tuned = sandbox.line("tune original.mlir --budget 0 --threads 1");
        if tuned.code != Some(0) || sandbox.trials("original").iter().any(|trial| trial["outcome"] == "wrong") {
            return Err(format!("seed {seed}: the tuner fails, or calls a candidate wrong: {}\n{text}", tuned.err));
        }
        sandbox.write("s.mlir", sandbox.read("results/original/best.mlir"));
    } else {
        write_random_schedule(&sandbox, &mut SmallRng::seed_from_u64(!seed));
    }
    let mut command = "run original.mlir s.mlir --threads 1 --output y.npy --input".to_owned();
    for (at, (shape, values)) in program.arguments.iter().enumerate() {
        sandbox.save(&format!("{at}.npy"), &shape.map(|size| size as u64), values);
        command += &format!(" {at}.npy");
    }
    let fail = |why: String| {
        let kept = format!("{}/oracle_{seed}", env!("CARGO_TARGET_TMPDIR"));
        sandbox.command("cp", &["-rT", ".", &kept]).status().unwrap();
        Err(format!("{kept}: {why}"))
    };
    let ran = sandbox.line(&command);
    if ran.code != Some(0) {
        return fail(ran.err.lines().next().unwrap_or_default().to_owned());
    }
    let (_, found) = sandbox.load::<f32>("y.npy");
    match (0..bounds.len()).find(|at| !bounds[*at].admit(found[*at])) {
        Some(at) => fail(format!("element {at} is {:e}, not {:?}", found[at], bounds[at])),
        None => Ok(bounds.iter().filter(|bounds| !matches!(bounds, Bounds::Unknown)).count()),
    }
}

#[test]
fn random_payloads_under_random_steps_stay_within_their_bounds() {
    let outcomes: Vec<_> = seeds(0..48).chain(RARE_SEEDS).map(check).collect();
    let failures: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.clone().err()).collect();
    assert!(failures.is_empty(), "{} of {} fail:\n{}", failures.len(), outcomes.len(), failures.join("\n"));
    assert!(outcomes.iter().flatten().sum::<usize>() > 10 * outcomes.len(), "hardly any element has bounds");
}
