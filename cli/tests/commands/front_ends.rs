//! What front ends print: loops with bounds in arguments, strided memrefs, globals and calls of the C library. And what
//! sched says of the work that it times.

use crate::arrays::whole_numbers;
use crate::support::Sandbox;

/// `y[i] += a[i][j] * x[j]` for `j <= i < n`, repeated `times` times, as C would have it.
const TRIANGLE: &str =
    "func.func @triangle(%times: i32, %n: i32, %a: memref<?x40xf32>, %x: memref<?xf32>, %y: memref<?xf32>) {
  %repeats = arith.index_cast %times : i32 to index
  %rows = arith.index_cast %n : i32 to index
  affine.for %t = 0 to %repeats {
    affine.for %i = 0 to %rows {
      affine.for %j = 0 to affine_map<(i) -> (i + 1)>(%i) {
        %weight = affine.load %a[%i, %j] : memref<?x40xf32>
        %input = affine.load %x[%j] : memref<?xf32>
        %old = affine.load %y[%i] : memref<?xf32>
        %term = arith.mulf %weight, %input : f32
        %new = arith.addf %old, %term : f32
        affine.store %new, %y[%i] : memref<?xf32>
      }
    }
  }
  return
}
";

#[test]
fn loop_bounds_come_from_dim_or_a_call_or_are_said_to_be_made_up() {
    let main = "func.func private @start(%a: memref<?x40xf32>, %x: memref<?xf32>) {
          %one = arith.constant 1.0 : f32
          linalg.fill ins(%one : f32) outs(%a : memref<?x40xf32>)
          linalg.fill ins(%one : f32) outs(%x : memref<?xf32>)
          return
        }
        func.func @main(%count: i32, %words: !llvm.ptr) -> i32 {
          %times = arith.constant 3 : i32
          %n = arith.constant 30 : i32
          %rows = arith.index_cast %n : i32 to index
          %a = memref.alloc(%rows) : memref<?x40xf32>
          %x = memref.alloc(%rows) : memref<?xf32>
          %y = memref.alloc(%rows) : memref<?xf32>
          call @start(%a, %x) : (memref<?x40xf32>, memref<?xf32>) -> ()
          call @triangle(%times, %n, %a, %x, %y) : (i32, i32, memref<?x40xf32>, memref<?xf32>, memref<?xf32>) -> ()
          return %times : i32
        }";
    let sandbox = Sandbox::with(&[("alone.mlir", TRIANGLE), ("called.mlir", &format!("{TRIANGLE}{main}"))]);
    let no_schedule =
        "no schedule for this `affine.for`: sched schedules linalg ops, not plain loops\n --> alone.mlir:4:3";
    sandbox.line("tune alone.mlir --budget 0").says(&["made up: --dim 0=10 --dim 1=40", no_schedule]);
    assert_eq!(sandbox.operations("alone"), 10.0 * 40.0 * 41.0);
    assert!(sandbox.summary("alone")["unscheduled"][0].as_str().unwrap().starts_with("line 4: "));

    let tuned = sandbox.line("tune alone.mlir --budget 0 --dim 0=2 --dim 1=7");
    assert!(!tuned.err.contains("made up") && tuned.code == Some(0), "{}", tuned.err);
    assert_eq!(sandbox.operations("alone"), 2.0 * 7.0 * 8.0);
    sandbox.line("tune alone.mlir --budget 0 --dim 1=1..8").refuses(&["alone.mlir:1:", "takes one value"]);

    sandbox.line("tune called.mlir --budget 0").says(&["from its call at called.mlir:", "--dim 0=3 --dim 1=30"]);
    assert_eq!(sandbox.operations("called"), 3.0 * 30.0 * 31.0);

    // Files take the place of the call.
    sandbox.save("times.npy", &[], &[1_i32]);
    sandbox.save("n.npy", &[], &[2_i32]);
    sandbox.save("a.npy", &[2, 40], &[2.0_f32; 80]);
    sandbox.save("x.npy", &[2], &[1.0_f32, 10.0]);
    sandbox.line("run called.mlir results/called --input times.npy n.npy a.npy x.npy x.npy --output y.npy").succeeds();
    assert_eq!(sandbox.load::<f32>("y.npy").1, [3.0, 32.0]);

    sandbox.line("export results/called --format shared-lib -o kernel.so").succeeds();
    let caller = r#"#include "kernel.h"
        static float a[30][40], x[30], y[30];
        int main(void) { int32_t times = 3, n = 30, other = 31;
                         return 10 * triangle(&times, &n, *a, x, y) + triangle(&times, &other, *a, x, y); }"#;
    sandbox.write("main.c", caller);
    assert_eq!(sandbox.shell("cc main.c ./kernel.so && ./a.out").code, Some(3));
}

#[test]
fn a_kernel_on_made_up_bounds_still_takes_any() {
    let sandbox = Sandbox::with(&[("p.mlir", &TRIANGLE.replace('?', "40"))]);
    sandbox.line("tune p.mlir --budget 0").says(&["made up"]);
    sandbox.line("export results/p --format object -o kernel.o").succeeds();
    assert!(!sandbox.read("kernel.h").contains("must be"));
}

#[test]
fn a_loop_whose_bounds_are_data_is_said_to_run_on_random_ones() {
    let file = "func.func @f(%ends: memref<1xindex>, %x: memref<8xf32>) {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %end = memref.load %ends[%c0] : memref<1xindex>
          scf.for %i = %c0 to %end step %c1 {
            %old = memref.load %x[%i] : memref<8xf32>
            %new = arith.negf %old : f32
            memref.store %new, %x[%i] : memref<8xf32>
          }
          return
        }";
    let sandbox = Sandbox::with(&[("p.mlir", file)]);
    sandbox.line("tune p.mlir --budget 0").says(&["for random inputs alone\n --> p.mlir:5:11"]);
    assert!(sandbox.summary("p")["operations_per_second"].is_null());
}

#[test]
fn strided_memrefs_keep_their_gaps_and_pass_through_files_without_them() {
    let file = "!a = memref<6x20xf32, strided<[32, 1], offset: 5>>
        !b = memref<20x18xf32, strided<[1, 24]>>
        !c = memref<6x18xf32, strided<[40, 2], offset: 3>>
        func.func @f(%a: !a, %b: !b, %c: !c) -> memref<2x18xf32, strided<[40, 2], offset: 43>> {
          linalg.matmul ins(%a, %b : !a, !b) outs(%c : !c)
          %rows = memref.subview %c[1, 0] [2, 18] [1, 1] : !c to memref<2x18xf32, strided<[40, 2], offset: 43>>
          return %rows : memref<2x18xf32, strided<[40, 2], offset: 43>>
        }";
    let sandbox = Sandbox::with(&[("p.mlir", file)]);
    sandbox.line("tune p.mlir --budget 3s").succeeds();
    assert!(sandbox.trials("p").iter().all(|trial| trial["reason"].is_null()), "{:?}", sandbox.trials("p"));
    let [a, b, c] = [(120, 1), (360, 2), (108, 3)].map(|(count, salt)| whole_numbers(count, salt));
    sandbox.save("a.npy", &[6, 20], &a);
    sandbox.save("b.npy", &[20, 18], &b);
    sandbox.save("c.npy", &[6, 18], &c);
    sandbox.line("run p.mlir results/p --input a.npy b.npy c.npy --output c.npy rows.npy").succeeds();
    let element = |at: usize| c[at] + (0..20).map(|k| a[at / 18 * 20 + k] * b[k * 18 + at % 18]).sum::<f32>();
    assert_eq!(sandbox.load::<f32>("c.npy"), (vec![6, 18], (0..108).map(element).collect()));
    assert_eq!(sandbox.load::<f32>("rows.npy"), (vec![2, 18], (18..54).map(element).collect()));
    sandbox.line("export results/p --format object -o kernel.o").succeeds();
    assert!(
        sandbox
            .read("kernel.h")
            .contains("in0: 185xf32, which holds a memref with sizes [6, 20], strides [32, 1] and offset 5")
    );
}

#[test]
fn shared_globals_unranked_edges_and_parallel_loops_are_taken() {
    let file = "memref.global constant @table : memref<4xf32> = dense<[1.0, 2.0, 3.0, 4.0]>
        memref.global @given : memref<4xf32> = uninitialized
        func.func @f(%any: memref<*xf32>) -> memref<*xf32> {
          %x = memref.cast %any : memref<*xf32> to memref<4xf32>
          %table = memref.get_global @table : memref<4xf32>
          %given = memref.get_global @given : memref<4xf32>
          %y = memref.alloc() : memref<4xf32>
          affine.parallel (%i) = (0) to (4) {
            %a = affine.load %x[%i] : memref<4xf32>
            %b = affine.load %table[%i] : memref<4xf32>
            %c = affine.load %given[%i] : memref<4xf32>
            %sum = math.fma %a, %b, %c : f32
            affine.store %sum, %y[%i] : memref<4xf32>
          }
          %result = memref.cast %y : memref<4xf32> to memref<*xf32>
          return %result : memref<*xf32>
        }";
    let sandbox = Sandbox::with(&[("p.mlir", file)]);
    sandbox.save("x.npy", &[4], &[10.0_f32, 20.0, 30.0, 40.0]);
    sandbox.line("run p.mlir --input x.npy x.npy --output y.npy").says(&["passed as arguments (@given)"]);
    assert_eq!(sandbox.load::<f32>("y.npy").1, [20.0, 60.0, 120.0, 200.0]);
    sandbox.line("tune p.mlir --budget 0").succeeds();
    assert_eq!(sandbox.operations("p"), 8.0);
}

#[test]
fn calls_of_the_c_math_library_give_its_results_and_are_vectorized() {
    type Function = fn(f64, f64) -> f64;
    let unary: [(&str, Function); 12] = [
        ("exp", |x, _| x.exp()),
        ("sqrt", |x, _| x.sqrt()),
        ("cbrt", |x, _| x.cbrt()),
        ("erfc", |x, _| libm::erfc(x)),
        ("asinh", |x, _| x.asinh()),
        ("log1p", |x, _| x.ln_1p()),
        ("round", |x, _| x.round()),
        ("rint", |x, _| x.round_ties_even()),
        ("tgamma", |x, _| libm::tgamma(x)),
        ("pow", f64::powf),
        ("fmod", |x, y| x % y),
        ("hypot", f64::hypot),
    ];
    let (mut file, mut calls) = (String::new(), String::new());
    for (at, (name, _)) in unary.iter().enumerate() {
        let (operands, types) = if at < 9 { ("%x", "f32") } else { ("%x, %two", "f32, f32") };
        file += &format!("func.func private @{name}f({types}) -> f32\n");
        calls += &format!(
            "%y{at} = linalg.map ins(%xs : !t) outs(%empty : !t) (%x: f32, %unused: f32) {{
               %y = func.call @{name}f({operands}) : ({types}) -> f32
               linalg.yield %y : f32
             }}\n"
        );
    }
    let (types, results) = (["!t"; 12].join(", "), Vec::from_iter((0..12).map(|at| format!("%y{at}"))).join(", "));
    let function = format!(
        "!t = tensor<40xf32>
         func.func @f(%xs: !t) -> ({types}) {{
           %two = arith.constant 2.0 : f32
           %empty = tensor.empty() : !t
           {calls} return {results} : {types}
         }}"
    );
    let sandbox = Sandbox::with(&[("p.mlir", &(file + &function))]);
    sandbox.line("tune p.mlir --budget 0").succeeds();
    assert!(sandbox.read("results/p/best.mlir").contains("sched.vector_sizes"));
    sandbox.assert_replays("results/p/best.mlir", "p.mlir");
    let xs: Vec<f32> = (1..=40).map(|step| step as f32 / 8.0).collect();
    sandbox.save("x.npy", &[40], &xs);
    let outputs: String = unary.iter().map(|(name, _)| format!(" {name}.npy")).collect();
    sandbox.line(&format!("run p.mlir results/p --input x.npy --output{outputs}")).succeeds();
    for (name, function) in unary {
        for (x, found) in xs.iter().zip(sandbox.load::<f32>(&format!("{name}.npy")).1) {
            let expected = function(f64::from(*x), 2.0);
            assert!((f64::from(found) - expected).abs() <= 1e-6 * expected.abs(), "{name}({x}) is {found}");
        }
    }
}

#[test]
fn scalable_vectors_run_at_their_least_length() {
    let file = "func.func @f(%x: memref<8xf32>) {
          %c0 = arith.constant 0 : index
          %c4 = arith.constant 4 : index
          %c8 = arith.constant 8 : index
          %scale = vector.vscale
          %step = arith.muli %scale, %c4 : index
          %two = arith.constant dense<2.0> : vector<[4]xf32>
          scf.for %i = %c0 to %c8 step %step {
            %left = arith.subi %c8, %i : index
            %mask = vector.create_mask %left : vector<[4]xi1>
            %old = vector.maskedload %x[%i], %mask, %two : memref<8xf32>, vector<[4]xi1>, vector<[4]xf32> into vector<[4]xf32>
            %new = arith.mulf %old, %two : vector<[4]xf32>
            vector.maskedstore %x[%i], %mask, %new : memref<8xf32>, vector<[4]xi1>, vector<[4]xf32>
          }
          return
        }";
    let sandbox = Sandbox::with(&[("p.mlir", file)]);
    let x = whole_numbers(8, 1);
    sandbox.save("x.npy", &[8], &x);
    sandbox.line("run p.mlir --input x.npy --output y.npy").succeeds();
    assert_eq!(sandbox.load::<f32>("y.npy").1, x.iter().map(|x| 2.0 * x).collect::<Vec<_>>());
}

#[test]
fn dead_work_is_named_and_not_counted() {
    let file = "!t = tensor<64x64xf32>
        !m = memref<64x64xf32>
        func.func @f(%a: !t, %b: !m) -> !t {
          %unused = linalg.matmul ins(%a, %a : !t, !t) outs(%a : !t) -> !t
          %unread = memref.alloc() : !m
          linalg.matmul ins(%b, %b : !m, !m) outs(%unread : !m)
          %sum = linalg.add ins(%a, %a : !t, !t) outs(%a : !t) -> !t
          return %sum : !t
        }";
    let sandbox = Sandbox::with(&[("p.mlir", file)]);
    sandbox.line("tune p.mlir --budget 0").says(&["neither timed nor counted", "line 4", "p.mlir:6:11"]);
    assert_eq!(sandbox.operations("p"), 64.0 * 64.0);
}

#[test]
fn every_type_of_arithmetic_has_a_peak() {
    for (factor, sum) in [
        ("i8", "i32"),
        ("i16", "i32"),
        ("i32", "i32"),
        ("i64", "i64"),
        ("i8", "i8"),
        ("bf16", "f32"),
        ("bf16", "bf16"),
        ("f16", "f16"),
    ] {
        let file = format!(
            "!a = tensor<16x16x{factor}>
             !c = tensor<16x16x{sum}>
             func.func @f(%a: !a, %c: !c) -> !c {{
               %r = linalg.matmul ins(%a, %a : !a, !a) outs(%c : !c) -> !c
               return %r : !c
             }}"
        );
        let sandbox = Sandbox::with(&[("p.mlir", &file)]);
        let unit = if factor.starts_with('i') { " GOP/s, " } else { " GFLOP/s, " };
        assert!(sandbox.line("tune p.mlir --budget 0 --threads 1").succeeds().contains(unit));
        let summary = sandbox.summary("p");
        assert_eq!(summary["arithmetic"]["factor"].as_str().unwrap().to_lowercase(), factor);
        assert!(summary["roofs"]["operations_per_second"].as_f64() > Some(0.0), "{factor} to {sum}");
    }
}

#[test]
fn a_first_schedule_that_outlasts_the_budget_is_announced() {
    let sandbox = Sandbox::with(&[("p.mlir", &crate::records::matmul(64))]);
    sandbox.line("tune p.mlir --budget 1ms").says(&["the budget is spent, but p.mlir has no checked schedule yet"]);
}
