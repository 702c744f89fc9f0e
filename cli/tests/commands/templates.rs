//! `tune --template` and `--set`.

use crate::support::{Sandbox, repository};
use std::collections::BTreeSet;

const PAYLOAD: &str = "func.func @f(%a: tensor<8x4xf32>, %b: tensor<4x6xf32>, %c: tensor<8x6xf32>) -> tensor<8x6xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<8x4xf32>, tensor<4x6xf32>) outs(%c : tensor<8x6xf32>) -> tensor<8x6xf32>
  return %r : tensor<8x6xf32>
}
";

/// A schedule whose `steps` begin on line 6.
fn schedule(steps: &str) -> String {
    format!(
        "!op = !transform.any_op
!int = !transform.param<i64>
module attributes {{transform.with_named_sequence}} {{
transform.named_sequence @__transform_main(%root: !op {{transform.readonly}}) {{
%matmul = transform.structured.match ops{{[\"linalg.matmul\"]}} in %root : (!op) -> !op
{steps}
transform.yield
}}
}}
"
    )
}

fn sandbox(steps: &str) -> Sandbox {
    Sandbox::with(&[("p.mlir", PAYLOAD), ("t.mlir", &schedule(steps))])
}

const TUNE: [&str; 8] = ["tune", "p.mlir", "--template", "t.mlir", "--budget", "10m", "--threads", "1"];

/// Tunes until nothing is left, and returns the values of some knobs in each trial that was built.
fn exhaust<const N: usize>(sandbox: &Sandbox, more: &[&str], knobs: [&str; N]) -> BTreeSet<String> {
    assert!(sandbox.sched(&[&TUNE, more].concat()).succeeds().contains("all that there are"));
    sandbox.assert_replays("results/p/best.mlir", "p.mlir");
    let built = sandbox.trials("p").into_iter().filter(|trial| trial["code"].is_string());
    built.map(|trial| knobs.map(|knob| trial["choices"][knob].as_str().unwrap_or("-").to_owned()).join(" ")).collect()
}

fn set<const N: usize>(values: [&str; N]) -> BTreeSet<String> {
    values.map(str::to_owned).into()
}

const CONSTRAINED: &str = r#"%rows = transform.tune.knob<"rows"> options = [1, 2, 3, 4, 8] -> !int
%columns = transform.tune.knob<"columns"> options = [1, 2, 3, 6] -> !int
%half = transform.smt.constrain_params(%rows, %columns) : (!int, !int) -> !int {
^bb0(%r: !smt.int, %c: !smt.int):
  %area = smt.int.mul %r, %c
  %twelve = smt.int.constant 12
  %exact = smt.eq %area, %twelve : !smt.int
  smt.assert %exact
  %two = smt.int.constant 2
  %large = smt.int.cmp ge %r, %two
  smt.assert %large
  %result = smt.int.div %r, %two
  smt.yield %result : !smt.int
}
%tile, %loops:2 = transform.structured.tile_using_for %matmul tile_sizes [%half, %columns] : (!op, !int, !int) -> (!op, !op, !op)"#;

#[test]
fn a_plain_schedule_is_searched_as_it_is_and_keeps_its_names_and_comments() {
    let steps = "// Rows in fours: [4, 0].\r\n%strip, %row_loop = transform.structured.tile_using_for %matmul // not [4]\r\n  \
                 tile_sizes [4, 0] : (!op) -> (!op, !op)\r\ntransform.structured.vectorize %strip vector_sizes [4, 6, 4] : !op";
    let sandbox = sandbox(steps);
    sandbox.write("t.mlir", format!("\u{feff}{PAYLOAD}{}", schedule(steps)));
    assert_eq!(exhaust(&sandbox, &[], ["strip.tile_sizes.0"]), set(["1", "2", "3", "4", "6", "8"]));
    let size = sandbox.summary("p")["choices"]["strip.tile_sizes.0"].as_str().unwrap().to_owned();
    assert!(sandbox.read("results/p/best.mlir").contains(&steps.replace("_sizes [4", &format!("_sizes [{size}"))));
}

#[test]
fn only_settings_that_meet_the_constraints_are_tried_and_the_winner_needs_no_solver() {
    let sandbox = sandbox(CONSTRAINED);
    assert_eq!(exhaust(&sandbox, &[], ["rows"]), set(["2", "4"]));
    let half = if sandbox.summary("p")["choices"]["rows"] == "2" { 1 } else { 2 };
    let best = sandbox.read("results/p/best.mlir");
    assert!(
        best.contains(&format!("%half = transform.param.constant {half} : i64"))
            && best.contains("//   smt.assert %exact")
    );
}

#[test]
fn an_empty_space_names_the_constraint_that_emptied_it() {
    let sandbox = sandbox(&CONSTRAINED.replace("smt.int.constant 2", "smt.int.constant 5"));
    sandbox.sched(&TUNE).refuses(&[
        "no setting of the knobs",
        "t.mlir:16:3",
        "`rows` can be 1, 2, 3, 4, 8",
        "t.mlir:13:3",
    ]);
    sandbox.sched(&[&TUNE[..], &["--set", "rows=8"]].concat()).refuses(&["t.mlir:13:3", "`rows` can be 8"]);
    assert!(!sandbox.path("results").exists());
}

#[test]
fn a_constraint_on_the_payload_is_evaluated_as_the_schedule_runs() {
    let steps = r#"%size = transform.tune.knob<"size"> options = [1, 2, 4] -> !int
%count = transform.num_associations %matmul : (!op) -> !int
transform.smt.constrain_params(%size, %count) : (!int, !int) -> () {
^bb0(%s: !smt.int, %n: !smt.int):
  %differ = smt.distinct %s, %n : !smt.int
  smt.assert %differ
}
%tile, %loop = transform.structured.tile_using_for %matmul tile_sizes [%size] : (!op, !int) -> (!op, !op)"#;
    let sandbox = sandbox(steps);
    assert_eq!(exhaust(&sandbox, &[], ["size"]), set(["2", "4"]));
    sandbox
        .sched(&[&TUNE[..], &["--set", "size=1"]].concat())
        .refuses(&["t.mlir:11:3", "`%size` is 1 and `%count` is 1"]);
}

#[test]
fn alternatives_and_attributes_follow_their_knobs() {
    let steps = r#"%order = transform.tune.knob<"order"> options = [[0, 1], [1, 0]] -> !transform.any_param
%tile, %outer, %inner = transform.structured.tile_using_for %matmul tile_sizes [2, 1] interchange = [0, 1]
  {sched.knob.interchange = "order"} : (!op) -> (!op, !op, !op)
transform.tune.alternatives<"form"> {
}, {
  %factor = transform.tune.knob<"factor"> options = [2, 3] -> !int
  transform.loop.unroll %inner {factor = 2, sched.knob.factor = "factor"} : !op
}"#;
    let sandbox = sandbox(steps);
    assert_eq!(
        exhaust(&sandbox, &["--set", "order=1,0"], ["form", "factor", "order"]),
        set(["0 - -", "1 2 -", "1 3 -"])
    );
    assert!(sandbox.read("results/p/best.mlir").contains("tile_sizes [2, 1] interchange = [1, 0]"));
    let applied =
        sandbox.sched(&["apply", "t.mlir", "p.mlir", "--set", "order=[0, 1]", "--set", "form=1", "--set", "factor=3"]);
    assert_eq!(applied.succeeds().matches("linalg.matmul").count(), 3);
}

#[test]
fn set_changes_plain_numbers_and_refuses_what_is_no_knob_or_option() {
    let sandbox = sandbox(
        "%four = transform.param.constant 4 : i64 -> !int\n%tile, %loops:2 = transform.structured.tile_using_for %matmul \
                           tile_sizes [%four, 2] : (!op, !int) -> (!op, !op, !op)",
    );
    let apply = |more: &[&str]| sandbox.sched(&[&["apply", "t.mlir", "p.mlir"], more].concat());
    assert!(apply(&["--set", "four=2", "--set", "tile.tile_sizes.1=3"]).succeeds().contains("-> tensor<2x3xf32>"));
    apply(&["--set", "five=2"]).refuses(&["no knob `five`", "four, tile.tile_sizes.1"]);
    apply(&["--set", "four=2] // "]).refuses(&["t.mlir:6:", "a positive integer"]);
    sandbox.write("t.mlir", schedule(CONSTRAINED));
    apply(&["--set", "rows=5"]).refuses(&["t.mlir:6:", "one of 1, 2, 3, 4, 8"]);
    apply(&["--set", "rows=4"]).refuses(&["t.mlir:7:", "--set columns=VALUE"]);
    sandbox.write("t.mlir", schedule(&CONSTRAINED.replace("smt.int.constant 12", "smt.declare_fun \"x\" : !smt.int")));
    apply(&["--set", "rows=4", "--set", "columns=3"]).refuses(&["t.mlir:11:", "`smt.declare_fun` cannot be evaluated"]);
    assert_eq!(sandbox.sched(&["tune", "p.mlir", "--set", "rows=4"]).code, Some(2));
}

#[test]
fn a_template_that_never_works_is_refused_with_its_first_failure() {
    let steps = "%a, %l = transform.structured.tile_using_for %matmul tile_sizes [4] : (!op) -> (!op, !op)\n\
                 transform.structured.vectorize %matmul : !op";
    sandbox(steps).sched(&TUNE).refuses(&["t.mlir:7:", "used after it was consumed"]);
}

#[test]
fn the_example_in_the_manual_works() {
    let [template, payload] = ["docs/examples/template.mlir", "payloads/linear_relu.mlir"].map(repository);
    let sandbox = Sandbox::new();
    sandbox.sched(&["tune", &payload, "--template", &template, "--budget", "1s"]).succeeds();
    sandbox.assert_replays("results/linear_relu/best.mlir", &payload);
    sandbox
        .sched(&[
            "apply",
            &template,
            &payload,
            "--set",
            "rows=8",
            "--set",
            "columns=32",
            "--set",
            "loop=1",
            "--set",
            "unroll=4",
        ])
        .succeeds();
}
