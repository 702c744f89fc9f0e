//! Measures given schedules of one payload side by side.

use crate::measure::{
    Caches, Counters, Effort, Estimate, Measurement, SimulatedCaches, SimulatedMisses, Timer, peak_operations, simulate,
};
use crate::records::{FORMAT, TunedFor};
use crate::space::{Blueprint, Space};
use sched_backend::{Object, Part, Payload, Reference, assembly, pin_threads};
use sched_interpreter::{Program, loop_nest};
use sched_ir::{Diagnostic, Dim, Element, Technique, VECTOR_SIZES};
use sched_machine::Target;
use sched_passes::BoundaryCheck;
use sched_system::{isolate, watch};
use serde::{Deserialize, Serialize};
use std::time::Duration;

const EFFORT: Effort = Effort { rounds: 11, turn: Duration::from_millis(30), limit: Duration::from_secs(15) };
/// How long a schedule may take to compile once a technique has been taken out of it.
const ABLATION_PATIENCE: Duration = Duration::from_secs(20);
/// The widest CPU whose code Valgrind runs.
const SIMULATED_CPU: &str = if cfg!(target_arch = "x86_64") { "x86-64-v3" } else { "generic" };

/// What [`bench`] does.
#[derive(Clone, Copy)]
pub struct BenchOptions {
    /// How many threads kernels use.
    pub threads: usize,
    /// Where they find their arguments.
    pub caches: Caches,
    /// Whether each schedule is also timed without each of its techniques.
    pub ablate: bool,
    /// The caches to simulate, if any.
    pub simulated: Option<SimulatedCaches>,
    /// Whether to list each kernel's loops.
    pub loops: bool,
    /// Whether to list its instructions.
    pub assembly: bool,
    /// Whether to list the boundary checks that remain in it.
    pub checks: bool,
    /// Whether to print it as it is once the others are gone.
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
    /// The type in which most of them are done.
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
    /// That time over the first schedule's, or over the whole schedule's if a technique was taken out.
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
    /// Its IR without the others.
    pub proved: Option<String>,
    /// The speed at the median time.
    pub operations_per_second: Option<f64>,
    /// That speed over the peak.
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
    let (mut variants, mut not_ablated) = (Vec::new(), Vec::new());
    for program in programs {
        let name = payload.has_schedule(program).then(|| program.schedule_file().name().to_owned());
        let whole = Variant {
            name,
            without: None,
            program: program.clone(),
            object: payload.compile(program, target, on_remark)?,
        };
        let mut ablated = Vec::new();
        for (name, technique) in
            whole.name.iter().filter(|_| options.ablate).flat_map(|name| Technique::ALL.map(|one| (name, one)))
        {
            match ablate(&payload, &whole, technique, options.threads) {
                Ok(Some(variant)) => ablated.push(variant),
                Ok(None) => {
                    not_ablated.push((name.clone(), technique, "it makes no difference to the code".to_owned()))
                }
                Err(error) => {
                    not_ablated.push((name.clone(), technique, format!("the rest needs it: {}", error.message)))
                }
            }
        }
        variants.extend([whole].into_iter().chain(ablated));
    }
    let simulated = variants.iter().map(|variant| {
        options.simulated.map(|shapes| variant.simulate(&payload, &mut reference, shapes, options.caches))
    });
    let simulated = simulated.map(Option::transpose).collect::<Result<Vec<_>, _>>()?;

    pin_threads(options.threads);
    let counters = Counters::hardware();
    let (counters_absent, mut timer) = (counters.absent.clone(), Timer::new(counters, options.caches));
    let mut evidence = Vec::new();
    for Variant { program, object, .. } in &variants {
        timer.add(reference.admit(&payload, program, object)?, Some(reference.last_call));
        evidence.push(reference.evidence.clone());
    }
    payload.watch_calls("timing", 2 * (EFFORT.rounds * variants.len()) as u32);
    let mut measurements = timer.run(reference.arrays(), EFFORT, |_, _| false)?;
    measurements.iter_mut().zip(evidence).for_each(|(measurement, check)| measurement.check = Some(check));
    let (operations, arithmetic) = (payload.workload.operations, payload.workload.arithmetic);
    let element = arithmetic.map(|arithmetic| arithmetic.element);
    let peak = arithmetic.map(|arithmetic| peak_operations(arithmetic, target, options.threads)).transpose()?;
    let (mut entries, mut whole) = (Vec::new(), &measurements[0]);
    for ((variant, measurement), simulated) in variants.into_iter().zip(&measurements).zip(simulated) {
        let (seconds, parts) = (measurement.seconds(), || payload.parts(&variant.program, &drop));
        let listed = if options.checks || options.proved { parts()? } else { Vec::new() };
        let (proved, checks): (String, Vec<_>) =
            listed.into_iter().map(Part::after_proofs).collect::<Result<_, _>>()?;
        let speed = operations.filter(|count| *count > 0.0).map(|count| count / seconds.median);
        whole = if variant.without.is_some() { whole } else { measurement };
        entries.push(Entry {
            without: variant.without,
            seconds,
            ratio: measurement.over(if variant.without.is_some() { whole } else { &measurements[0] }),
            noise: measurement.noise(),
            simulated,
            loops: options
                .loops
                .then(|| parts().map(|parts| parts.iter().map(|part| loop_nest(part.module.op())).collect()))
                .transpose()?,
            assembly: options
                .assembly
                .then(|| assembly(parts()?, &payload.signature, variant.object.target()))
                .transpose()?,
            checks: options.checks.then(|| checks.concat()),
            proved: options.proved.then_some(proved),
            operations_per_second: speed,
            share_of_peak: speed.zip(peak).map(|(speed, peak)| speed / peak),
            measurement: measurement.clone(),
            schedule: variant.name,
        });
    }
    Ok(Benchmark {
        format: FORMAT,
        function: payload.signature.name.clone(),
        cpu: target.cpu.name.clone(),
        threads: options.threads,
        sizes: payload.signature.timed_sizes(),
        operations,
        element,
        peak_operations_per_second: peak,
        counters_absent,
        caches: options.caches,
        simulated_caches: options.simulated,
        entries,
        not_ablated,
    })
}

/// `whole` without a technique, unless that leaves its code as it is.
fn ablate(
    payload: &Payload,
    whole: &Variant,
    technique: Technique,
    threads: usize,
) -> Result<Option<Variant>, Diagnostic> {
    let target = Target { serial: technique == Technique::Distribute, ..whole.object.target().clone() };
    watch("taking a technique out", None, Duration::MAX);
    let built = isolate(ABLATION_PATIENCE, || {
        let program = match technique {
            Technique::Distribute => (threads > 1).then(|| whole.program.clone()),
            _ => regenerated(payload, whole, technique)
                .map_or_else(|| whole.program.without(technique, VECTOR_SIZES), |made| Ok(Some(made)))?,
        };
        program.map(|program| Ok::<_, Diagnostic>((payload.compile(&program, &target, &drop)?, program))).transpose()
    })??;
    let changed = built.filter(|(object, _)| object.bytes() != whole.object.bytes());
    Ok(changed.map(|(object, program)| Variant { name: whole.name.clone(), without: Some(technique), program, object }))
}

/// The steps of a generated schedule build on each other's loops and layouts. So it is generated again, with the
/// same choices but for one technique.
fn regenerated(payload: &Payload, whole: &Variant, technique: Technique) -> Option<Program> {
    let schedule = whole.program.schedule.as_ref().filter(|_| technique != Technique::Unroll)?;
    let TunedFor { numerics, cpu, threads, symbols, choices } = TunedFor::of(schedule);
    let target = Target::new(cpu?, numerics?);
    let mut space = Space::new(Blueprint::of_payload(payload, target.numerics, threads?).ok()?.0, target, threads?)
        .with_dims(payload.dims.clone());
    space.symbols = symbols;
    let written = |space: &Space| space.schedule(&space.candidate(&choices));
    written(&space).text().split_whitespace().eq(schedule.text().split_whitespace()).then_some(())?;
    space.forgo(technique);
    Some(Program { schedule: Some(written(&space)), ..whole.program.clone() })
}

impl Variant {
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
            payload
                .signature
                .error(format!("cannot simulate the caches: {error}"))
                .with_help("this needs Valgrind and a C compiler")
        })
    }
}
