//! `sched bench`.

use crate::arguments::{Bench, Listing};
use crate::output::{Reported, contained, note_crowding, print};
use crate::reading::{read_payload, read_schedule};
use crate::summaries::{noisy, rate_unit};
use sched_interpreter::Program;
use sched_passes::BoundaryCheck;
use sched_tuner::{BenchOptions, Benchmark, Caches, Entry, HARDWARE_COUNTERS, SimulatedCaches, duration, rounded};

pub fn run(arguments: &Bench) -> Result<(), Reported> {
    let programs = read_programs(arguments)?;
    note_crowding(arguments.threads.count);
    let options = BenchOptions {
        threads: arguments.threads.count,
        caches: arguments.timing.caches(),
        ablate: arguments.ablate,
        simulated: arguments
            .simulate_cache
            .then(|| SimulatedCaches::of_host(arguments.simulated_llc.map(|size| size << 10))),
        loops: arguments.show.contains(&Listing::Loops),
        assembly: arguments.show.contains(&Listing::Assembly),
        checks: arguments.show.contains(&Listing::Checks),
        proved: arguments.show.contains(&Listing::Proved),
    };
    let sources: Vec<_> = programs.iter().flat_map(Program::sources).collect();
    let benchmark = contained(&sources, |on_remark| {
        let target = arguments.compiling.target_to_run(&programs)?;
        sched_tuner::bench(&programs, &target, options, on_remark)
    })?;
    if arguments.json {
        print(&(serde_json::to_string_pretty(&benchmark).expect("a benchmark is plain data") + "\n"))?;
    } else {
        let lines = [vec![heading(&benchmark)], table(&benchmark), footnotes(&benchmark), listings(&benchmark)];
        print(&(lines.concat().join("\n") + "\n"))?;
    }
    Ok(())
}

/// A program for each schedule, or one for the payload's file alone.
fn read_programs(arguments: &Bench) -> Result<Vec<Program>, Reported> {
    let Bench { loading, compiling, .. } = arguments;
    let mut schedules = Vec::new();
    for path in &arguments.schedules {
        schedules.push(Some(read_schedule(path)?));
    }
    if schedules.is_empty() {
        schedules.push(None);
    }
    let payload = read_payload(&arguments.payload, &compiling.symbols(), schedules[0].as_ref())?;
    let mut programs = Vec::new();
    for schedule in schedules {
        let program = compiling.sized(loading.program(payload.clone(), schedule)?)?;
        programs.push(loading.with_knobs_set(program)?);
    }
    Ok(programs)
}

fn heading(benchmark: &Benchmark) -> String {
    let threads = if benchmark.threads == 1 { "1 thread".to_owned() } else { format!("{} threads", benchmark.threads) };
    let mut heading = format!("@{} on {}, {threads}", benchmark.function, benchmark.cpu);
    if benchmark.caches == Caches::Cold {
        heading += ", cold caches";
    }
    if let Some(peak) = benchmark.peak_operations_per_second {
        heading += &format!(", measured peak {} {}", rounded(peak / 1e9), rate_unit(benchmark.element));
    }
    heading
}

/// The cells of each column, its title first. A column is left out unless every entry has a value for it.
fn columns(benchmark: &Benchmark) -> Vec<Vec<String>> {
    let unit = rate_unit(benchmark.element);
    let mut columns: Vec<Vec<String>> = Vec::new();
    let mut column = |title: &str, cell: &dyn Fn(&Entry) -> Option<String>| {
        let cells: Option<Vec<_>> = benchmark.entries.iter().map(cell).collect();
        columns.extend(cells.map(|cells| [vec![title.to_owned()], cells].concat()));
    };
    column("schedule", &|entry| {
        Some(entry.without.map_or_else(|| title(entry), |technique| format!("  without {technique}")))
    });
    column("median", &|entry| Some(duration(entry.seconds.median)));
    column("95% interval", &|entry| {
        Some(format!("{} to {}", duration(entry.seconds.low), duration(entry.seconds.high)))
    });
    let ratio =
        |ratio: f64| if ratio < 0.1 { format!("1/{}", rounded(1.0 / ratio)) } else { format!("{}x", rounded(ratio)) };
    column("ratio", &|entry| (benchmark.entries.len() > 1).then(|| ratio(entry.ratio.median)));
    column(unit, &|entry| Some(rounded(entry.operations_per_second? / 1e9)));
    column("of peak", &|entry| Some(format!("{:.1}%", entry.share_of_peak? * 100.0)));
    for name in HARDWARE_COUNTERS {
        column(&name.replace('_', " "), &|entry| Some(format!("{:.0}", entry.measurement.counters.get(name)?)));
    }
    column("simulated l1d misses", &|entry| Some(entry.simulated?.l1d_misses.to_string()));
    column("simulated llc misses", &|entry| Some(entry.simulated?.llc_misses.to_string()));

    columns
}

/// The lines of the table. The first column is aligned to the left, and the others to the right.
fn table(benchmark: &Benchmark) -> Vec<String> {
    let mut lines = vec![String::new(); 1 + benchmark.entries.len()];
    for (position, column) in columns(benchmark).iter().enumerate() {
        let width = column.iter().map(|cell| cell.chars().count()).max().unwrap_or(0);
        for (line, cell) in lines.iter_mut().zip(column) {
            *line += &if position == 0 { format!("{cell:<width$}") } else { format!("   {cell:>width$}") };
        }
    }
    lines
}

/// What a reader must know of the table's figures, and of those that it lacks.
fn footnotes(benchmark: &Benchmark) -> Vec<String> {
    let mut lines = Vec::new();
    if benchmark.sizes.iter().any(|sizes| !sizes.is_empty()) {
        let sizes = benchmark.sizes.iter().map(|sizes| Vec::from_iter(sizes.iter().map(i64::to_string)).join("x"));
        lines.push(format!("Times are means over the sizes {}.", sizes.collect::<Vec<_>>().join(", ")));
    }
    if let Some(reason) = &benchmark.counters_absent {
        let is_counted =
            |name: &str| benchmark.entries.iter().all(|entry| entry.measurement.counters.contains_key(name));
        let absent: Vec<_> = HARDWARE_COUNTERS.into_iter().filter(|name| !is_counted(name)).collect();
        lines.push(format!("No hardware counters for {}: {reason}.", absent.join(", ").replace('_', " ")));
    }
    if let Some(SimulatedCaches { l1d, llc }) = benchmark.simulated_caches {
        let [l1d, llc] = [l1d, llc].map(|cache| format!("{} KiB", cache.bytes >> 10));
        lines.push(format!(
            "The misses are simulated by Cachegrind: one thread, an AVX2 build, caches of {l1d} and {llc}, no prefetching."
        ));
    }
    for (name, technique, why) in &benchmark.not_ablated {
        lines.push(format!("{name} has no row without {technique}: {why}."));
    }
    if let Some(noise) = benchmark.entries.iter().filter_map(|entry| entry.noise).reduce(f64::min) {
        lines.push(format!("Note: {}.", noisy(noise)));
    }
    lines
}

/// What `--show` asks for, each listing under the name of its entry.
fn listings(benchmark: &Benchmark) -> Vec<String> {
    let mut listings = Vec::new();
    for entry in &benchmark.entries {
        let without = entry.without.map_or_default(|technique| format!(" without {technique}"));
        let checks = entry.checks.as_deref().map(list_checks);
        for listing in [&entry.loops, &entry.proved, &checks, &entry.assembly].into_iter().flatten() {
            listings.push(format!("\n{}{without}:\n{}", title(entry), listing.trim_end()));
        }
    }
    listings
}

fn list_checks(checks: &[BoundaryCheck]) -> String {
    let line = |BoundaryCheck { place, check, depth, needs }: &BoundaryCheck| {
        let place = place.as_ref().map_or_default(|place| format!("{place}: "));
        format!("{place}{check}, at loop depth {depth}, would go if {needs}\n")
    };
    if checks.is_empty() { "No boundary check remains.".to_owned() } else { checks.iter().map(line).collect() }
}

fn title(entry: &Entry) -> String {
    entry.schedule.clone().unwrap_or("(none)".to_owned())
}
