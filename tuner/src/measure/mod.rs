//! Timing kernels that have already been checked.

mod counters;
mod peak;
mod statistics;

pub use counters::{Counters, HARDWARE_COUNTERS};
pub use peak::peak_operations;
pub use statistics::Estimate;

use sched_backend::{Array, Kernel};
use sched_interpreter::Diagnostic;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// A sample runs for at least this long, so that the clock's own cost does not show.
const SHORTEST_SAMPLE: Duration = Duration::from_micros(50);
/// The most samples of one kernel that are taken in a turn, and so bounds the size of a record.
const SAMPLES_PER_TURN: u32 = 32;

/// What was observed of one kernel.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Measurement {
    /// The seconds for one call, in each sample.
    pub samples_seconds: Vec<f64>,
    /// Events for one call, on all threads together. A counter that the machine lacks has no entry.
    pub counters: BTreeMap<String, f64>,
}

impl Measurement {
    /// The time of one call.
    pub fn seconds(&self) -> Estimate {
        Estimate::of(&self.samples_seconds)
    }
}

/// How long to measure each kernel.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Effort {
    /// Kernels take turns, so that a slow spell of the machine hits all alike.
    pub turns: u32,
    /// The length of one kernel's turn. It holds at least one call.
    pub turn: Duration,
}

/// Times each kernel on `arrays`, with warm caches. Each must have run once already.
pub fn measure(
    kernels: &[Kernel],
    arrays: &mut [Array],
    counters: &mut Counters,
    effort: Effort,
) -> Result<Vec<Measurement>, Diagnostic> {
    let mut measurements = vec![Measurement::default(); kernels.len()];
    let mut calls = vec![0.0; kernels.len()];
    for _ in 0..effort.turns {
        for ((kernel, measurement), calls) in kernels.iter().zip(&mut measurements).zip(&mut calls) {
            let mut call = kernel.bind(arrays);
            let mut time = |count: u32| {
                let start = Instant::now();
                (0..count).try_for_each(|_| call.run()).map(|()| start.elapsed() / count)
            };
            // A quick kernel warms the caches and the predictors again. A slow one does not notice them.
            let known = measurement.samples_seconds.last().map(|seconds| Duration::from_secs_f64(*seconds));
            let mut once = known.unwrap_or(Duration::ZERO);
            let warming = Instant::now();
            while once < effort.turn / 4 && warming.elapsed() < effort.turn / 4 {
                once = time(1)?;
            }
            let batch = SHORTEST_SAMPLE
                .max(effort.turn / SAMPLES_PER_TURN)
                .div_duration_f64(once.max(Duration::from_nanos(1)))
                .ceil() as u32;
            let start = Instant::now();
            let counts = counters.count(|| {
                loop {
                    let begin = Instant::now();
                    time(batch)?;
                    measurement.samples_seconds.push(begin.elapsed().as_secs_f64() / f64::from(batch));
                    *calls += f64::from(batch);
                    if start.elapsed() >= effort.turn {
                        return Ok(());
                    }
                }
            })?;
            counts
                .into_iter()
                .for_each(|(name, count)| *measurement.counters.entry(name.to_owned()).or_default() += count);
        }
    }
    for (measurement, calls) in measurements.iter_mut().zip(calls) {
        measurement.counters.values_mut().for_each(|total| *total /= calls);
    }
    Ok(measurements)
}
