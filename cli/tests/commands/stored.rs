//! Results that a release has stored must open in every later one. `cli/tests/stored/` has a folder of each format.

use crate::support::{Sandbox, repository};

const FILES: [&str; 4] = ["best.mlir", "payload.mlir", "summary.json", "trials.jsonl"];
const BEST: &str = "results/p/best.mlir";
const TUNE: &str = "tune p.mlir --budget 0 --threads 1";

fn stored(file: &str) -> String {
    std::fs::read_to_string(repository(&format!("cli/tests/stored/format_1/{file}"))).unwrap()
}

fn with_stored_results() -> Sandbox {
    let sandbox = Sandbox::with(&[("p.mlir", &stored("payload.mlir"))]);
    std::fs::create_dir_all(sandbox.path("results/p")).unwrap();
    FILES.iter().for_each(|file| sandbox.write(&format!("results/p/{file}"), stored(file)));
    sandbox
}

#[test]
fn a_stored_winner_applies_exports_and_reports() {
    let sandbox = with_stored_results();
    sandbox.assert_replays(BEST, "p.mlir");
    sandbox.line(&format!("export {BEST} p.mlir --format shared-lib -o kernel.so")).succeeds();
    sandbox.line("export results --format cpp-pass -o pass").succeeds();
    sandbox.line("report results/p").succeeds();
    assert!(sandbox.read("results/p/report.html").contains("matmul.tile"));
}

#[test]
fn a_stored_search_resumes() {
    // The key holds the CPU's model, so the stored one is replaced by that of the machine which runs this.
    let fresh = Sandbox::with(&[("p.mlir", &stored("payload.mlir"))]);
    fresh.line(TUNE).succeeds();
    let sandbox = with_stored_results();
    let [stored_key, own_key] = [&sandbox, &fresh].map(|results| results.summary("p")["key"].to_string());
    for file in ["results/p/summary.json", "results/p/trials.jsonl"] {
        sandbox.write(file, sandbox.read(file).replace(&stored_key, &own_key));
    }
    let (log, count) = (sandbox.read("results/p/trials.jsonl"), sandbox.trials("p").len());

    let said = sandbox.line(TUNE).succeeds();
    assert!(said.contains(&format!("({count} from earlier runs)")), "{said}");
    assert!(sandbox.read("results/p/trials.jsonl").starts_with(&log));
}
