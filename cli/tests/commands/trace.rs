use crate::support::{Ran, Sandbox, repository};
use serde_json::{Value, json};

fn apply(sandbox: &Sandbox, lesson: &str, options: &[&str]) -> Ran {
    let [schedule, payload] = [&format!("schedules/{lesson}.mlir"), "payloads/linear_relu.mlir"].map(repository);
    sandbox.sched(&[&["apply", &schedule, &payload], options].concat())
}

#[test]
fn the_trace_shows_handles_and_loops_and_leaves_the_result_alone() {
    let sandbox = Sandbox::new();
    let ran = apply(&sandbox, "01_tile", &["--trace-ir", "loops"]);
    for part in [
        "step 2: transform.structured.tile_using_for at ",
        "  consumes %matmul = linalg.matmul 64x256x128 (line 10)\n  makes    %block = linalg.matmul 16x64x128 (line 10)\n",
        "  |   scf.for 0..64 step 16\n  |     scf.for 0..256 step 64\n  |       scf.for 0..128 step 48\n  |         linalg.matmul 16x64x?\n",
    ] {
        assert!(ran.err.contains(part), "no {part:?} in\n{}", ran.err);
    }
    assert_eq!(ran.succeeds(), apply(&sandbox, "01_tile", &[]).succeeds());
}

#[test]
fn json_has_a_line_for_each_step_with_its_diff() {
    let sandbox = Sandbox::new();
    assert_eq!(apply(&sandbox, "07_naive_to_peak", &["--trace-json", "trace", "--trace-ir", "diff"]).err, "");
    let steps: Vec<Value> = sandbox.read("trace").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let mut numbers: Vec<_> = steps.iter().map(|step| step["number"].as_u64().unwrap()).collect();
    numbers.sort_unstable();
    assert!(numbers.into_iter().eq(1..=steps.len() as u64));
    let fuse = steps.iter().find(|step| step["op"] == "transform.structured.fuse").unwrap();
    assert_eq!(
        [&fuse["format"], &fuse["depth"], &fuse["consumed"][0]["name"], &fuse["made"][1]["count"]],
        [&json!(1), &json!(3), &json!("%relu"), &json!(1)]
    );
    assert!(
        fuse["seconds"].is_f64()
            && fuse["ir"].as_str().unwrap().lines().any(|line| line.starts_with('+') && line.contains("scf.forall"))
    );
}

#[test]
fn stopping_after_a_step_prints_the_payload_as_it_is_then() {
    let sandbox = Sandbox::new();
    let loops = |step| apply(&sandbox, "01_tile", &["--stop-after", step]).succeeds().matches("scf.for").count();
    assert_eq!(["1", "2", "3"].map(loops), [0, 2, 3]);
    assert!(apply(&sandbox, "01_tile", &["--stop-after", "9"]).err.contains("the last is 3"));
}
