//! `sched bench`.

use crate::arguments::{Bench, Listing};
use crate::import::read_payload;
use crate::loading::read_schedule;
use crate::output::{Reported, contained, note_crowding, print};
use sched_interpreter::Program;
use sched_ir::Element;
use sched_passes::BoundaryCheck;
use sched_tuner::{BenchOptions, Benchmark, Caches, Entry, HARDWARE_COUNTERS, SimulatedCaches, duration, rounded};

pub fn run(arguments: &Bench) -> Result<(), Reported> {
    let mut schedules =
        arguments.schedules.iter().map(|path| read_schedule(path).map(Some)).collect::<Result<Vec<_>, _>>()?;
    schedules.extend(schedules.is_empty().then_some(None));
    let (loading, symbols) = (&arguments.loading, arguments.compiling.symbols());
    let payload = read_payload(&arguments.payload, &symbols, schedules[0].as_ref())?;
    let programs = schedules.into_iter().map(|schedule| {
        loading.with_knobs_set(arguments.compiling.sized(loading.program(payload.clone(), schedule)?)?)
    });
    let programs = programs.collect::<Result<Vec<_>, _>>()?;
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
    let json = || serde_json::to_string_pretty(&benchmark).expect("a benchmark is plain data") + "\n";
    Ok(print(&if arguments.json { json() } else { table(&benchmark) })?)
}

/// What billions of operations a second are called for this type.
pub fn rate_unit(element: Option<Element>) -> &'static str {
    if element.is_some_and(|element| element.epsilon().is_none()) { "GOP/s" } else { "GFLOP/s" }
}

fn table(benchmark: &Benchmark) -> String {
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

    let caches = if benchmark.caches == Caches::Cold { ", cold caches" } else { "" };
    let threads = if benchmark.threads == 1 { "1 thread".to_owned() } else { format!("{} threads", benchmark.threads) };
    let peak =
        benchmark.peak_operations_per_second.map(|peak| format!(", measured peak {} {unit}", rounded(peak / 1e9)));
    let mut lines =
        vec![format!("@{} on {}, {threads}{caches}{}", benchmark.function, benchmark.cpu, peak.unwrap_or_default())];
    for row in 0..=benchmark.entries.len() {
        let cells = columns.iter().enumerate().map(|(position, column)| {
            let (cell, width) = (&column[row], column.iter().map(|cell| cell.chars().count()).max().unwrap_or(0));
            if position == 0 { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
        });
        lines.push(cells.collect::<Vec<_>>().join("   "));
    }
    if benchmark.sizes.iter().any(|sizes| !sizes.is_empty()) {
        let sizes = benchmark.sizes.iter().map(|sizes| Vec::from_iter(sizes.iter().map(i64::to_string)).join("x"));
        lines.push(format!("Times are means over the sizes {}.", sizes.collect::<Vec<_>>().join(", ")));
    }
    if let Some(reason) = &benchmark.counters_absent {
        let counted =
            |name: &&str| benchmark.entries.iter().all(|entry| entry.measurement.counters.contains_key(*name));
        let absent: Vec<_> = HARDWARE_COUNTERS.into_iter().filter(|name| !counted(name)).collect();
        lines.push(format!("No hardware counters for {}: {reason}.", absent.join(", ").replace('_', " ")));
    }
    lines.extend(benchmark.simulated_caches.map(|SimulatedCaches { l1d, llc }| {
        let [l1d, llc] = [l1d, llc].map(|cache| format!("{} KiB", cache.bytes >> 10));
        format!("The misses are simulated by Cachegrind: one thread, an AVX2 build, caches of {l1d} and {llc}, no prefetching.")
    }));
    lines.extend(
        benchmark
            .not_ablated
            .iter()
            .map(|(name, technique, why)| format!("{name} has no row without {technique}: {why}.")),
    );
    lines.extend(
        benchmark
            .entries
            .iter()
            .filter_map(|entry| entry.noise)
            .reduce(f64::min)
            .map(|noise| format!("Note: {}.", noisy(noise))),
    );
    for entry in &benchmark.entries {
        let without = entry.without.map_or_default(|technique| format!(" without {technique}"));
        let checks = entry.checks.as_deref().map(list_checks);
        let listings = [&entry.loops, &entry.proved, &checks, &entry.assembly].into_iter().flatten();
        lines.extend(listings.map(|listing| format!("\n{}{without}:\n{}", title(entry), listing.trim_end())));
    }
    lines.join("\n") + "\n"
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

/// What to say of times whose turns differ by this share.
pub fn noisy(noise: f64) -> String {
    format!("the machine is noisy, and turns differed by {:.0}%; stop other work for steadier times", 100.0 * noise)
}
