//! The unscheduled payload's results, and the comparison of a kernel with them.

use crate::array::Array;
use crate::evidence::Evidence;
use crate::inputs::{Inputs, Style, whole_numbers};
use crate::isolate::{isolate, memory_cap, silence, watch};
use crate::lower::cache_friendly_order;
use crate::native::{Kernel, Object, compile};
use crate::payload::Payload;
use crate::signature::{ArrayType, Element, Role, Signature};
use crate::target::{Numerics, Target};
use crate::workload::Workload;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use sched_interpreter::{Assumption, Diagnostic, Place, Program, Sizes, dynamic_axes};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::time::{Duration, Instant};

/// Floats may differ by this many times `sqrt(depth) * (epsilon * (|expected| + typical magnitude) + noise)`.
/// That admits any order of summation, and is far below the effect of one missing term.
const TOLERANCE: f64 = 8.0;
/// How much coarser a rounding counts under `fast` numerics: Winograd's transforms magnify it.
const FAST_ROUNDING: f64 = 8.0;
/// A sum that happens to cancel, or a division by one, is far less exact than its size suggests. The
/// *noise* of an element is how far it moves in this many runs on inputs that are off by a rounding.
const NOISE_RUNS: u64 = 3;
/// Those runs are left out for more operations than this, unless the results are too few to show a typical magnitude.
const NOISE_OPERATIONS: f64 = 1e8;
const ENOUGH_ELEMENTS: usize = 16;
/// From this `depth * epsilon` on, the slack of a sum is no longer far below one of its terms.
const COARSE: f64 = 1e-3;
/// A check holds up to about this many times the arrays of one call: expected results, their slack, and copies on the way.
const COPIES: u64 = 8;
/// How many elements are compared at a time.
const CHUNK: usize = 4096;

/// Inputs, and what the unscheduled payload makes of them.
pub struct Reference {
    /// One for each size that is checked, the largest first.
    cases: Vec<Case>,
    /// How long the kernel ran in the last check: the mean over its sizes.
    pub last_call: Duration,
    /// What the last check has shown.
    pub evidence: Evidence,
}

struct Case {
    signature: Signature,
    /// The values of the independent sizes.
    sizes: Vec<i64>,
    /// What the inputs are.
    inputs: String,
    /// One array for each parameter. Those of outputs are overwritten by each check.
    arrays: Vec<Array>,
    /// The contents of each in-out parameter before a call, by position.
    initial: Vec<(usize, Array)>,
    expected: Vec<Expected>,
}

#[derive(Serialize, Deserialize)]
struct Expected {
    position: usize,
    values: Array,
    /// How far each element may be off. `None` if it must be the same.
    slack: Option<Array>,
    /// The share of the elements that are finite, and so tell much.
    finite: f64,
    /// Their root mean square.
    magnitude: f64,
}

/// An element on which a kernel and the unscheduled payload disagree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mismatch {
    /// The array, as in "result 0".
    pub array: String,
    /// The first element that differs.
    pub index: Vec<usize>,
    /// What the unscheduled payload gives there.
    pub expected: String,
    /// What the kernel gives there.
    pub found: String,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Mismatch { array, index, expected, found } = self;
        write!(formatter, "element {index:?} of {array} is {found}, where the unscheduled payload gives {expected}")
    }
}

impl Reference {
    /// Runs the unscheduled payload on seeded inputs, in a child process, with exact arithmetic: at the largest
    /// sizes, and at those that are timed. `numerics` says how closely kernels must then agree.
    pub fn compute(payload: &Payload, numerics: Numerics, seed: u64) -> Result<Reference, Diagnostic> {
        let (object, largest) = (unscheduled_object(payload)?, payload.signature.largest_sizes());
        let others = payload.signature.timed_sizes().into_iter().filter(|sizes| *sizes != largest);
        let cases = [largest.clone()]
            .into_iter()
            .chain(others)
            .map(|sizes| Case::seeded(payload, &object, numerics, seed, &sizes));
        let exact = Case::exact(payload, &object, numerics, seed, &largest).transpose();
        Ok(Reference::of(cases.chain(exact).collect::<Result<_, _>>()?))
    }

    /// Checks `object`, which was compiled from `program`, at as many sizes as `patience` allows. Each runs in a
    /// child process, so this one must have a single thread.
    pub fn verify(
        payload: &Payload,
        program: &Program,
        object: &Object,
        seed: u64,
        patience: Duration,
    ) -> Result<Evidence, Diagnostic> {
        let (unscheduled, mut evidence) = (unscheduled_object(payload)?, Evidence::default());
        let (numerics, start, needed) = (object.target().numerics, Instant::now(), 3 + 2 * object.thresholds.len());
        for (count, sizes) in payload.signature.telling_sizes(&object.thresholds).into_iter().enumerate() {
            if count >= needed && start.elapsed() > patience {
                break;
            }
            let seeded = Case::seeded(payload, &unscheduled, numerics, seed, &sizes)?;
            let exact = Case::exact(payload, &unscheduled, numerics, seed, &sizes)?;
            let mut reference = Reference::of([seeded].into_iter().chain(exact).collect());
            evidence.extend(isolate(Duration::MAX, || {
                reference.admit(payload, program, object).map(|_| reference.evidence)
            })??);
        }
        Ok(evidence)
    }

    /// Like [`Reference::compute`], on given arrays: one for each parameter.
    pub fn on_inputs(payload: &Payload, numerics: Numerics, arrays: Vec<Array>) -> Result<Reference, Diagnostic> {
        Reference::of_object(&unscheduled_object(payload)?, &payload.workload, numerics, arrays, Duration::MAX)
    }

    /// Takes the results of `object` as the right ones.
    pub(crate) fn of_object(
        object: &Object,
        workload: &Workload,
        numerics: Numerics,
        arrays: Vec<Array>,
        limit: Duration,
    ) -> Result<Reference, Diagnostic> {
        Case::new(object, workload, numerics, arrays, limit).map(|case| Reference::of(vec![case]))
    }

    fn of(cases: Vec<Case>) -> Reference {
        Reference { cases, last_call: Duration::ZERO, evidence: Evidence::default() }
    }

    /// The arrays to call a kernel with, at the largest sizes.
    pub fn arrays(&mut self) -> &mut [Array] {
        &mut self.cases[0].arrays
    }

    /// Loads `object`, which was compiled from `program`, and refuses it if it gives a wrong result.
    pub fn admit(&mut self, payload: &Payload, program: &Program, object: &Object) -> Result<Kernel, Diagnostic> {
        let kernel = Kernel::load(object)?;
        payload.watch_calls("the scheduled payload", self.cases.len() as u32);
        let Some(mismatch) = self.check(&kernel)? else { return Ok(kernel) };
        let own = payload.signature.place.clone();
        let place = program.schedule.as_ref().map_or(own, |file| Place::start_of(file.name()));
        Err(Diagnostic::error(place, format!("the schedule changes the result: {mismatch}")))
    }

    /// Runs `kernel` once at each size, and returns the first element that it gets wrong.
    pub fn check(&mut self, kernel: &Kernel) -> Result<Option<Mismatch>, Diagnostic> {
        let (mut spent, count) = (Duration::ZERO, self.cases.len() as u32);
        self.evidence = Evidence { freedoms: kernel.freedoms.clone(), ..Evidence::default() };
        for case in &mut self.cases {
            spent += case.run(kernel)?;
            match case.compare() {
                Ok(evidence) => self.evidence.extend(evidence),
                Err(mismatch) => return Ok(Some(mismatch)),
            }
        }
        self.last_call = spent / count;
        Ok(None)
    }
}

impl Case {
    fn seeded(
        payload: &Payload,
        object: &Object,
        numerics: Numerics,
        seed: u64,
        sizes: &[i64],
    ) -> Result<Case, Diagnostic> {
        let (function, signature, workload) =
            (payload.function(), payload.signature.at(sizes), payload.workload_at(sizes));
        if !payload.inputs.is_empty() && sizes == payload.signature.largest_sizes() {
            return Case::new(object, &workload, numerics, signature.arrays_from(&payload.inputs)?, Duration::MAX);
        }
        let assumed = dynamic_axes(function).into_iter().map(|(argument, axis)| {
            let (argument, function) = (argument.position(), signature.name.clone());
            let size = signature.parameters[argument].seen_type().shape[axis];
            Assumption { function, argument, axis: Some(axis), range: size..=size }
        });
        let assumed = assumed.chain(payload.integers.iter().map(|&(argument, value)| Assumption {
            function: signature.name.clone(),
            argument,
            axis: None,
            range: value..=value,
        }));
        let chosen = Sizes::choose(function, &assumed.collect::<Vec<_>>()).map_or_default(|sizes| sizes.indices);
        let indices = [&payload.integers[..], &chosen].concat();
        let run = |inputs: Inputs, kind: &str| {
            let case =
                Case::new(object, &workload, numerics, inputs.arrays(&signature, &indices, seed)?, Duration::MAX)?;
            Ok(Case { inputs: format!("random from seed {seed}, with {kind}"), ..case })
        };
        let is_telling = |case: &Case| case.expected.iter().all(|expected| expected.finite > 0.9);
        let has_integers = signature.inputs().any(|(_, parameter)| parameter.ty.element.epsilon().is_none());
        let mut outcome = run(Inputs::of(function, Style::Signed), "floats of both signs");
        if !outcome.as_ref().is_ok_and(is_telling) {
            outcome = run(Inputs::of(function, Style::Positive), "floats above zero");
        }
        if has_integers && !outcome.as_ref().is_ok_and(is_telling) {
            return run(Inputs::of(function, Style::Masks), "integers of 0 and 1")
                .ok()
                .filter(is_telling)
                .map_or(outcome, Ok);
        }
        outcome
    }

    /// Where the slack is coarse, a case on inputs that leave nothing to round, if the payload has such inputs.
    fn exact(
        payload: &Payload,
        object: &Object,
        numerics: Numerics,
        seed: u64,
        sizes: &[i64],
    ) -> Result<Option<Case>, Diagnostic> {
        let (function, workload) = (payload.function(), payload.workload_at(sizes));
        let may_be_winograd = numerics == Numerics::Fast && function.walk().iter().any(|op| op.name().contains("conv"));
        if numerics == Numerics::Strict || may_be_winograd || workload.depth * workload.epsilon < COARSE {
            return Ok(None);
        }
        let Some(arrays) = whole_numbers(function, &payload.signature.at(sizes), seed)? else { return Ok(None) };
        // Unlike strict numerics, this admits the other zero.
        let case =
            Case::new(object, &Workload { epsilon: f64::MIN_POSITIVE, ..workload }, numerics, arrays, Duration::MAX)?;
        Ok(Some(Case { inputs: "whole numbers, on which sums are exact".to_owned(), ..case }))
    }

    fn new(
        object: &Object,
        workload: &Workload,
        numerics: Numerics,
        mut arrays: Vec<Array>,
        limit: Duration,
    ) -> Result<Case, Diagnostic> {
        let sizes = object.signature().sizes_of(&arrays);
        let signature = object.signature().at(&sizes);
        let in_out = signature.inputs().filter(|(_, parameter)| parameter.role == Role::InOut);
        let initial = in_out
            .map(|(position, _)| Ok((position, arrays[position].try_clone()?)))
            .collect::<Result<_, Diagnostic>>()?;
        let expected = isolate(limit, || expected_results(object, workload, numerics, &mut arrays))??;
        Ok(Case { signature, sizes, inputs: "given".to_owned(), arrays, initial, expected })
    }

    /// Returns how long the call took.
    fn run(&mut self, kernel: &Kernel) -> Result<Duration, Diagnostic> {
        for (position, _) in self.signature.outputs() {
            self.arrays[position].poison();
        }
        for (position, initial) in &self.initial {
            self.arrays[*position].bytes_mut().copy_from_slice(initial.bytes());
        }
        let mut call = kernel.bind(&mut self.arrays);
        let start = Instant::now();
        call.run().map(|()| start.elapsed())
    }

    fn compare(&self) -> Result<Evidence, Mismatch> {
        let mut evidence = Evidence {
            inputs: [self.inputs.clone()].into(),
            sizes: [self.sizes.clone()].into(),
            ..Evidence::default()
        };
        for expected in &self.expected {
            let found = &self.arrays[expected.position];
            let Some(index) = first_difference(expected, found, &mut evidence) else { continue };
            let shape = &found.ty().shape;
            let along = |axis: usize| index / shape[axis + 1..].iter().product::<i64>() as usize % shape[axis] as usize;
            let at = if self.sizes.is_empty() { String::new() } else { format!(" at the sizes {:?}", self.sizes) };
            return Err(Mismatch {
                array: self.signature.describe(expected.position) + &at,
                index: (0..shape.len()).map(along).collect(),
                expected: expected.values.show(index),
                found: found.show(index),
            });
        }
        Ok(evidence)
    }
}

fn unscheduled_object(payload: &Payload) -> Result<Object, Diagnostic> {
    let (bytes, most) = (payload.signature.bytes() as u64, memory_cap() / COPIES);
    if bytes > most {
        let [bytes, most] = [bytes, most].map(|bytes| bytes >> 20);
        let message =
            format!("its arguments and results take {bytes} MiB, and there is memory to check at most {most} MiB");
        return Err(payload
            .signature
            .error(message)
            .with_help("tune a smaller one, or use a machine with more memory"));
    }
    // The children have deadlines of their own.
    watch("the unscheduled payload", payload.signature.place.clone(), Duration::MAX);
    isolate(Duration::MAX, || {
        let module = payload.unscheduled();
        cache_friendly_order(&module, &payload.signature)?;
        compile(module, &payload.signature, &Target { literal: true, ..Target::host(Numerics::Strict) })
    })?
}

/// Runs in a child.
fn expected_results(
    object: &Object,
    workload: &Workload,
    numerics: Numerics,
    arrays: &mut [Array],
) -> Result<Vec<Expected>, Diagnostic> {
    silence();
    let (signature, kernel) = (object.signature(), Kernel::load(object)?);
    watch("the unscheduled payload", signature.place.clone(), workload.longest_call() * (1 + NOISE_RUNS as u32));
    let few = signature.outputs().any(|(position, _)| arrays[position].ty().count() < ENOUGH_ELEMENTS);
    let rounds = numerics != Numerics::Strict && workload.epsilon > 0.0;
    let coarseness = if numerics == Numerics::Fast { FAST_ROUNDING } else { 1.0 };
    // What the payload leaves unwritten is then the same in each check.
    let results = signature.outputs().filter(|(_, parameter)| parameter.role == Role::Output);
    results.for_each(|(position, _)| arrays[position].poison());
    let mut shaken = Vec::new();
    for seed in
        (0..NOISE_RUNS).filter(|_| rounds && (few || workload.operations.is_none_or(|count| count <= NOISE_OPERATIONS)))
    {
        let mut others = off_by_a_rounding(arrays, workload.epsilon, seed)?;
        kernel.bind(&mut others).run()?;
        shaken.push(others);
    }
    kernel.bind(arrays).run()?;
    let describe = |(position, _)| {
        let values: &Array = &arrays[position];
        let others: Vec<_> = shaken.iter().map(|others| &others[position]).collect();
        let (magnitude, finite) = magnitude(values);
        let slack = (rounds && values.ty().element.epsilon().is_some())
            .then(|| {
                slack(
                    values,
                    &others,
                    magnitude,
                    &Workload { epsilon: workload.epsilon * coarseness, ..workload.clone() },
                )
            })
            .transpose()?;
        Ok(Expected { position, values: values.try_clone()?, slack, finite, magnitude })
    };
    signature.outputs().map(describe).collect()
}

fn off_by_a_rounding(arrays: &[Array], epsilon: f64, seed: u64) -> Result<Vec<Array>, Diagnostic> {
    let mut random = SmallRng::seed_from_u64(seed);
    let mut copies = arrays.iter().map(Array::try_clone).collect::<Result<Vec<_>, _>>()?;
    for array in copies.iter_mut().filter(|array| array.ty().element.epsilon().is_some()) {
        array.update(|value| value * (1.0 + epsilon * (random.random::<f64>() * 2.0 - 1.0)));
    }
    Ok(copies)
}

fn chunks(array: &Array) -> impl Iterator<Item = std::ops::Range<usize>> + use<> {
    let count = array.ty().count();
    (0..count).step_by(CHUNK).map(move |start| start..count.min(start + CHUNK))
}

/// The root mean square of the finite elements, and their share.
fn magnitude(array: &Array) -> (f64, f64) {
    let (mut values, mut squares, mut finite) = (Vec::new(), 0.0, 0);
    for chunk in chunks(array) {
        array.read(chunk, &mut values);
        values.retain(|value| (value * value).is_finite());
        squares += values.iter().map(|value| value * value).sum::<f64>();
        finite += values.len();
    }
    ((squares / finite.max(1) as f64).sqrt(), (finite + 1) as f64 / (array.ty().count() + 1) as f64)
}

fn slack(values: &Array, shaken: &[&Array], magnitude: f64, workload: &Workload) -> Result<Array, Diagnostic> {
    let mut slack = Array::zeros(&ArrayType { element: Element::F64, ..values.ty().clone() })?;
    let (mut exact, mut moved) = (Vec::new(), Vec::new());
    // A result that is cast to a narrower type at the end may round to the next value. Those of `f16` can be subnormal.
    let last_cast = values.ty().element.epsilon().filter(|epsilon| *epsilon > workload.epsilon).unwrap_or(0.0);
    let least = if values.ty().element == Element::F16 { half::f16::MIN_POSITIVE.into() } else { 0.0 };
    for (chunk, slack) in chunks(values).zip(bytemuck::cast_slice_mut::<u8, f64>(slack.bytes_mut()).chunks_mut(CHUNK)) {
        values.read(chunk.clone(), &mut exact);
        for other in shaken {
            other.read(chunk.clone(), &mut moved);
            slack
                .iter_mut()
                .zip(exact.iter().zip(&moved))
                .for_each(|(noise, (exact, moved))| *noise = noise.max((exact - moved).abs()));
        }
        // What is left of a cancellation moves in coarse steps, and by chance not at all.
        let mut moves: Vec<_> = slack.iter().copied().filter(|noise| *noise > 0.0).collect();
        let (count, middle) = (moves.len(), moves.len() / 2);
        let usual = if 4 * count > slack.len() { *moves.select_nth_unstable_by(middle, f64::total_cmp).1 } else { 0.0 };
        for (slack, exact) in slack.iter_mut().zip(&exact) {
            *slack = if *slack > 0.0 { *slack } else { usual };
            *slack = TOLERANCE * workload.depth.sqrt() * (workload.epsilon * (exact.abs() + magnitude) + *slack);
            *slack += last_cast * exact.abs().max(least);
        }
    }
    Ok(slack)
}

/// Also adds to `evidence` how close the elements before it came.
fn first_difference(expected: &Expected, found: &Array, evidence: &mut Evidence) -> Option<usize> {
    let (element, magnitude) = (found.ty().element, expected.magnitude.max(f64::MIN_POSITIVE));
    evidence.elements += found.ty().count();
    if element.epsilon().is_none() {
        // Only the lowest bit of an `i1` counts.
        let differs = |(a, b): (&u8, &u8)| (a ^ b) & if element == Element::I1 { 1 } else { 0xff } != 0;
        return Some(expected.values.bytes().iter().zip(found.bytes()).position(differs)? / element.bytes());
    }
    let (mut wanted, mut got, mut slack) = (Vec::new(), Vec::new(), vec![-1.0; CHUNK]);
    let agree = |((want, got), slack): ((&f64, &f64), &f64)| {
        let close = want.is_finite() & ((want - got).abs() <= *slack);
        close | (want.to_bits() == got.to_bits()) | (want.is_nan() & got.is_nan())
    };
    chunks(found).find_map(|chunk| {
        expected.values.read(chunk.clone(), &mut wanted);
        found.read(chunk.clone(), &mut got);
        expected.slack.iter().for_each(|all| all.read(chunk.clone(), &mut slack));
        let triples = || wanted.iter().zip(&got).zip(&slack);
        if expected.slack.is_some() {
            // A comparison with NaN is false, so elements that are not finite count for nothing.
            let larger = |a: f64, b: f64| if b > a { b } else { a };
            let (error, share, allowed) =
                triples().fold((0.0, 0.0, 0.0), |(error, share, allowed), ((want, got), slack)| {
                    let off = (want - got).abs();
                    (
                        larger(error, off),
                        if off > share * slack { off / slack } else { share },
                        if want.abs() <= magnitude { larger(allowed, *slack) } else { allowed },
                    )
                });
            evidence.worst_error = evidence.worst_error.max(error / magnitude);
            evidence.worst_share_of_tolerance = evidence.worst_share_of_tolerance.max(share);
            evidence.tolerance = evidence.tolerance.max((allowed / magnitude).min(f64::MAX));
        }
        // Counting has no early exit, so it vectorizes.
        (triples().filter(|triple| agree(*triple)).count() < chunk.len())
            .then(|| chunk.start + triples().take_while(|triple| agree(*triple)).count())
    })
}
