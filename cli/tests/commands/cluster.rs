//! Workers behind a launcher. A shell script stands in for that; `scripts/test-cluster` has Slurm and ssh.

use crate::records::matmul;
use crate::support::{Ran, Sandbox};
use std::collections::BTreeSet;

/// Tunes with workers of which the Nth to start runs the Nth script, and any further one the last.
fn tune(budget: &str, scripts: &[&str]) -> (Sandbox, Ran) {
    let cases: String = scripts.iter().enumerate().map(|(at, script)| format!("{at}) {script} ;;\n")).collect();
    let launcher = format!(
        "n=0; until mkdir started$n 2>/dev/null; do n=$((n + 1)); done
         case $n in {cases} *) {} ;; esac",
        scripts.last().unwrap()
    );
    let sandbox = Sandbox::with(&[("p.mlir", &matmul(96)), ("the launcher", &launcher)]);
    let workers = scripts.len().to_string();
    let ran = sandbox.sched(&[
        "tune",
        "p.mlir",
        "--budget",
        budget,
        "--threads",
        "1",
        "--launcher",
        "sh 'the launcher'",
        "--workers",
        &workers,
    ]);
    sandbox.assert_no_process_is_left();
    (sandbox, ran)
}

/// It runs where it cannot see the payload.
const WORKER: &str = r#"cd / && exec "$@""#;

#[test]
fn a_lost_worker_is_replaced_and_a_queued_one_holds_nothing_up() {
    // The first is cut off from the tuner after its fourth request.
    let (sandbox, ran) = tune("4s", &[r#"sed -u 4q | "$@""#, "exec sleep 600", WORKER]);
    assert!(ran.err.contains("going on without a worker") && sandbox.path("started3").exists(), "{}", ran.err);
    ran.succeeds();
    let trials = sandbox.trials("p");
    assert!(trials.len() > 1 && trials.iter().all(|trial| trial["outcome"] != "crashed"));
    assert_eq!(BTreeSet::from_iter(trials.iter().map(|trial| trial["schedule"].as_str())).len(), trials.len());
    sandbox.line("export results/p --format object -o p.o").succeeds();
}

#[test]
fn a_worker_that_falls_silent_is_given_up() {
    let (sandbox, ran) = tune("0", &[r#""$@" </dev/null | head -1; [ $n = 0 ] && exec sleep 600; "$@" | sed -u 1d"#]);
    assert!(ran.err.contains("stopped answering"), "{}", ran.err);
    ran.succeeds();
    assert_eq!(sandbox.trials("p").len(), 1);
}

#[test]
fn workers_of_another_cpu_or_version_are_sent_away() {
    let late = |change: &str| {
        format!(r#"until [ -s results/p/trials.jsonl ]; do sleep 0.1; done; "$@" | sed -u '1s/{change}/'"#)
    };
    let [cpu, version] = [r#""name":"[^"]*"/"name":"other""#, r#""version":"/"version":"9"#].map(late);
    let (sandbox, ran) = tune("6s", &[WORKER, &cpu, &version]);
    assert!(ran.err.contains("its CPU is other") && ran.err.contains("it runs sched 9"), "{}", ran.err);
    ran.succeeds();
    assert!(sandbox.trials("p").iter().all(|trial| trial["cpu"] != "other"));
}

#[test]
fn a_launcher_that_gives_no_worker_is_an_error() {
    tune("1h", &["exit 3"]).1.refuses(&["p.mlir:1:1", "ended before it had started"]);
    tune("1h", &["echo Welcome; exec sleep 600"]).1.refuses(&["Welcome"]);
    tune("1h", &[r#""$@" </dev/null"#]).1.refuses(&["the worker process failed"]);
    let sandbox = Sandbox::with(&[("p.mlir", &matmul(8))]);
    sandbox.line("tune p.mlir --launcher no-such-launcher").refuses(&["cannot run no-such-launcher"]);
    sandbox.line("tune p.mlir --launcher env --worker-path a;b").refuses(&["--worker-path"]);
    assert_eq!(sandbox.line("tune p.mlir --workers 2").code, Some(2));
}
