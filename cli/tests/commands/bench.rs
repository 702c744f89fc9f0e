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
