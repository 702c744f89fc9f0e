//! Payloads whose sizes are known only at run time.

use crate::support::{Ran, Sandbox, repository};

const BATCHED: &str = "docs/examples/batched.mlir";

/// Two independent sizes, each of which appears twice.
const PRODUCT: &str = "!m = tensor<?x?xi32>
!v = tensor<?xi32>
func.func @product(%a: !m, %x: !v, %start: !v) -> !v {
  %y = linalg.matvec ins(%a, %x : !m, !v) outs(%start : !v) -> !v
  return %y : !v
}";

/// Small whole numbers make every order of summation exact. The rows after the last must stay as they are.
const EVERY_BATCH: &str = r#"
#include "k.h"
static float x[100][128], w[128][256], bias[256], y[101][256];
int main(void) {
  for (int k = 0; k < 128; k++) for (int j = 0; j < 256; j++) w[k][j] = (k * 7 + j * 3) % 5 - 2, bias[j] = j % 9 - 4;
  for (int i = 0; i < 100; i++) for (int k = 0; k < 128; k++) x[i][k] = (i * 5 + k * k) % 7 - 3;
  for (int rows = -1; rows <= 101; rows++) {
    for (int i = 0; i < 101; i++) for (int j = 0; j < 256; j++) y[i][j] = -1;
    int inside = rows >= STEP && rows <= 100 && rows % STEP == 0;
    if (linear_relu(*x, *w, bias, *y, rows) != (inside ? 0 : 3)) return 1;
    for (int i = 0; i < 101; i++) for (int j = 0; j < 256; j++) {
      float sum = bias[j];
      for (int k = 0; k < 128 && i < rows && inside; k++) sum += x[i][k] * w[k][j];
      if (y[i][j] != (i >= rows || !inside ? -1 : sum > 0 ? sum : 0)) return 2;
    }
  }
}
"#;

fn run_c(sandbox: &Sandbox, flag: &str) {
    let run =
        |program: &str, arguments: &[&str]| Ran::from(sandbox.command(program, arguments).output().unwrap()).succeeds();
    run("cc", &["-O2", flag, "main.c", "./k.so", "-o", "main"]);
    run(sandbox.path("main").to_str().unwrap(), &[]);
}

#[test]
fn a_kernel_for_a_range_is_right_at_every_size_and_refuses_others() {
    for (dim, step, threads) in [("0.0=1..100", "-DSTEP=1", "1"), ("0.0=1..100%4", "-DSTEP=4", "2")] {
        let (sandbox, payload) = (Sandbox::with(&[("main.c", EVERY_BATCH)]), repository(BATCHED));
        sandbox.sched(&["tune", &payload, "--dim", dim, "--budget", "0", "--threads", threads]).succeeds();
        sandbox.assert_replays("results/batched/best.mlir", &payload);
        sandbox.sched(&["export", "results/batched", "--format", "shared-lib", "-o", "k.so"]).succeeds();
        assert!(sandbox.read("k.h").contains("float *out0, int64_t size0);"));
        run_c(&sandbox, step);

        let summary: serde_json::Value = serde_json::from_str(&sandbox.read("results/batched/summary.json")).unwrap();
        let (last, check) = (summary["schedules"].as_array().unwrap().last().unwrap(), &summary["check"]);
        assert_eq!(last["up_to"], 100);
        assert!(sandbox.read("results/batched/best.mlir").contains("transform.include @up_to_100"));
        assert!(check["sizes"].as_array().unwrap().contains(&serde_json::json!([100])), "{check}");
        assert!(
            (1e-9..check["tolerance"].as_f64().unwrap()).contains(&check["worst_error"].as_f64().unwrap()),
            "{check}"
        );
    }
}

#[test]
fn tied_sizes_are_passed_once_in_the_order_of_their_first_appearance() {
    let main = r#"
    #include "k.h"
    int main(void) {
      int32_t a[9 * 40], x[40], start[9], y[9];
      for (int at = 0; at < 9 * 40; at++) a[at] = at * at, x[at % 40] = 3 - at % 40, start[at % 9] = at % 9;
      for (int rows = 1; rows <= 9; rows++) for (int terms = 2; terms <= 40; terms++) {
        if (product(a, x, start, y, rows, terms)) return 1;
        for (int i = 0; i < rows; i++) {
          for (int k = 0; k < terms; k++) y[i] -= a[i * terms + k] * x[k];
          if (y[i] != start[i]) return 2;
        }
      }
      return product(a, x, start, y, 9, 1) != 3;
    }"#;
    let sandbox = Sandbox::with(&[("p.mlir", PRODUCT), ("main.c", main)]);
    sandbox.sched(&["tune", "p.mlir", "--dim", "1.0=2..40", "--dim", "2.0=1..9", "--budget", "0"]).succeeds();
    sandbox.sched(&["export", "results/p/best.mlir", "p.mlir", "--format", "shared-lib", "-o", "k.so"]).succeeds();
    run_c(&sandbox, "-Wall");
    let fixed = ["export", "results/p", "--format", "object", "-o", "k.o", "--dim", "0.0=5"];
    sandbox.sched(&fixed).succeeds();
    assert!(sandbox.read("k.h").contains("in0: 5 x size0 x i32"), "{}", sandbox.read("k.h"));
}

#[test]
fn sizes_that_cannot_be_are_refused_where_they_clash() {
    let slice = "func.func @front(%table: tensor<16xf32>, %like: tensor<?xf32>) -> tensor<?xf32> {
      %c0 = arith.constant 0 : index
      %n = tensor.dim %like, %c0 : tensor<?xf32>
      %part = tensor.extract_slice %table[0] [%n] [1] : tensor<16xf32> to tensor<?xf32>
      return %part : tensor<?xf32>
    }";
    let nested = slice.replace("tensor<16xf32>", "tensor<?xf32>");
    let sandbox = Sandbox::with(&[("p.mlir", PRODUCT), ("slice.mlir", slice), ("nested.mlir", &nested)]);
    let bench = |file: &str, dims: &[&str]| {
        let dims = dims.iter().flat_map(|dim| ["--dim", dim]);
        sandbox.sched(&["bench", file].into_iter().chain(dims).collect::<Vec<_>>())
    };
    bench("p.mlir", &["0.0=4", "0.1=1..8", "1.0=9..12"]).refuses(&["p.mlir:4:8", "0.1=1..8 and 1.0=9..12"]);
    bench("p.mlir", &["0.0=4"]).refuses(&["p.mlir:3:", "axis 1 of argument 0", "--dim 0.1="]);
    bench("p.mlir", &["3.0=4"]).refuses(&["p.mlir:3:1", "there are 3 arguments"]);
    bench("p.mlir", &["1.1=4"]).refuses(&["p.mlir:3:", "argument 1 is a `tensor<?xi32>`"]);
    bench("slice.mlir", &["0.0=17"]).refuses(&["slice.mlir:1:", "tensor<16xf32>"]);
    bench("slice.mlir", &["1.0=17..20"]).refuses(&["slice.mlir:4:", "cannot fit"]);
    bench("slice.mlir", &["1.0=1..20"]).refuses(&["slice.mlir:", "only 1.0=1..16"]);
    bench("nested.mlir", &["0.0=1..8", "1.0=1..8"]).refuses(&["nested.mlir:4:", "for all values"]);
    bench("p.mlir", &["0=4"]).refuses(&["p.mlir:3:"]);
    for malformed in ["0", "0.0=0..4", "0.0=5..4", "0.0=1..7%8", "0.0=1..99999999999"] {
        assert_eq!(bench("p.mlir", &[malformed]).code, Some(2), "{malformed}");
    }
}

#[test]
fn a_size_may_follow_from_another_by_a_stride() {
    let payload = "func.func @halve(%x: tensor<?xf32>, %w: tensor<3xf32>) -> tensor<?xf32> {
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0.0 : f32
      %n = tensor.dim %x, %c0 : tensor<?xf32>
      %m = affine.apply affine_map<()[n] -> ((n - 1) floordiv 2)>()[%n]
      %empty = tensor.empty(%m) : tensor<?xf32>
      %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?xf32>) -> tensor<?xf32>
      %y = linalg.generic {iterator_types = [\"parallel\", \"reduction\"],
          indexing_maps = [affine_map<(i, k) -> (2 * i + k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>]}
          ins(%x, %w : tensor<?xf32>, tensor<3xf32>) outs(%zeros : tensor<?xf32>) {
      ^bb0(%a: f32, %b: f32, %sum: f32):
        %term = arith.mulf %a, %b : f32
        %next = arith.addf %sum, %term : f32
        linalg.yield %next : f32
      } -> tensor<?xf32>
      return %y : tensor<?xf32>
    }";
    let sandbox = Sandbox::with(&[("p.mlir", payload)]);
    sandbox.sched(&["tune", "p.mlir", "--dim", "0.0=3..200", "--budget", "0"]).succeeds();
    assert!(sandbox.read("results/p/best.mlir").contains("sched.vector_sizes"));
    sandbox.sched(&["export", "results/p", "--format", "object", "-o", "k.o"]).succeeds();
    assert!(sandbox.read("k.h").contains("out0: ((size0 - 1) / 2) x f32"), "{}", sandbox.read("k.h"));
}

#[test]
fn run_takes_the_sizes_from_its_files() {
    let sandbox = Sandbox::with(&[("p.mlir", PRODUCT)]);
    sandbox.save("a.npy", &[2, 3], &[1_i32, 2, 3, 4, 5, 6]);
    sandbox.save("x.npy", &[3], &[1_i32, 10, 100]);
    sandbox.save("start.npy", &[2], &[1000_i32, 2000]);
    sandbox.sched(&["tune", "p.mlir", "--dim", "0.0=1..16", "--dim", "0.1=1..16", "--budget", "0"]).succeeds();
    let run = |start: &str, more: &[&str]| {
        sandbox.sched(&[&["run", "p.mlir"], more, &["--input", "a.npy", "x.npy", start, "--output", "y.npy"]].concat())
    };
    for schedule in [&[][..], &["results/p/best.mlir"]] {
        run("start.npy", schedule).succeeds();
        assert_eq!(sandbox.load::<i32>("y.npy").1, [1321, 2654]);
    }
    run("x.npy", &[]).refuses(&["p.mlir:4:8", "0.0=2", "2.0=3"]);
    run("start.npy", &["--dim", "0.0=4..8"]).refuses(&["0.0=2", "outside"]);
}
