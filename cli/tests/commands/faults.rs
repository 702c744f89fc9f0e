//! Killed processes, full disks and closed pipes.

use crate::generics::seeds;
use crate::records::matmul;
use crate::support::{Ran, Sandbox};
use rand::prelude::*;
use std::process::Stdio;
use std::time::Duration;

const LOG: &str = "results/p/trials.jsonl";

/// The whole lines of the log.
fn finished(sandbox: &Sandbox) -> String {
    let log = std::fs::read_to_string(sandbox.path(LOG)).unwrap_or_default();
    log[..log.rfind('\n').map_or(0, |end| end + 1)].to_owned()
}

#[test]
fn a_kill_at_any_moment_loses_nothing_and_leaves_nothing() {
    let sandbox = Sandbox::with(&[("p.mlir", &matmul(200))]);
    for seed in seeds(0..8) {
        let (mut random, mut command) =
            (SmallRng::seed_from_u64(seed), sandbox.sched_command(&["tune", "p.mlir", "--threads", "1"]));
        let budget = if seed % 2 == 0 { "1h" } else { "2s" };
        let tuner = command.args(["--budget", budget]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(random.random_range(0..1500)));
        // The tuner, or else its worker, a session of that, or a process that builds or times.
        let others = sandbox.processes().into_iter().filter(|process| *process != tuner.id());
        let (before, victim) =
            (finished(&sandbox), if seed % 2 == 0 { Some(tuner.id()) } else { others.choose(&mut random) });
        victim.into_iter().for_each(|victim| drop(sandbox.shell(&format!("kill -9 {victim}"))));
        let ran = Ran::from(tuner.wait_with_output().unwrap());
        assert!(seed % 2 == 0 || ran.code == Some(0), "{seed}: {}", ran.err);
        sandbox.assert_no_process_is_left();
        assert!(finished(&sandbox).starts_with(&before), "{seed}");
        if sandbox.path("results/p/best.mlir").exists() {
            sandbox.line("apply results/p/best.mlir results/p/payload.mlir --checks static").succeeds();
        }
    }
    assert!(!finished(&sandbox).contains("crashed"));
    sandbox.write("results/p/.sched-unfinished-x", "");
    sandbox.line("tune p.mlir --threads 1 --budget 0").succeeds();
    assert_eq!(
        sandbox.shell("ls -A results/p").succeeds(),
        "best.mlir\npayload.mlir\nreport.html\nsummary.json\ntrials.jsonl\n"
    );
    sandbox.line("export results/p --format object -o p.o").succeeds();
}

#[test]
fn a_full_disk_is_an_error_that_loses_nothing() {
    let sandbox = Sandbox::with(&[("p.mlir", &matmul(200)), ("old.so", "kept")]);
    // Past this limit, a write fails as it does on a full disk.
    let limited = |blocks: u32, arguments: &str| {
        sandbox.shell(&format!(r#"trap "" XFSZ; ulimit -f {blocks}; exec "$0" {arguments}"#))
    };
    limited(40, "tune p.mlir --threads 1 --budget 1h").refuses(&["cannot write results/p/trials.jsonl"]);
    let before = finished(&sandbox);
    let resumed = sandbox.line("tune p.mlir --threads 1 --budget 0").succeeds();
    assert!(resumed.contains("from earlier runs") && sandbox.read(LOG).starts_with(&before));
    limited(2, "export results/p --format shared-lib -o old.so").refuses(&[]);
    assert_eq!((sandbox.read("old.so"), sandbox.listing().len()), ("kept".to_owned(), 3));
    sandbox.shell(r#""$0" apply results/p/best.mlir p.mlir >/dev/full"#).refuses(&["cannot write <stdout>"]);
}

#[test]
fn a_folder_that_cannot_be_written_is_an_error() {
    let sandbox = Sandbox::with(&[("p.mlir", &matmul(8))]);
    // Not even root can make a file there.
    sandbox.line("tune p.mlir --budget 1h --out /proc/self").refuses(&["cannot create /proc/self/p"]);
    sandbox.line("export p.mlir --format object -o /proc/self/p.o").refuses(&["cannot write /proc/self/p.o"]);
    sandbox.assert_no_process_is_left();
}

#[test]
fn a_closed_pipe_costs_no_result() {
    let sandbox = Sandbox::with(&[("p.mlir", &matmul(8)), ("q.mlir", &matmul(16))]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = sandbox.sched_command(&["tune", "p.mlir", "q.mlir", "--budget", "0"]);
    assert!(command.stderr(writer.try_clone().unwrap()).stdout(writer).status().unwrap().success());
    assert!(sandbox.path("results/p/report.html").exists() && sandbox.path("results/q/report.html").exists());
}
