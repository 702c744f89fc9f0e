//! No command replaces what sched did not write, or cannot write again.

use crate::records::matmul;
use crate::support::Sandbox;

const TUNE: &str = "tune p.mlir --budget 0 --threads 1";
const BEST: &str = "results/p/best.mlir";

fn tuned() -> Sandbox {
    let sandbox = Sandbox::with(&[("p.mlir", &matmul(24))]);
    sandbox.line(TUNE).succeeds();
    sandbox
}

#[test]
fn an_edited_winner_is_kept() {
    let sandbox = tuned();
    assert!(!sandbox.line(TUNE).err.contains("kept"));
    let edited = sandbox.read(BEST) + "// My own.\n";
    sandbox.write(BEST, &edited);
    sandbox.line(TUNE).says(&["results/p/earlier_1"]);
    assert_eq!(sandbox.read("results/p/earlier_1/best.mlir"), edited);
    assert!(!sandbox.line(TUNE).err.contains("kept"));
}

#[test]
fn the_winner_of_other_settings_or_of_another_payload_is_kept() {
    let sandbox = tuned();
    let first = sandbox.read(BEST);
    sandbox.line(&format!("{TUNE} --numerics strict")).says(&["results/p/earlier_1"]);
    assert_eq!(sandbox.read("results/p/earlier_1/best.mlir"), first);
    sandbox.write("p.mlir", matmul(16));
    sandbox.line(TUNE).says(&["results/p/earlier_2"]);
    assert_eq!(sandbox.read("results/p/earlier_2/payload.mlir"), matmul(24));
    for folder in ["results", "results/p", "results/p/earlier_1"] {
        sandbox.line(&format!("export {folder} --format object -o k.o")).succeeds();
    }
}

#[test]
fn an_input_outlives_an_output_of_its_name() {
    let sandbox = tuned();
    std::os::unix::fs::symlink("p.mlir", sandbox.path("link.mlir")).unwrap();
    for output in ["p.mlir", "link.mlir", "./results/p/best.mlir"] {
        sandbox
            .line(&format!("export results/p p.mlir --format transform-library -o {output}"))
            .refuses(&["is an input"]);
    }
    sandbox.line("apply results/p p.mlir --trace-json p.mlir").refuses(&["is an input"]);
    sandbox.line("apply results/p p.mlir -o p.mlir").says(&["p.mlir.orig"]);
    assert_eq!(sandbox.read("p.mlir.orig"), matmul(24));
}

#[test]
fn an_edited_header_is_kept() {
    let (sandbox, export) = (tuned(), "export results/p --format object -o k.o");
    for _ in 0..2 {
        assert_eq!(sandbox.line(export).err, "");
    }
    let edited = sandbox.read("k.h").replace("in0", "left");
    sandbox.write("k.h", &edited);
    sandbox.line(export).says(&["k.h.orig"]);
    assert_eq!(sandbox.read("k.h.orig"), edited);
}

#[test]
fn lines_may_end_in_a_carriage_return_alone() {
    let sandbox = tuned();
    sandbox.write("old.mlir", format!("// A comment.\n{}", matmul(24)).replace('\n', "\r"));
    assert_eq!(sandbox.line("apply results/p old.mlir").succeeds(), sandbox.line("apply results/p p.mlir").succeeds());
}
