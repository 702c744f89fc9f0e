//! `sched bench`.

use crate::arguments::Bench;
use crate::output::{Reported, contained, duration, print, rounded};
use sched_interpreter::{Program, Source};
use sched_tuner::{Benchmark, Entry, HARDWARE_COUNTERS};

pub fn run(arguments: &Bench) -> Result<(), Reported> {
    let plain = arguments.loading.read(&arguments.payload, None)?;
    let with = |path: &std::path::PathBuf| {
        Source::read(path).map(|schedule| Program { schedule: Some(schedule), ..plain.clone() })
    };
    let mut programs = arguments.schedules.iter().map(with).collect::<Result<Vec<_>, _>>()?;
    if programs.is_empty() {
        programs.push(plain);
    }
    let sources: Vec<_> = programs.iter().flat_map(Program::sources).collect();
    let benchmark = contained(&sources, |on_remark| {
        let target = arguments.compiling.target_to_run(&programs)?;
        sched_tuner::bench(&programs, &target, arguments.threads.count, on_remark)
    })?;
    let json = || serde_json::to_string_pretty(&benchmark).expect("a benchmark is plain data") + "\n";
    Ok(print(&if arguments.json { json() } else { table(&benchmark) })?)
}

fn table(benchmark: &Benchmark) -> String {
    let unit = if benchmark.element.is_some_and(|element| element.epsilon().is_none()) { "GOP/s" } else { "GFLOP/s" };
    let mut columns: Vec<Vec<String>> = Vec::new();
    let mut column = |title: &str, cell: &dyn Fn(&Entry) -> Option<String>| {
        let cells: Option<Vec<_>> = benchmark.entries.iter().map(cell).collect();
        columns.extend(cells.map(|cells| [vec![title.to_owned()], cells].concat()));
    };
    column("schedule", &|entry| Some(entry.schedule.clone().unwrap_or("(none)".to_owned())));
    column("median", &|entry| Some(duration(entry.seconds.median)));
    column("95% interval", &|entry| {
        Some(format!("{} to {}", duration(entry.seconds.low), duration(entry.seconds.high)))
    });
    column(unit, &|entry| Some(rounded(entry.operations_per_second? / 1e9)));
    column("of peak", &|entry| Some(format!("{:.1}%", entry.share_of_peak? * 100.0)));
    for name in HARDWARE_COUNTERS {
        column(&name.replace('_', " "), &|entry| Some(format!("{:.0}", entry.measurement.counters.get(name)?)));
    }

    let threads = if benchmark.threads == 1 { "1 thread".to_owned() } else { format!("{} threads", benchmark.threads) };
    let peak =
        benchmark.peak_operations_per_second.map(|peak| format!(", measured peak {} {unit}", rounded(peak / 1e9)));
    let mut lines =
        vec![format!("@{} on {}, {threads}{}", benchmark.function, benchmark.cpu, peak.unwrap_or_default())];
    for row in 0..=benchmark.entries.len() {
        let cells = columns.iter().enumerate().map(|(position, column)| {
            let (cell, width) = (&column[row], column.iter().map(|cell| cell.chars().count()).max().unwrap_or(0));
            if position == 0 { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
        });
        lines.push(cells.collect::<Vec<_>>().join("   "));
    }
    if let Some(reason) = &benchmark.counters_absent {
        let counted =
            |name: &&str| benchmark.entries.iter().all(|entry| entry.measurement.counters.contains_key(*name));
        let absent: Vec<_> = HARDWARE_COUNTERS.into_iter().filter(|name| !counted(name)).collect();
        lines.push(format!("No hardware counters for {}: {reason}.", absent.join(", ").replace('_', " ")));
    }
    lines.join("\n") + "\n"
}
