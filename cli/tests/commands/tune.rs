use crate::support::{Ran, Sandbox, mlir_files, repository};
use serde_json::Value;
use std::time::{Duration, Instant};

impl Sandbox {
    /// The trials that `sched tune` recorded for a payload.
    pub fn trials(&self, stem: &str) -> Vec<Value> {
        self.read(&format!("results/{stem}/trials.jsonl"))
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// Waits until a running tuner has recorded this many trials.
    pub fn wait_for_trials(&self, stem: &str, count: usize) {
        let (start, log) = (Instant::now(), self.path(&format!("results/{stem}/trials.jsonl")));
        while std::fs::read_to_string(&log).unwrap_or_default().matches('\n').count() < count {
            assert!(start.elapsed() < Duration::from_mins(2), "the tuner makes no progress");
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// The summary that it wrote.
    pub fn summary(&self, stem: &str) -> Value {
        serde_json::from_str(&self.read(&format!("results/{stem}/summary.json"))).unwrap()
    }
}

#[test]
fn the_winner_of_every_shipped_payload_replays_and_exports() {
    let sandbox = Sandbox::new();
    sandbox.sched(&["tune", &repository("payloads"), "--budget", "4s", "--threads", "2"]).succeeds();
    for payload in mlir_files(repository("payloads")) {
        let stem = payload.rsplit('/').next().unwrap().trim_end_matches(".mlir");
        let (best, trials, summary) =
            (format!("results/{stem}/best.mlir"), sandbox.trials(stem), sandbox.summary(stem));
        assert_eq!(summary["trials"], trials.len());
        let winner = trials.iter().find(|trial| trial["choices"] == summary["choices"]).unwrap();
        assert!(
            winner["outcome"] == "timed" && winner["format"] == 1 && winner["samples_seconds"][0].as_f64() > Some(0.0)
        );
        assert!(sandbox.read(&best).contains("vectorize"), "{stem}");
        sandbox.assert_replays(&best, &payload);
        sandbox.sched(&["export", &best, &payload, "--format", "shared-lib", "-o", "kernel.so"]).succeeds();
    }
}

#[test]
fn no_budget_gives_one_checked_schedule_and_a_second_run_finds_it_again() {
    let (sandbox, payload) = (Sandbox::new(), repository("payloads/matmul_ragged.mlir"));
    let tune = || sandbox.sched(&["tune", &payload, "--budget", "0", "--numerics", "strict"]).succeeds();
    tune();
    assert_eq!(sandbox.trials("matmul_ragged").len(), 1);
    tune();
    assert_eq!(sandbox.trials("matmul_ragged").len(), 1);
    sandbox
        .sched(&["export", "results/matmul_ragged/best.mlir", &payload, "--format", "shared-lib", "-o", "k.so"])
        .succeeds();
    assert!(sandbox.read("k.h").contains("strict numerics"));
}

#[test]
fn ctrl_c_keeps_the_best_so_far() {
    let (sandbox, payload) = (Sandbox::new(), repository("payloads/linear_relu.mlir"));
    let piped = std::process::Stdio::piped;
    let tuner =
        sandbox.sched_command(&["tune", &payload, "--budget", "1h"]).stdout(piped()).stderr(piped()).spawn().unwrap();
    sandbox.wait_for_trials("linear_relu", 2);
    sandbox.command("sh", &["-c", &format!("kill -INT {}", tuner.id())]).status().unwrap();
    assert!(Ran::from(tuner.wait_with_output().unwrap()).succeeds().contains("interrupted"));
    assert_eq!(sandbox.summary("linear_relu")["stop"], "interrupted");
    sandbox.assert_replays("results/linear_relu/best.mlir", &payload);
}

#[test]
fn a_bad_payload_is_reported_and_the_others_are_still_tuned() {
    let sandbox = Sandbox::with(&[
        ("bad.mlir", "\nfunc.func @f( {"),
        ("plain.mlir", "func.func @f(%x: f32) -> f32 { return %x : f32 }"),
    ]);
    let ran = sandbox.sched(&["tune", "bad.mlir", "plain.mlir", "--budget", "1m"]);
    assert!(ran.code == Some(1) && ran.err.contains("bad.mlir:2:"), "{}", ran.err);
    assert_eq!(sandbox.summary("plain")["stop"], "exhausted");
    assert!(!sandbox.path("results/bad").exists());
    sandbox.sched(&["tune", "plain.mlir", "./plain.mlir"]).refuses(&["both write to"]);
    sandbox.sched(&["tune"]).refuses(&["payloads:1:1"]);
}

#[test]
fn winograd_is_used_under_fast_numerics_only() {
    for (threads, input, filter, result) in
        [("1", "2x18x18x64", "48x3x3x64", "2x16x16x48"), ("2", "1x25x18x70", "70x3x3x70", "1x23x16x70")]
    {
        let payload = format!(
            "!x = tensor<{input}xf32>\n!w = tensor<{filter}xf32>\n!y = tensor<{result}xf32>
             func.func @conv(%x: !x, %w: !w, %start: !y) -> !y {{
               %y = linalg.conv_2d_nhwc_fhwc ins(%x, %w : !x, !w) outs(%start : !y) -> !y
               return %y : !y
             }}"
        );
        let sandbox = Sandbox::with(&[("p.mlir", &payload)]);
        for numerics in ["default", "fast"] {
            sandbox
                .sched(&["tune", "p.mlir", "--budget", "0", "--numerics", numerics, "--threads", threads])
                .succeeds();
            assert_eq!(
                sandbox.read("results/p/best.mlir").contains("algorithm: winograd"),
                numerics == "fast",
                "{input}"
            );
            assert_eq!(sandbox.read("results/p/summary.json").contains("Winograd's algorithm"), numerics == "fast");
        }
        sandbox.assert_replays("results/p/best.mlir", "p.mlir");
    }
}

#[test]
fn ctrl_c_before_a_resumed_run_has_a_schedule_leaves_the_earlier_winner() {
    let sandbox = Sandbox::with(&[("p.mlir", &crate::records::matmul(24))]);
    sandbox.line("tune p.mlir --budget 0").succeeds();
    let best = sandbox.read("results/p/best.mlir");
    // This worker interrupts the tuner that has started it, and never answers.
    sandbox.write("launcher.sh", "kill -INT $PPID; cat > /dev/null");
    let ran = sandbox.sched(&["tune", "p.mlir", "--launcher", "sh launcher.sh", "--workers", "1"]);
    assert!(ran.says(&["the earlier one stays"]).contains("results/p/best.mlir"));
    assert_eq!(sandbox.read("results/p/best.mlir"), best);
}
