//! Times a schedule under sched's lowering, and under that of LLVM's own tools.

use crate::exportable::load_if_small;
use crate::measure::{Caches, Counters, Effort, Timer};
use sched_backend::{Reference, StockLowering, pin_threads};
use sched_interpreter::Program;
use sched_ir::Diagnostic;
use sched_machine::Target;
use sched_system::{try_isolate, watch};
use serde::{Deserialize, Serialize};
use std::time::{Duration, Instant};

const EFFORT: Effort = Effort { rounds: 9, turn: Duration::from_millis(15), limit: Duration::from_secs(5) };
/// A further option of the script must gain this share of the time.
const WORTH_AN_OPTION: f64 = 0.02;
/// No further option is compiled after this long.
const TRYING: Duration = Duration::from_secs(6);

/// The result of [`compare_lowerings`].
#[derive(Serialize, Deserialize)]
pub struct Lowerings {
    /// The time of a call under sched's lowering.
    pub seconds: f64,
    /// The script for the stock tools.
    pub stock: StockLowering,
    /// Its best options, with their time over sched's. Otherwise, why none gave a right kernel.
    pub best: Result<(Vec<String>, f64), String>,
}

/// Checks and times `program` under both lowerings. Call it in a child process.
pub fn compare_lowerings(program: &Program, target: &Target, threads: usize) -> Result<Lowerings, Diagnostic> {
    let payload = &load_if_small(program)?;
    let mut reference = Reference::compute(payload, target.numerics, 0)?;
    let own = payload.compile(program, target, &drop)?;
    let scheduled = payload.scheduled(program, &drop)?;
    let stock = StockLowering::of(&scheduled);
    let mut built = Vec::new();
    let mut failure = String::new();
    watch("the stock tools", None, Duration::MAX);
    let start = Instant::now();
    for options in StockLowering::choices(&scheduled, target.numerics) {
        if start.elapsed() >= TRYING {
            break;
        }
        let checked = try_isolate(Duration::MAX, || {
            let object = stock.compile(&scheduled, &payload.signature, target, &options)?;
            pin_threads(threads);
            reference.admit(payload, program, &object).map(|_| object)
        });
        match checked {
            Ok(object) => built.push((options, object)),
            // If the plainest way fails, so do the others.
            Err(error) if built.is_empty() => {
                failure = error.message;
                break;
            }
            Err(_) => {}
        }
    }
    pin_threads(threads);
    let mut timer = Timer::new(Counters::hardware(), Caches::Warm);
    for object in [&own].into_iter().chain(built.iter().map(|(_, object)| object)) {
        timer.add(reference.admit(payload, program, object)?, Some(reference.last_call));
    }
    payload.watch_calls("timing", 2 * (EFFORT.rounds * (1 + built.len())) as u32);
    let times = timer.run(reference.arrays(), EFFORT)?;
    let ratios = built.iter().zip(&times[1..]).map(|((options, _), time)| (options, time.over(&times[0]).median));
    let mut best = None;
    for (options, ratio) in ratios {
        if best.is_none_or(|(_, best_ratio)| ratio < best_ratio * (1.0 - WORTH_AN_OPTION)) {
            best = Some((options, ratio));
        }
    }
    let best = best.map(|(options, ratio)| (options.iter().map(ToString::to_string).collect(), ratio));
    Ok(Lowerings { seconds: times[0].seconds().median, stock, best: best.ok_or(failure) })
}
