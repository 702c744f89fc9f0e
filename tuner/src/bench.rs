//! Measures given schedules of one payload side by side.

use crate::ablation::ablate;
use crate::measure::{
    Caches, Counters, Effort, Estimate, Measurement, SimulatedCaches, SimulatedMisses, Timer, peak_operations, simulate,
};
use crate::records::FORMAT;
use sched_backend::{Object, Payload, Reference, assembly, pin_threads};
use sched_interpreter::{Program, loop_nest};
use sched_ir::{Diagnostic, Dim, Element, Technique};
use sched_machine::Target;
use sched_passes::BoundaryCheck;
use serde::{Deserialize, Serialize};
use std::time::Duration;

const EFFORT: Effort = Effort { rounds: 11, turn: Duration::from_millis(30), limit: Duration::from_secs(15) };
/// The widest CPU whose code Valgrind runs.
const SIMULATED_CPU: &str = if cfg!(target_arch = "x86_64") { "x86-64-v3" } else { "generic" };

/// What [`bench`] does.
#[derive(Clone, Copy)]
pub struct BenchOptions {
    /// How many threads kernels use.
    pub threads: usize,
    /// Where kernels find their arguments.
    pub caches: Caches,
    /// Whether each schedule is also timed without each of its techniques.
    pub ablate: bool,
    /// The caches to simulate, if any.
    pub simulated: Option<SimulatedCaches>,
    /// Whether to list each kernel's loops.
    pub loops: bool,
    /// Whether to list each kernel's instructions.
    pub assembly: bool,
    /// Whether to list the boundary checks that remain in each kernel.
    pub checks: bool,
    /// Whether to print each kernel's IR without the boundary checks that were proved needless.
    pub proved: bool,
}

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
    /// The values of the independent sizes over which times and operations are means.
    pub sizes: Vec<Vec<i64>>,
    /// The arithmetic operations in one call, if they can be counted.
    pub operations: Option<f64>,
    /// The type in which most of the operations are done.
    pub element: Option<Element>,
    /// The most operations of that type that these threads did in a second, in a loop of nothing else.
    pub peak_operations_per_second: Option<f64>,
    /// Why some hardware counters are absent, if any are.
    pub counters_absent: Option<String>,
    /// Where the kernels found their arguments.
    pub caches: Caches,
    /// The caches that were simulated.
    pub simulated_caches: Option<SimulatedCaches>,
    /// One for each schedule, and after it one for each technique that was taken out of it.
    pub entries: Vec<Entry>,
    /// The techniques that have no entry, each with its schedule and the reason.
    pub not_ablated: Vec<(String, Technique, String)>,
}

/// The speed of one schedule.
#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    /// The schedule's file. `None` for the unscheduled payload.
    pub schedule: Option<String>,
    /// The technique that was taken out of it.
    pub without: Option<Technique>,
    /// The time of one call.
    pub seconds: Estimate,
    /// Its time over the first schedule's, or over the whole schedule's if a technique was taken out.
    pub ratio: Estimate,
    /// How far its turns differed, if the machine was noisy.
    pub noise: Option<f64>,
    /// What Cachegrind makes of it on one thread, compiled for AVX2.
    pub simulated: Option<SimulatedMisses>,
    /// Its loops, and the work in them.
    pub loops: Option<String>,
    /// Its instructions.
    pub assembly: Option<String>,
    /// The boundary checks that could not be proved needless.
    pub checks: Option<Vec<BoundaryCheck>>,
    /// Its IR without the boundary checks that were proved needless.
    pub proved: Option<String>,
    /// The speed at the median time.
    pub operations_per_second: Option<f64>,
    /// Its speed over the peak.
    pub share_of_peak: Option<f64>,
    /// The raw figures.
    pub measurement: Measurement,
}

/// A schedule, or one that lacks a technique, with its code.
struct Variant {
    name: Option<String>,
    without: Option<Technique>,
    program: Program,
    object: Object,
}

/// Checks and times each of `programs`, which share one payload. Call it in a child process.
pub fn bench(
    programs: &[Program],
    target: &Target,
    options: BenchOptions,
    on_remark: &dyn Fn(Diagnostic),
) -> Result<Benchmark, Diagnostic> {
    let payload = Payload::load(&programs[0])?;
    payload.notes.iter().cloned().for_each(on_remark);
    let mut reference = Reference::compute(&payload, target.numerics, 0)?;

    let mut variants = Vec::new();
    let mut not_ablated = Vec::new();
    for program in programs {
        let name = payload.has_schedule(program).then(|| program.schedule_file().name().to_owned());
        let object = payload.compile(program, target, on_remark)?;
        let whole = Variant { name, without: None, program: program.clone(), object };
        let ablated =
            if options.ablate { whole.ablations(&payload, options.threads, &mut not_ablated) } else { Vec::new() };
        variants.push(whole);
        variants.extend(ablated);
    }
    let mut misses = vec![None; variants.len()];
    if let Some(shapes) = options.simulated {
        for (variant, misses) in variants.iter().zip(&mut misses) {
            *misses = Some(variant.simulate(&payload, &mut reference, shapes, options.caches)?);
        }
    }

    pin_threads(options.threads);
    let counters = Counters::hardware();
    let counters_absent = counters.absent.clone();
    let measurements = check_and_time(&variants, &payload, &mut reference, Timer::new(counters, options.caches))?;
    let operations = payload.workload.operations;
    let arithmetic = payload.workload.arithmetic;
    let peak = arithmetic.map(|arithmetic| peak_operations(arithmetic, target, options.threads)).transpose()?;

    let mut entries = Vec::new();
    let mut whole = &measurements[0];
    for ((variant, measurement), simulated) in variants.iter().zip(&measurements).zip(misses) {
        let baseline = if variant.without.is_some() {
            whole
        } else {
            whole = measurement;
            &measurements[0]
        };
        let seconds = measurement.seconds();
        let speed = operations.filter(|count| *count > 0.0).map(|count| count / seconds.median);
        let mut entry = Entry {
            schedule: variant.name.clone(),
            without: variant.without,
            seconds,
            ratio: measurement.over(baseline),
            noise: measurement.noise(),
            simulated,
            loops: None,
            assembly: None,
            checks: None,
            proved: None,
            operations_per_second: speed,
            share_of_peak: speed.zip(peak).map(|(speed, peak)| speed / peak),
            measurement: measurement.clone(),
        };
        variant.add_listings(&mut entry, &payload, options)?;
        entries.push(entry);
    }
    Ok(Benchmark {
        format: FORMAT,
        function: payload.signature.name.clone(),
        cpu: target.cpu.name.clone(),
        threads: options.threads,
        sizes: payload.signature.timed_sizes(),
        operations,
        element: arithmetic.map(|arithmetic| arithmetic.element),
        peak_operations_per_second: peak,
        counters_absent,
        caches: options.caches,
        simulated_caches: options.simulated,
        entries,
        not_ablated,
    })
}

/// Checks the results of each variant, and then times all in turns.
fn check_and_time(
    variants: &[Variant],
    payload: &Payload,
    reference: &mut Reference,
    mut timer: Timer,
) -> Result<Vec<Measurement>, Diagnostic> {
    let mut checks = Vec::new();
    for variant in variants {
        let kernel = reference.admit(payload, &variant.program, &variant.object)?;
        timer.add(kernel, Some(reference.last_call));
        checks.push(reference.evidence.clone());
    }
    payload.watch_calls("timing", 2 * (EFFORT.rounds * variants.len()) as u32);
    let mut measurements = timer.run(reference.arrays(), EFFORT)?;
    for (measurement, check) in measurements.iter_mut().zip(checks) {
        measurement.check = Some(check);
    }
    Ok(measurements)
}

impl Variant {
    /// This schedule without each technique in turn. A technique that gives no variant is added to `skipped`.
    fn ablations(
        &self,
        payload: &Payload,
        threads: usize,
        skipped: &mut Vec<(String, Technique, String)>,
    ) -> Vec<Variant> {
        let Some(name) = &self.name else { return Vec::new() };
        let mut variants = Vec::new();
        for technique in Technique::ALL {
            match ablate(payload, &self.program, &self.object, technique, threads) {
                Ok(Some((program, object))) => {
                    variants.push(Variant { name: self.name.clone(), without: Some(technique), program, object });
                }
                Ok(None) => skipped.push((name.clone(), technique, "it makes no difference to the code".to_owned())),
                Err(error) => skipped.push((name.clone(), technique, format!("the rest needs it: {}", error.message))),
            }
        }
        variants
    }

    /// Fills in the listings that `options` asks for.
    fn add_listings(&self, entry: &mut Entry, payload: &Payload, options: BenchOptions) -> Result<(), Diagnostic> {
        let parts = || payload.parts(&self.program, &drop);
        if options.checks || options.proved {
            let mut proved = String::new();
            let mut checks = Vec::new();
            for part in parts()? {
                let (text, remaining) = part.after_proofs()?;
                proved += &text;
                checks.extend(remaining);
            }
            entry.checks = options.checks.then_some(checks);
            entry.proved = options.proved.then_some(proved);
        }
        if options.loops {
            entry.loops = Some(parts()?.iter().map(|part| loop_nest(part.module.op())).collect());
        }
        if options.assembly {
            entry.assembly = Some(assembly(parts()?, &payload.signature, self.object.target())?);
        }
        Ok(())
    }

    /// The cache misses at the largest sizes, of a build that Valgrind can run.
    fn simulate(
        &self,
        payload: &Payload,
        reference: &mut Reference,
        shapes: SimulatedCaches,
        caches: Caches,
    ) -> Result<SimulatedMisses, Diagnostic> {
        let cpu = SIMULATED_CPU.parse().expect("LLVM knows it");
        let target = Target { serial: true, ..Target::new(cpu, self.object.target().numerics) };
        let largest = payload.dims.iter().map(|dim| Dim::fixed(dim.argument, dim.axis, dim.high)).collect();
        let program = Program { dims: largest, ..self.program.clone() };
        let object = Payload::load(&program)?.compile(&program, &target, &drop)?;
        payload.watch_calls("the simulation", 100);
        simulate(&object, reference.arrays(), shapes, caches).map_err(|error| {
            let error = payload.signature.error(format!("cannot simulate the caches: {error}"));
            error.with_help("this needs Valgrind and a C compiler")
        })
    }
}
