use crate::support::{Sandbox, repository};
use serde_json::Value;

#[test]
fn json_holds_consistent_figures_for_each_schedule() {
    let [payload, tiled, peak] =
        ["payloads/linear_relu.mlir", "schedules/01_tile.mlir", "schedules/07_naive_to_peak.mlir"].map(repository);
    let printed = Sandbox::new().sched(&["bench", &payload, &tiled, &peak, "--threads", "1", "--json"]).succeeds();
    let report: Value = serde_json::from_str(&printed).unwrap();
    let operations = f64::from(64 * 256 * (2 * 128 + 2));
    assert_eq!((&report["format"], report["operations"].as_f64()), (&Value::from(1), Some(operations)));
    for (entry, schedule) in report["entries"].as_array().unwrap().iter().zip([tiled, peak]) {
        let [low, median, high] = ["low", "median", "high"].map(|key| entry["seconds"][key].as_f64().unwrap());
        assert!(entry["schedule"] == schedule && 0.0 < low && low <= median && median <= high);
        let share = operations / median / report["peak_operations_per_second"].as_f64().unwrap();
        assert!((entry["share_of_peak"].as_f64().unwrap() / share - 1.0).abs() < 1e-9);
        let counted = entry["measurement"]["counters"].as_object().unwrap();
        assert!(counted.len() == 4 || report["counters_absent"].is_string());
    }
}

#[test]
fn the_table_shows_a_counter_or_says_that_it_is_absent() {
    let printed = Sandbox::new().sched(&["bench", &repository("payloads/matmul_in_place.mlir")]).succeeds();
    let lines: Vec<_> = printed.lines().collect();
    assert!(["median", "95% interval", "GFLOP/s", "of peak"].iter().all(|title| lines[1].contains(title)), "{printed}");
    let said_absent =
        lines.get(3).is_some_and(|line| line.starts_with("No hardware counters") && line.contains("cycles"));
    assert_ne!(lines[1].contains("cycles"), said_absent, "{printed}");
}

fn bench(sandbox: &Sandbox, arguments: &[&str]) -> Value {
    serde_json::from_str(&sandbox.sched(&[&["bench", "--json"], arguments].concat()).succeeds()).unwrap()
}

/// The loops of each entry, by the technique that it lacks.
fn loops_without(report: &Value) -> std::collections::BTreeMap<&str, &str> {
    let entries = report["entries"].as_array().unwrap().iter();
    entries.map(|entry| (entry["without"].as_str().unwrap_or("nothing"), entry["loops"].as_str().unwrap())).collect()
}

#[test]
fn ablation_takes_each_technique_out_of_a_written_schedule() {
    let [payload, peak, packed] =
        ["payloads/linear_relu.mlir", "schedules/07_naive_to_peak.mlir", "schedules/03_pack.mlir"].map(repository);
    let report = bench(&Sandbox::new(), &[&payload, &peak, "--ablate", "--threads", "2", "--show", "loops,assembly"]);
    let loops = loops_without(&report);
    assert!(loops["nothing"].contains("0..128 step 4\n      vector") && !loops["unroll"].contains("step 4"));
    assert!(!loops["tile"].contains("scf.") && loops["vectorize"].contains("linalg.matmul 8x32x1"));
    assert!(loops["fuse"].contains("64x256") && loops["distribute"] == loops["nothing"]);
    assert_eq!(report["not_ablated"][0][1], "pack");
    let threaded = |entry: &Value| entry["assembly"].as_str().unwrap().contains("__kmpc_fork_call");
    assert!(threaded(&report["entries"][0]) && !threaded(&report["entries"][5]));
    let report = bench(&Sandbox::new(), &[&payload, &packed, "--ablate", "--show", "loops"]);
    assert!(
        loops_without(&report)["nothing"].contains("linalg.pack") && !loops_without(&report)["pack"].contains("pack")
    );
}

#[test]
fn ablation_of_a_tuned_schedule_keeps_the_rest_vectorized() {
    for (kernel, techniques) in [("conv_nchw", ["tile", "fuse"]), ("conv_i8", ["tile", "pack"])] {
        let (sandbox, payload) = (Sandbox::new(), repository(&format!("cli/tests/kernels/{kernel}.mlir")));
        sandbox.sched(&["tune", &payload, "--budget", "0", "--threads", "1"]).succeeds();
        let best = format!("results/{kernel}/best.mlir");
        let report = bench(&sandbox, &[&payload, &best, "--ablate", "--threads", "1", "--show", "loops"]);
        let loops = loops_without(&report);
        assert!(!loops["vectorize"].contains("vector."), "{kernel}");
        for technique in techniques {
            assert!(
                loops[technique] != loops["nothing"] && loops[technique].contains("vector."),
                "{kernel} {technique}"
            );
        }
    }
}

#[test]
fn simulated_misses_follow_the_order_of_the_loops_and_say_what_they_are() {
    let payload = std::fs::read_to_string(repository("docs/examples/matmul.mlir")).unwrap().replace("2048", "256");
    let sandbox = Sandbox::with(&[("p.mlir", &payload)]);
    let stages = ["1_naive", "2_transposed", "3_tiled"].map(|stage| repository(&format!("docs/examples/{stage}.mlir")));
    let report = bench(&sandbox, &["p.mlir", &stages[0], &stages[1], &stages[2], "--simulate-cache", "--cold"]);
    let misses = |entry: usize, level: &str| report["entries"][entry]["simulated"][level].as_u64().unwrap();
    assert!(misses(0, "l1d_misses") > 8 * misses(1, "l1d_misses"), "{report}");
    // Each line of the three matrices is fetched once.
    assert!(misses(0, "llc_misses").abs_diff(3 * 256 * 256 * 4 / 64) < 100 && report["caches"] == "cold", "{report}");
    let warm = sandbox.sched(&["bench", "p.mlir", &stages[1], "--simulate-cache"]).succeeds();
    assert!(warm.contains("simulated llc misses") && warm.contains("simulated by Cachegrind"), "{warm}");
    let ran = sandbox.sched_command(&["bench", "p.mlir", "--simulate-cache"]).env("PATH", "").output().unwrap();
    crate::support::Ran::from(ran).refuses(&["Valgrind"]);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_stencil_shares_its_loads_among_rows_inside_a_parallel_region_too() {
    let payload = "!rows = tensor<16x16xf32>
        func.func @f(%x: tensor<17x16xf32>) -> !rows {
          %upper = tensor.extract_slice %x[0, 0] [16, 16] [1, 1] : tensor<17x16xf32> to !rows
          %lower = tensor.extract_slice %x[1, 0] [16, 16] [1, 1] : tensor<17x16xf32> to !rows
          %empty = tensor.empty() : !rows
          %sum = linalg.map ins(%upper, %lower : !rows, !rows) outs(%empty : !rows) (%a: f32, %b: f32, %old: f32) {
            %first = arith.mulf %a, %a : f32
            %second = arith.mulf %b, %b : f32
            %ratio = arith.divf %first, %second : f32
            linalg.yield %ratio : f32
          }
          return %sum : !rows
        }";
    let schedule = |flag: &str| {
        format!(
            "!op = !transform.any_op
             module attributes {{transform.with_named_sequence}} {{
               transform.named_sequence @__transform_main(%root: !op {{transform.readonly}}) {{
                 %op = transform.structured.match ops{{[\"linalg.map\"]}} in %root : (!op) -> !op
                 %tile, %loop = transform.structured.tile_using_{flag} %op tile_sizes [4, 0] : (!op) -> (!op, !op)
                 transform.structured.vectorize %tile : !op
                 transform.yield
               }}
             }}"
        )
    };
    let sandbox =
        Sandbox::with(&[("p.mlir", payload), ("for.mlir", &schedule("for")), ("forall.mlir", &schedule("forall"))]);
    let report = bench(&sandbox, &["p.mlir", "for.mlir", "forall.mlir", "--threads", "2", "--show", "assembly"]);
    let [serial, parallel] =
        [0, 1].map(|entry| report["entries"][entry]["assembly"].as_str().unwrap().matches("mulp").count());
    assert!(serial > 0 && parallel == serial, "{serial} and {parallel}");
}
