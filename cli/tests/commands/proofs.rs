//! Boundary checks that go, and their nearest twins that must stay.

use crate::support::{Sandbox, repository};

/// What the proofs leave of `body`. It has `%out`, 512 indices, `%n`, a size with this range, and `%x`, any index.
fn proved(range: &str, body: &str) -> String {
    let constants =
        [0, 1, 2, 3, 4, 8, 32, 64, 128].map(|number| format!("%c{number} = arith.constant {number} : index\n"));
    let payload = format!(
        "func.func @f(%like: tensor<?xf32>, %x: index, %out: memref<512xindex>) {{
           {} %n = tensor.dim %like, %c0 : tensor<?xf32>
           {body}
           return
         }}",
        constants.concat()
    );
    let sandbox = Sandbox::with(&[("p.mlir", &payload)]);
    // The kernel is also checked against the payload with all of its checks.
    let shown =
        sandbox.sched(&["bench", "p.mlir", "--dim", &format!("0.0={range}"), "--show", "proved", "--threads", "1"]);
    shown.succeeds().split_once("func.func").unwrap().1.to_owned()
}

/// A loop over `%i` that stores `%y`.
fn each(end: &str, step: &str, body: &str) -> String {
    format!("scf.for %i = %c0 to {end} step {step} {{ {body}\n memref.store %y, %out[%i] : memref<512xindex> }}")
}

#[test]
fn a_quotient_and_its_remainder_are_the_number_again() {
    let affine = "%y = affine.apply affine_map<(i) -> (i floordiv 4 * 4 + i mod 4)>(%i)";
    assert!(!proved("1..100", &each("%n", "%c1", affine)).contains("affine.apply"));
    let is_gone = |number: &str, divide: &str, remainder: &str| {
        let body = format!(
            "%q = arith.{divide} {number}, %c4 : index
             %r = arith.{remainder} {number}, %c4 : index
             %whole = arith.muli %q, %c4 : index
             %y = arith.addi %whole, %r : index"
        );
        !proved("1..100", &each("%n", "%c1", &body)).contains(remainder)
    };
    assert!(is_gone("%i", "floordivsi", "remsi") && is_gone("%i", "divui", "remui") && is_gone("%x", "divsi", "remsi"));
    // For -1 these are -1 * 4 and -1.
    assert!(!is_gone("%x", "floordivsi", "remsi"));
}

#[test]
fn a_guard_that_its_loop_implies_goes() {
    let is_gone = |limit: &str, divisor: &str| {
        let body = format!(
            "%q = arith.floordivsi %i, {divisor} : index
             %inside = arith.cmpi slt, %q, {limit} : index
             %y = scf.if %inside -> index {{ scf.yield %q : index }} else {{ scf.yield %c8 : index }}"
        );
        let text = format!("%end = arith.muli %n, %c4 : index\n{}", each("%end", "%c1", &body));
        !proved("1..100", &text).contains("arith.cmpi")
    };
    assert!(is_gone("%n", "%c4") && !is_gone("%n", "%c3") && !is_gone("%x", "%c4"));
}

#[test]
fn a_branch_decides_a_test_only_inside_it() {
    let test = "%b = arith.cmpi slt, %r, %c3 : index
                %v = arith.select %b, %c64, %c128 : index
                memref.store %v, %out[%c0] : memref<512xindex>";
    let tests_left = |inside: &str, otherwise: &str, after: &str| {
        let body = format!(
            "%r = affine.apply affine_map<(i) -> (i mod 4)>(%i)
             %y = arith.addi %i, %x : index
             %a = arith.cmpi slt, %r, %c2 : index
             scf.if %a {{ {inside} }} else {{ {otherwise} }} {after}"
        );
        proved("1..100", &each("%n", "%c1", &body)).matches("%c3").count()
    };
    assert_eq!(tests_left(test, "", ""), 0);
    assert!(tests_left("", test, "") > 0 && tests_left("", "", test) > 0);
}

#[test]
fn a_tile_is_whole_if_its_size_divides_the_loop() {
    let is_gone = |range: &str, end: &str| {
        let body = format!("%y = affine.min affine_map<(i)[n] -> (32, n - i)>(%i)[{end}]");
        !proved(range, &each(end, "%c32", &body)).contains("affine.min")
    };
    assert!(is_gone("1..100", "%c128") && is_gone("1..512%32", "%n") && is_gone("64", "%n"));
    assert!(!is_gone("1..512%16", "%n") && !is_gone("32..512", "%n"));
}

#[test]
fn a_scaled_remainder_has_a_range() {
    let left = |remainder: &str, predicate: &str| {
        let body = format!(
            "%r = arith.{remainder} %x, %c8 : index
             %z = arith.muli %r, %c8 : index
             %small = arith.cmpi {predicate}, %z, %c64 : index
             %same = arith.remui %z, %c64 : index
             %y = arith.select %small, %same, %i : index"
        );
        let text = proved("1..100", &each("%n", "%c1", &body));
        ["arith.cmpi", "%c64"].map(|part| text.contains(part))
    };
    assert_eq!([left("remui", "ult"), left("remui", "slt")], [[false, false]; 2]);
    // A signed remainder may be negative, which is large without its sign.
    assert_eq!([left("remsi", "ult"), left("remsi", "slt")], [[true, true], [false, true]]);
}

#[test]
fn a_sum_that_may_wrap_proves_nothing() {
    let is_gone = |flags: &str| {
        let body = format!(
            "%next = arith.addi %x, %c1 {flags} : index
             %grows = arith.cmpi sgt, %next, %x : index
             %y = arith.select %grows, %i, %c8 : index"
        );
        !proved("1..100", &each("%n", "%c1", &body)).contains("arith.cmpi")
    };
    assert!(is_gone("overflow<nsw>") && !is_gone(""));
}

#[test]
fn bench_names_the_fact_that_removes_a_mask_and_then_none_is_left() {
    let schedule = r#"!op = !transform.any_op
    module attributes {transform.with_named_sequence} {
      transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
        %relu = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
        %tile, %loops:2 = transform.structured.tile_using_for %relu tile_sizes [8, 16] : (!op) -> (!op, !op, !op)
        transform.structured.vectorize %tile vector_sizes [8, 16] : !op
        transform.yield
      }
    }"#;
    let (sandbox, payload) = (Sandbox::with(&[("s.mlir", schedule)]), repository("docs/examples/batched.mlir"));
    let checks = |schedule: &str, dim: &str| {
        sandbox
            .sched(&["bench", &payload, schedule, "--dim", dim, "--show", "checks,proved", "--threads", "1"])
            .succeeds()
    };
    let listed = checks("s.mlir", "0.0=1..20");
    for check in ["a tile that may be cut short", "a mask of vector<8x16xi1>"] {
        let line = listed.lines().find(|line| line.contains(check)).unwrap_or_default();
        assert!(line.contains("batched.mlir:14:") && line.ends_with("`--dim 0.0=8..16%8`"), "{listed}");
    }
    sandbox.sched(&["tune", &payload, "--dim", "0.0=1..64%16", "--budget", "0", "--threads", "1"]).succeeds();
    for shown in [checks("s.mlir", "0.0=8..16%8"), checks("results/batched/best.mlir", "0.0=1..64%16")] {
        assert!(
            shown.contains("No boundary check remains.") && !shown.contains("mask") && !shown.contains("affine.min"),
            "{shown}"
        );
    }
}
