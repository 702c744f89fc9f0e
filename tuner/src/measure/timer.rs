//! The clock. Kernels take turns, so that a slow spell of the machine hits all alike.

use super::counters::Counters;
use super::measurement::{Caches, Measurement};
use super::statistics::Estimate;
use sched_backend::{Array, Kernel};
use sched_ir::Diagnostic;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// A sample runs for at least this long, so that the clock's own cost does not show.
const SHORTEST_SAMPLE: Duration = Duration::from_micros(50);
/// How many samples a turn aims at. It takes at most four times as many, which bounds the size of a record.
const SAMPLES_PER_TURN: u32 = 8;
/// A first call of this length counts as a sample: setting up is lost in it.
const LONG_CALL: Duration = Duration::from_secs(1);

/// How long to measure.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Effort {
    /// The most rounds. In each, every kernel has a turn.
    pub rounds: usize,
    /// The length of a turn. It holds at least one call.
    pub turn: Duration,
    /// No round but the first begins that would end after this long.
    pub limit: Duration,
}

/// Times several kernels on the same arrays.
pub struct Timer {
    entrants: Vec<Entrant>,
    counters: Counters,
    caches: Caches,
}

struct Entrant {
    kernel: Kernel,
    /// How long its last run over its sizes took, if it has run in this process.
    call: Option<Duration>,
    measurement: Measurement,
    /// For each counter, its events and the calls that it saw.
    counts: BTreeMap<&'static str, (f64, f64)>,
}

impl Timer {
    pub fn new(counters: Counters, caches: Caches) -> Timer {
        Timer { entrants: Vec::new(), counters, caches }
    }

    /// The measurement that is a single call.
    pub fn single(call: Duration) -> Measurement {
        let seconds = vec![call.as_secs_f64()];
        Measurement { samples_seconds: seconds.clone(), turns_seconds: seconds, ..Measurement::default() }
    }

    /// Adds a kernel, with the time of its first call if it has had one.
    pub fn add(&mut self, kernel: Kernel, call: Option<Duration>) {
        let measurement = call.filter(|call| *call >= LONG_CALL).map_or_default(Timer::single);
        self.entrants.push(Entrant { kernel, call, measurement, counts: BTreeMap::new() });
    }

    /// Gives a turn to each kernel that has had the fewest.
    pub fn round(&mut self, arrays: &mut [Array], turn: Duration) -> Result<(), Diagnostic> {
        self.round_of(arrays, turn, Duration::MAX)
    }

    /// Like [`Timer::round`]. A kernel that has a sample sits out if its call takes longer than `longest`.
    fn round_of(&mut self, arrays: &mut [Array], turn: Duration, longest: Duration) -> Result<(), Diagnostic> {
        let turns = |entrant: &Entrant| entrant.measurement.turns_seconds.len();
        let mut playing: Vec<_> =
            self.entrants.iter_mut().filter(|entrant| turns(entrant) == 0 || entrant.call <= Some(longest)).collect();
        let fewest = playing.iter().map(|entrant| turns(entrant)).min().unwrap_or(0);
        playing.retain(|entrant| turns(entrant) == fewest);
        // Nobody always follows the same neighbour.
        if fewest % 2 == 1 {
            playing.reverse();
        }
        playing.into_iter().try_for_each(|entrant| entrant.take_turn(arrays, turn, &mut self.counters, self.caches))
    }

    /// Runs rounds until the effort is spent. Returns a measurement for each kernel.
    pub fn run(&mut self, arrays: &mut [Array], effort: Effort) -> Result<Vec<Measurement>, Diagnostic> {
        self.run_until(arrays, effort, |_, _| false)
    }

    /// Like [`Timer::run`], but ends early if `is_decided` says so, given the number of rounds so far.
    pub fn run_until(
        &mut self,
        arrays: &mut [Array],
        effort: Effort,
        is_decided: impl Fn(&Timer, usize) -> bool,
    ) -> Result<Vec<Measurement>, Diagnostic> {
        let start = Instant::now();
        for rounds in 1..=effort.rounds {
            let before = start.elapsed();
            self.round_of(arrays, effort.turn, effort.limit / 3)?;
            let end_of_next_round = 2 * start.elapsed() - before;
            if is_decided(self, rounds) || end_of_next_round > effort.limit {
                break;
            }
        }
        Ok(self.measurements())
    }

    pub fn measurements(&self) -> Vec<Measurement> {
        let with_counts = |entrant: &Entrant| {
            let counters = entrant.counts.iter().map(|(name, (events, calls))| ((*name).to_owned(), events / calls));
            Measurement { counters: counters.collect(), ..entrant.measurement.clone() }
        };
        self.entrants.iter().map(with_counts).collect()
    }
}

impl Entrant {
    fn take_turn(
        &mut self,
        arrays: &mut [Array],
        turn: Duration,
        counters: &mut Counters,
        caches: Caches,
    ) -> Result<(), Diagnostic> {
        let sizes = self.kernel.signature.timed_sizes();
        let mut call = self.kernel.bind(arrays).at_sizes(&sizes);
        let start = Instant::now();
        // A quick kernel warms the caches and the predictors again. A slow one does not notice them.
        while self.call.is_none_or(|call| call < 4 * turn && start.elapsed() < turn / 4) {
            let begin = Instant::now();
            call.run()?;
            self.call = Some(begin.elapsed());
        }
        let once = self.call.unwrap_or_default().max(Duration::from_nanos(1));
        let batch = match caches {
            Caches::Warm => SHORTEST_SAMPLE.max(turn / SAMPLES_PER_TURN).div_duration_f64(once).ceil(),
            Caches::Cold | Caches::ColdWeights => 1.0,
        };
        let calls = batch * sizes.len() as f64;
        let mut samples = Vec::new();
        let start = Instant::now();
        while samples.is_empty() || (start.elapsed() < turn && samples.len() < 4 * SAMPLES_PER_TURN as usize) {
            if caches != Caches::Warm {
                call.evict(caches == Caches::Cold);
            }
            let counts = counters.count(|| {
                let begin = Instant::now();
                (0..batch as u64).try_for_each(|_| call.run())?;
                samples.push(begin.elapsed().as_secs_f64() / calls);
                Ok(())
            })?;
            for (name, events) in counts {
                let total = self.counts.entry(name).or_default();
                *total = (total.0 + events, total.1 + calls);
            }
        }
        let median = Estimate::of(&samples).median;
        self.call = Some(Duration::from_secs_f64(median * sizes.len() as f64));
        self.measurement.turns_seconds.push(median);
        self.measurement.samples_seconds.extend(samples);
        Ok(())
    }
}
