//! Measures given schedules of one payload side by side.

use crate::measure::{Counters, Effort, Estimate, Measurement, measure, peak_operations};
use crate::records::FORMAT;
use sched_backend::{Element, Payload, Reference, Target, set_threads};
use sched_interpreter::{Diagnostic, Program};
use serde::{Deserialize, Serialize};
use std::time::Duration;

const EFFORT: Effort = Effort { turns: 7, turn: Duration::from_millis(60) };

/// The result of [`bench`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Benchmark {
    /// The version of this form.
    pub format: u32,
    /// The function that was run.
    pub function: String,
    /// LLVM's name for the CPU.
    pub cpu: String,
    /// The number of threads.
    pub threads: usize,
    /// The arithmetic operations in one call, if they can be counted.
    pub operations: Option<f64>,
    /// The type in which most of them are done.
    pub element: Option<Element>,
    /// The most operations of that type that these threads did in a second, in a loop of nothing else.
    pub peak_operations_per_second: Option<f64>,
    /// Why some hardware counters are absent, if any are.
    pub counters_absent: Option<String>,
    /// One for each schedule.
    pub entries: Vec<Entry>,
}

/// The speed of one schedule.
#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    /// The schedule's file. `None` for the unscheduled payload.
    pub schedule: Option<String>,
    /// The time of one call.
    pub seconds: Estimate,
    /// The speed at the median time.
    pub operations_per_second: Option<f64>,
    /// That speed over the peak.
    pub share_of_peak: Option<f64>,
    /// The raw figures.
    pub measurement: Measurement,
}

/// Checks and times each of `programs`, which share one payload. Call it in a child process.
pub fn bench(
    programs: &[Program],
    target: &Target,
    threads: usize,
    on_remark: &dyn Fn(Diagnostic),
) -> Result<Benchmark, Diagnostic> {
    set_threads(threads);
    let payload = Payload::load(&programs[0])?;
    let objects =
        programs.iter().map(|program| payload.compile(program, target, on_remark)).collect::<Result<Vec<_>, _>>()?;
    let mut reference = Reference::compute(&payload, target.numerics, 0)?;
    let mut counters = Counters::hardware();
    let admit = |(program, object)| reference.admit(&payload, program, object);
    let kernels = programs.iter().zip(&objects).map(admit).collect::<Result<Vec<_>, _>>()?;
    payload.watch_calls("timing", 2 * EFFORT.turns * kernels.len() as u32);
    let measurements = measure(&kernels, reference.arrays(), &mut counters, EFFORT)?;
    let (operations, element) = (payload.workload.operations, payload.workload.element);
    let peak = element.map(|element| peak_operations(element, threads)).transpose()?.flatten();
    let entries = programs.iter().zip(measurements).map(|(program, measurement)| {
        let seconds = measurement.seconds();
        let speed = operations.filter(|count| *count > 0.0).map(|count| count / seconds.median);
        let file = program.schedule.as_ref().or(payload.has_schedule(program).then_some(&program.payload));
        Entry {
            schedule: file.map(|file| file.name().to_owned()),
            seconds,
            operations_per_second: speed,
            share_of_peak: speed.zip(peak).map(|(speed, peak)| speed / peak),
            measurement,
        }
    });
    Ok(Benchmark {
        format: FORMAT,
        function: payload.signature.name.clone(),
        cpu: target.cpu.name.clone(),
        threads,
        operations,
        element,
        peak_operations_per_second: peak,
        counters_absent: counters.absent,
        entries: entries.collect(),
    })
}
