//! Files that time themselves, print, and make their own inputs.

use crate::arrays::whole_numbers;
use crate::support::{Sandbox, repository};

const PREFIX: &str = env!("MLIR_SYS_220_PREFIX");
const EXTERNALS: &str = "func.func private @rtclock() -> f64
                         func.func private @printMemrefF32(memref<*xf32>)";

impl Sandbox {
    /// What a whole program prints under stock `mlir-runner`, less its addresses and the lines that hold one number.
    fn printed_by(&self, file: &str) -> String {
        let tosa = "builtin.module(func.func(tosa-to-linalg-named,tosa-to-linalg,tosa-to-arith,tosa-to-tensor))";
        self.mlir_opt(&[file, "--pass-pipeline", tosa, "-o", "linalg.mlir"]).succeeds();
        let passes = "linalg.mlir -o llvm.mlir --lower-vector-mask --one-shot-bufferize=bufferize-function-boundaries \
            --convert-linalg-to-loops --scf-forall-to-for --lower-vector-multi-reduction \
            --convert-vector-to-scf=full-unroll --expand-strided-metadata --lower-affine --convert-scf-to-cf \
            --convert-vector-to-llvm --convert-to-llvm --reconcile-unrealized-casts";
        self.mlir_opt(&Vec::from_iter(passes.split_whitespace())).succeeds();
        let libraries = ["runner", "c_runner"].map(|name| format!("{PREFIX}/lib/libmlir_{name}_utils.so")).join(",");
        let arguments = ["llvm.mlir", "--entry-point-result=void", "--shared-libs", &libraries];
        let ran: crate::support::Ran =
            self.command(format!("{PREFIX}/bin/mlir-runner"), &arguments).output().unwrap().into();
        let printed = ran.succeeds();
        let lines = printed.lines().filter(|line| !line.contains("base@") && line.trim().parse::<f64>().is_err());
        lines.collect()
    }

    /// Asserts that a winner has vectors, replays, and leaves what its file prints as it was.
    #[track_caller]
    fn assert_keeps_harness(&self, results: &str, file: &str) {
        let best = format!("results/{results}/best.mlir");
        self.assert_replays(&best, file);
        self.sched(&["apply", &best, file, "-o", "after.mlir"]).succeeds();
        assert!(self.read("after.mlir").contains("vector.transfer_write"));
        let before = self.printed_by(file);
        assert!(before.contains('['), "{before}");
        assert!(before == self.printed_by("after.mlir"));
    }

    /// The operations that a summary has counted.
    pub fn operations(&self, results: &str) -> f64 {
        let summary = self.summary(results);
        let rate = summary["operations_per_second"].as_f64().unwrap_or(0.0);
        (rate * summary["seconds"]["median"].as_f64().unwrap()).round()
    }
}

#[test]
fn a_timed_tosa_layer_is_tuned_and_its_program_prints_the_same() {
    let (sandbox, file) = (Sandbox::new(), repository("docs/examples/gated_layer.mlir"));
    let tuned = sandbox.sched(&["tune", &file, "--budget", "0", "--threads", "2"]);
    assert_eq!(tuned.err, "note: in the kernel of @gated_layer: left out @main, @rtclock, vector.print\n");
    assert!(tuned.succeeds().contains("% of peak"));
    sandbox.assert_keeps_harness("gated_layer", &file);
    let after = sandbox.read("after.mlir");
    assert!(
        after.matches("call @rtclock").count() == 2
            && after.contains("call @gated_layer")
            && after.contains("scf.forall")
    );
    sandbox.line("export results/gated_layer --format shared-lib -o layer.so").succeeds();
    assert!(
        sandbox
            .read("layer.h")
            .contains("gated_layer(const float *in0, const float *in1, const float *in2, float *out0)")
    );
}

#[test]
fn constants_between_which_a_main_works_become_arguments_and_what_it_prints_a_result() {
    let file = "func.func private @printMemrefF32(tensor<*xf32>)
        !a = tensor<8x32xf32>
        !b = tensor<32x8xf32>
        !c = tensor<8x8xf32>
        func.func @main() {
          %a = arith.constant dense<3.0> : !a
          %two = arith.constant 2.0 : f32
          %empty = tensor.empty() : !a
          %b = linalg.fill ins(%two : f32) outs(%empty : !a) -> !a
          %turned = tosa.transpose %b {perms = array<i32: 1, 0>} : (!a) -> !b
          %zeros = arith.constant dense<0.0> : !c
          %c = linalg.matmul ins(%a, %turned : !a, !b) outs(%zeros : !c) -> !c
          %shown = tensor.cast %c : !c to tensor<*xf32>
          call @printMemrefF32(%shown) : (tensor<*xf32>) -> ()
          return
        }";
    let sandbox = Sandbox::with(&[("p.mlir", file)]);
    sandbox.line("tune p.mlir --budget 2s").says(&["1 printed value is a result; 2 constant inputs are arguments"]);
    assert!(sandbox.trials("p").iter().all(|trial| trial["reason"].is_null()));
    assert_eq!(sandbox.operations("p"), 2.0 * 8.0 * 8.0 * 32.0);
    sandbox.assert_keeps_harness("p", "p.mlir");

    let [a, b] = [1, 2].map(|salt| whole_numbers(256, salt));
    sandbox.save("a.npy", &[8, 32], &a);
    sandbox.save("b.npy", &[8, 32], &b);
    sandbox.line("run p.mlir results/p --input a.npy b.npy --output c.npy").succeeds();
    let expected = (0..64).map(|at| (0..32).map(|k| a[at / 8 * 32 + k] * b[at % 8 * 32 + k]).sum());
    assert_eq!(sandbox.load::<f32>("c.npy").1, expected.collect::<Vec<f32>>());
}

/// Two kernels on dynamic buffers, with a function that makes those and one that prints them.
fn two_kernels(product_arguments: &str) -> String {
    format!(
        "{EXTERNALS}
        !m = memref<?x?xf32>
        func.func private @make(%rows: index, %columns: index, %value: f32) -> !m {{
          %m = memref.alloc(%rows, %columns) : !m
          linalg.fill ins(%value : f32) outs(%m : !m)
          return %m : !m
        }}
        func.func private @show(%m: !m) {{
          %shown = memref.cast %m : !m to memref<*xf32>
          call @printMemrefF32(%shown) : (memref<*xf32>) -> ()
          return
        }}
        func.func private @product(%a: !m, %b: !m, %c: !m) {{
          linalg.matmul ins(%a, %b : !m, !m) outs(%c : !m)
          call @show(%c) : (!m) -> ()
          return
        }}
        func.func @sum(%a: !m, %b: !m, %c: !m) {{
          linalg.add ins(%a, %b : !m, !m) outs(%c : !m)
          return
        }}
        func.func @main() {{
          %c5 = arith.constant 5 : index
          %c24 = arith.constant 24 : index
          %two = arith.constant 2.0 : f32
          %a = call @make(%c5, %c24, %two) : (index, index, f32) -> !m
          %b = call @make(%c24, %c24, %two) : (index, index, f32) -> !m
          %c = call @make(%c5, %c24, %two) : (index, index, f32) -> !m
          %small = call @make(%c5, %c5, %two) : (index, index, f32) -> !m
          %other = call @make(%c5, %c5, %two) : (index, index, f32) -> !m
          call @sum(%small, %small, %other) : (!m, !m, !m) -> ()
          call @sum(%a, %a, %c) : (!m, !m, !m) -> ()
          call @product({product_arguments}) : (!m, !m, !m) -> ()
          return
        }}"
    )
}

#[test]
fn each_function_that_computes_gets_its_own_results_at_the_sizes_of_its_calls() {
    let sandbox = Sandbox::with(&[("p.mlir", &two_kernels("%a, %b, %c"))]);
    sandbox
        .line("tune p.mlir --budget 0")
        .says(&["@sum takes its sizes from its largest call at p.mlir:", "--dim 0.0=5 --dim 0.1=24"]);
    assert_eq!((sandbox.operations("p/product"), sandbox.operations("p/sum")), (2.0 * 5.0 * 24.0 * 24.0, 5.0 * 24.0));
    for function in ["p/product", "p/sum"] {
        sandbox.assert_keeps_harness(function, "p.mlir");
        assert_eq!(sandbox.read("after.mlir").matches("call @make").count(), 5);
    }
    assert_eq!(sandbox.line("report results").succeeds().lines().count(), 2);

    sandbox.line("bench p.mlir").refuses(&["p.mlir:19:9", "--function", "@product(memref<?x?xf32>, ", "@sum("]);
    sandbox.line("bench p.mlir --function missing").refuses(&["no function `@missing`", "@main()"]);
    sandbox.line("bench p.mlir results/p/sum results/p/product").refuses(&["tuned for `@product`, not for `@sum`"]);
    sandbox.line("export results/p/sum --format object -o sum.o").succeeds();
    assert!(sandbox.read("sum.h").contains("inout2: 5x24xf32"));

    sandbox.line("tune p.mlir --budget 0 --function sum --dim 0.0=7 --out more").succeeds();
    assert!(
        sandbox.read("more/p/sum/best.mlir").contains(r#"sched.dims = "0.0=7 0.1=24"#)
            && !sandbox.path("more/p/product").exists()
    );
    sandbox.line("tune p.mlir --budget 0 --function main --out more").says(&["constant inputs are arguments"]);
}

#[test]
fn an_op_on_arguments_that_a_call_makes_overlap_keeps_its_order() {
    let sandbox = Sandbox::with(&[("p.mlir", &two_kernels("%c, %b, %c"))]);
    sandbox
        .line("tune p.mlir --budget 0 --function product")
        .says(&["p.mlir:15:11", "its output may overlap an input"]);
    assert!(!sandbox.read("results/p/product/best.mlir").contains("tile"));
}

#[test]
fn a_buffer_that_is_printed_twice_gives_both_states_and_a_loop_that_prints_gives_its_array() {
    let file = format!(
        "{EXTERNALS}
        !m = memref<4xf32>
        func.func @f(%x: !m) -> f64 {{
          %start = call @rtclock() : () -> f64
          %y = memref.alloc() : !m
          %shown = memref.cast %y : !m to memref<*xf32>
          linalg.add ins(%x, %x : !m, !m) outs(%y : !m)
          call @printMemrefF32(%shown) : (memref<*xf32>) -> ()
          linalg.mul ins(%y, %x : !m, !m) outs(%y : !m)
          affine.for %i = 0 to 4 {{
            %element = affine.load %y[%i] : !m
            vector.print %element : f32
          }}
          memref.dealloc %y : !m
          return %start : f64
        }}"
    );
    let sandbox = Sandbox::with(&[("p.mlir", &file)]);
    sandbox.save("x.npy", &[4], &[1.0_f32, 2.0, 3.0, 4.0]);
    sandbox.line("run p.mlir --input x.npy --output first.npy last.npy").says(&["2 printed values are results"]);
    assert_eq!(sandbox.load::<f32>("first.npy").1, [2.0, 4.0, 6.0, 8.0]);
    assert_eq!(sandbox.load::<f32>("last.npy").1, [2.0, 8.0, 18.0, 32.0]);
}

#[test]
fn a_call_that_the_result_depends_on_is_refused_at_its_line() {
    let bodies = [
        ("call @mystery(%m) : (memref<f64>) -> ()", "`@mystery` is not defined"),
        ("%t = call @rtclock() : () -> f64  memref.store %t, %m[] : memref<f64>", "depends on the time"),
        ("%t = call @draw() : () -> f64  vector.print %t : f64", "`@draw` is not defined"),
    ];
    for (body, cause) in bodies {
        let file = format!(
            "func.func @f(%m: memref<f64>) {{\n{body}\nreturn }}
             func.func private @mystery(memref<f64>)
             func.func private @draw() -> f64
             {EXTERNALS}"
        );
        Sandbox::with(&[("p.mlir", &file)]).line("tune p.mlir --budget 0").refuses(&["p.mlir:2:", cause]);
    }
}

#[test]
fn the_run_check_looks_through_a_harness() {
    let file = "!t = tensor<6x5xf32>
        func.func @main() {
          %x = arith.constant dense<1.0> : !t
          %empty = tensor.empty() : !t
          %y = linalg.softmax dimension(1) ins(%x : !t) outs(%empty : !t) -> !t
          %c0 = arith.constant 0 : index
          %corner = tensor.extract %y[%c0, %c0] : !t
          vector.print %corner : f32
          return
        }";
    let schedule = r#"module attributes {transform.with_named_sequence} {
          transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
            %op = transform.structured.match ops{["linalg.softmax"]} in %root : (!transform.any_op) -> !transform.any_op
            %tile, %loop = transform.structured.tile_using_for %op tile_sizes [2] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
            transform.yield
          }
        }"#;
    let applied = Sandbox::with(&[("p.mlir", file), ("s.mlir", schedule)]).line("apply s.mlir p.mlir");
    assert_eq!(applied.err, "", "the check must have run");
    assert!(applied.succeeds().contains("vector.print"));
}
