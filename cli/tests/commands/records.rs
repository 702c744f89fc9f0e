//! What `sched tune` keeps from one run to the next, and the report.

use crate::support::{Sandbox, repository};
use serde_json::{Value, json};
use std::collections::BTreeSet;

const LOG: &str = "results/p/trials.jsonl";
const SUMMARY: &str = "results/p/summary.json";

pub fn matmul(size: usize) -> String {
    std::fs::read_to_string(repository("docs/examples/matmul.mlir")).unwrap().replace("2048", &size.to_string())
}

fn tune(sandbox: &Sandbox, more: &[&str]) -> String {
    sandbox.sched(&[&["tune", "p.mlir", "--budget", "0", "--threads", "1"], more].concat()).succeeds()
}

#[test]
fn a_killed_run_resumes_and_repeats_no_trial_and_a_second_run_is_kept_out() {
    let sandbox = Sandbox::with(&[("p.mlir", &matmul(100))]);
    for more in [3, 6, 5] {
        let count = more + std::fs::read_to_string(sandbox.path(LOG)).map_or(0, |log| log.lines().count());
        let mut tuner = sandbox.sched_command(&["tune", "p.mlir", "--budget", "1h", "--threads", "1"]).spawn().unwrap();
        sandbox.wait_for_trials("p", count);
        sandbox.sched(&["tune", "p.mlir", "--budget", "0"]).refuses(&["another run is tuning"]);
        tuner.kill().and_then(|()| tuner.wait()).unwrap();
    }
    let trials = sandbox.trials("p");
    assert_eq!(BTreeSet::from_iter(trials.iter().map(|trial| trial["schedule"].as_str())).len(), trials.len());
    assert!(trials.iter().zip(1..).all(|(trial, number)| trial["number"] == number));
    let (log, leader) = (sandbox.read(LOG), sandbox.summary("p")["choices"].clone());
    sandbox.write(LOG, format!("{log}{}", &log[..40]));
    assert!(tune(&sandbox, &[]).contains(&format!("({} from earlier runs)", trials.len())));
    assert_eq!(sandbox.summary("p")["choices"], leader);
    sandbox.assert_replays("results/p/best.mlir", "p.mlir");
}

#[test]
fn records_count_only_for_the_same_structure_and_settings() {
    let sandbox = Sandbox::with(&[("p.mlir", &matmul(24))]);
    let resumes = |more: &[&str]| tune(&sandbox, more).contains("earlier");
    assert!(!resumes(&[]) && resumes(&["--seed", "5"]) && !resumes(&["--numerics", "strict"]) && !resumes(&["--cold"]));
    sandbox.write(
        "p.mlir",
        format!("// A comment.\n{}", matmul(24).replace("@matmul", "@other").replace("%zeros", "%start")),
    );
    assert!(resumes(&[]));
    sandbox.assert_replays("results/p/best.mlir", "p.mlir");
    sandbox.write("p.mlir", matmul(24).replace("0.0 :", "1.0 :"));
    assert!(!resumes(&[]));
    for file in [LOG, SUMMARY] {
        sandbox.write(file, sandbox.read(file).replace("\"key\":", "\"key\":null,\"was\":"));
    }
    assert!(!resumes(&[]));
}

#[test]
fn a_winner_that_comes_without_its_trials_is_kept() {
    let sandbox = Sandbox::with(&[("p.mlir", &matmul(96))]);
    tune(&sandbox, &[]);
    let mut summary = sandbox.summary("p");
    assert_ne!(std::mem::replace(&mut summary["choices"]["matmul.unroll"], "8".into()), "8");
    sandbox.write(SUMMARY, summary.to_string());
    sandbox.write(LOG, "");
    for _ in 0..2 {
        assert!(tune(&sandbox, &[]).contains("(1 from earlier runs)"));
        assert!(sandbox.read("results/p/best.mlir").contains("matmul.unroll: 8"));
    }
}

#[test]
fn the_winner_for_another_size_is_tried_second() {
    let sandbox = Sandbox::with(&[("p.mlir", &matmul(96)), ("q.mlir", &matmul(128))]);
    tune(&sandbox, &[]);
    let mut summary = sandbox.summary("p");
    (summary["choices"]["matmul.unroll"], summary["choices"]["matmul.tile"]) = ("8".into(), "i=3 j=32".into());
    sandbox.write(SUMMARY, summary.to_string());
    let mut tuner = sandbox.sched_command(&["tune", "q.mlir", "--budget", "1h", "--threads", "1"]).spawn().unwrap();
    sandbox.wait_for_trials("q", 2);
    tuner.kill().and_then(|()| tuner.wait()).unwrap();
    assert_eq!(sandbox.trials("q")[1]["choices"]["matmul.unroll"], "8");
}

#[test]
fn a_damaged_or_newer_record_is_refused_and_kept() {
    let sandbox = Sandbox::with(&[("p.mlir", &matmul(8))]);
    tune(&sandbox, &[]);
    let (log, best) = (sandbox.read(LOG), sandbox.read("results/p/best.mlir"));
    for (line, message) in [("{\"format\":1,\"number\":\"two\"}\n", "damaged"), ("{\"format\":99}\n", "format 99")] {
        sandbox.write(LOG, format!("{log}{line}"));
        sandbox.sched(&["tune", "p.mlir", "--budget", "0"]).refuses(&["trials.jsonl:2:", message]);
        assert_eq!((sandbox.read(LOG), sandbox.read("results/p/best.mlir")), (format!("{log}{line}"), best.clone()));
    }
}

#[test]
fn records_with_only_the_first_fields_of_their_format_still_open() {
    let setup =
        r#""format":1,"cpu":"znver5","threads":1,"numerics":"default","seed":0,"compiler":"0.1.0 (LLVM 22.1.8)",
        "elapsed_seconds":0.2,"choices":{"matmul.unroll":"2"},"samples_seconds":[0.001],"counters":{"l1d_misses":40.0}"#
            .replace('\n', "");
    let trial = format!("{{{setup},\"number\":1,\"outcome\":\"timed\",\"reason\":null}}\n");
    let seconds = r#""seconds":{"median":0.001,"low":0.001,"high":0.001},"operations_per_second":null"#;
    let sandbox = Sandbox::with(&[("p.mlir", &matmul(8))]);
    std::fs::create_dir_all(sandbox.path("results/p")).unwrap();
    sandbox.write(LOG, &trial);
    sandbox
        .write("results/p/summary.json", format!(r#"{{{setup},"function":"f","stop":"budget","trials":1,{seconds}}}"#));
    sandbox.write("results/p/best.mlir", "// kept");
    assert_eq!(sandbox.sched(&["report", "results"]).succeeds(), "results/p/report.html\n");
    let page = sandbox.read("results/p/report.html");
    assert!(["1.00 ms", "L1d misses in a call", "// kept"].iter().all(|part| page.contains(part)), "{page}");
    tune(&sandbox, &[]);
    assert!(sandbox.read(LOG).starts_with(&trial) && sandbox.trials("p").len() == 2);
}

#[test]
fn the_report_of_a_long_search_counts_every_trial_and_draws_a_sample_with_the_winner() {
    let sandbox = Sandbox::with(&[("p.mlir", &matmul(8))]);
    tune(&sandbox, &[]);
    let winner = sandbox.trials("p").remove(0);
    let mut other = winner.clone();
    (other["choices"], other["samples_seconds"]) = (json!({}), json!([]));
    let mut failed = other.clone();
    (failed["outcome"], failed["reason"]) = ("rejected".into(), "a reason".into());
    let [others, failures] = [other, failed].map(|trial| format!("{trial}\n").repeat(4321));
    sandbox.write(LOG, format!("{others}{winner}\n{failures}{others}"));
    sandbox.sched(&["report", "results/p"]).succeeds();
    let page = sandbox.read("results/p/report.html");
    assert!((1000..2010).contains(&page.matches("<circle").count()));
    assert!(page.contains("<th>4321</th><td>did not compile") && page.contains("1.00 times as fast"));
}

#[test]
fn the_report_stands_alone_and_names_stay_text() {
    let hostile = "</title></pre><script>alert(1)</script>";
    let sandbox = Sandbox::with(&[("p.mlir", &matmul(8).replace("@matmul", &format!("@\"{hostile}\"")))]);
    tune(&sandbox, &[]);
    let mut trial: Value = sandbox.trials("p").remove(0);
    let mut log = String::new();
    for size in 1..3 {
        trial["choices"][hostile] = format!("<script>{size}").into();
        log += &format!("{trial}\n");
    }
    (trial["outcome"], trial["reason"]) = ("rejected".into(), hostile.into());
    sandbox.write(LOG, format!("{log}{trial}\n"));
    sandbox.sched(&["report", "results/p"]).succeeds();
    let page = sandbox.read("results/p/report.html");
    assert!(!page.contains("<script") && !page.contains("src=") && !page.contains("href="), "{page}");
    assert!(page.matches("<svg").count() >= 4 && page.contains("&lt;script&gt;2") && page.contains("did not compile"));
    sandbox.sched(&["report", "results/p/best.mlir"]).refuses(&["cannot read"]);
    std::fs::create_dir(sandbox.path("empty")).unwrap();
    sandbox.sched(&["report", "empty"]).refuses(&["holds no summary.json"]);
}
