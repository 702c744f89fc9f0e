//! The unscheduled payload's results, and the comparison of a kernel with them.

use crate::array::Array;
use crate::inputs::{Inputs, whole_numbers};
use crate::isolate::{isolate, silence, watch};
use crate::lower::cache_friendly_order;
use crate::native::{Kernel, Object, compile};
use crate::payload::Payload;
use crate::signature::{ArrayType, Element, Role, Signature};
use crate::target::{Numerics, Target};
use crate::workload::Workload;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use sched_interpreter::{Diagnostic, Place, Program, Sizes};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::time::{Duration, Instant};

/// Floats may differ by this many times `sqrt(depth) * (epsilon * (|expected| + typical magnitude) + noise)`.
/// That admits any order of summation, and is far below the effect of one missing term.
const TOLERANCE: f64 = 8.0;
/// A sum that happens to cancel, or a division by one, is far less exact than its size suggests. The
/// *noise* of an element is how far it moves in this many runs on inputs that are off by a rounding.
const NOISE_RUNS: u64 = 3;
/// Those runs are left out for more operations than this, unless the results are too few to show a typical magnitude.
const NOISE_OPERATIONS: f64 = 1e8;
const ENOUGH_ELEMENTS: usize = 16;
/// From this `depth * epsilon` on, the slack of a sum is no longer far below one of its terms.
const COARSE: f64 = 1e-3;
/// How many elements are compared at a time.
const CHUNK: usize = 4096;

/// Inputs, and what the unscheduled payload makes of them.
pub struct Reference {
    signature: Signature,
    /// One array for each parameter. Those of outputs are overwritten by each check.
    arrays: Vec<Array>,
    /// The contents of each in-out parameter before a call, by position.
    initial: Vec<(usize, Array)>,
    expected: Vec<Expected>,
    /// Where the slack is coarse, the results on inputs that leave nothing to round.
    exact: Option<Box<Reference>>,
    /// How long the kernel ran in the last check.
    pub last_call: Duration,
}

#[derive(Serialize, Deserialize)]
struct Expected {
    position: usize,
    values: Array,
    /// How far each element may be off. `None` if it must be the same.
    slack: Option<Array>,
    /// The share of the elements that are finite, and so tell much.
    finite: f64,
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
    /// Runs the unscheduled payload on seeded inputs, in a child process, with exact arithmetic.
    /// `numerics` says how closely kernels must then agree.
    pub fn compute(payload: &Payload, numerics: Numerics, seed: u64) -> Result<Reference, Diagnostic> {
        let (object, function) = (unscheduled_object(payload)?, payload.function());
        let indices = Sizes::choose(function, &[]).map(|sizes| sizes.indices).unwrap_or_default();
        let run = |inputs: Inputs| {
            let arrays = inputs.arrays(&payload.signature, &indices, seed)?;
            Reference::of_object(&object, &payload.workload, numerics, arrays, Duration::MAX)
        };
        let [signed, positive] = Inputs::sets_for(function);
        let reference = match run(signed) {
            Ok(reference) if reference.expected.iter().all(|expected| expected.finite > 0.9) => reference,
            _ => run(positive)?,
        };
        Ok(Reference { exact: Reference::exact(payload, &object, numerics, seed)?, ..reference })
    }

    /// The results on whole numbers, if the payload needs that check and is exact on them.
    fn exact(
        payload: &Payload,
        object: &Object,
        numerics: Numerics,
        seed: u64,
    ) -> Result<Option<Box<Self>>, Diagnostic> {
        if numerics != Numerics::Default || payload.workload.depth * payload.workload.epsilon < COARSE {
            return Ok(None);
        }
        let Some(arrays) = whole_numbers(payload.function(), &payload.signature, seed)? else { return Ok(None) };
        // Unlike strict numerics, this admits the other zero.
        let workload = Workload { epsilon: f64::MIN_POSITIVE, ..payload.workload.clone() };
        Ok(Some(Box::new(Reference::of_object(object, &workload, numerics, arrays, Duration::MAX)?)))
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
        mut arrays: Vec<Array>,
        limit: Duration,
    ) -> Result<Reference, Diagnostic> {
        let signature = object.signature().clone();
        let in_out = signature.inputs().filter(|(_, parameter)| parameter.role == Role::InOut);
        let initial = in_out
            .map(|(position, _)| Ok((position, arrays[position].try_clone()?)))
            .collect::<Result<_, Diagnostic>>()?;
        let expected = isolate(limit, || expected_results(object, workload, numerics, &mut arrays))??;
        Ok(Reference { signature, arrays, initial, expected, exact: None, last_call: Duration::ZERO })
    }

    /// The arrays to call a kernel with.
    pub fn arrays(&mut self) -> &mut [Array] {
        &mut self.arrays
    }

    /// Loads `object`, which was compiled from `program`, and refuses it if it gives a wrong result.
    pub fn admit(&mut self, payload: &Payload, program: &Program, object: &Object) -> Result<Kernel, Diagnostic> {
        let kernel = Kernel::load(object)?;
        payload.watch_calls("the scheduled payload", 1);
        let Some(mismatch) = self.check(&kernel)? else { return Ok(kernel) };
        let place = program.schedule.as_ref().map_or(self.signature.place.clone(), |file| Place::start_of(file.name()));
        Err(Diagnostic::error(place, format!("the schedule changes the result: {mismatch}")))
    }

    /// Runs `kernel` once, and returns the first element that it gets wrong.
    pub fn check(&mut self, kernel: &Kernel) -> Result<Option<Mismatch>, Diagnostic> {
        if let Some(mismatch) = self.exact.as_mut().map_or(Ok(None), |exact| exact.check(kernel))? {
            return Ok(Some(mismatch));
        }
        for (position, _) in self.signature.outputs() {
            self.arrays[position].poison();
        }
        for (position, initial) in &self.initial {
            self.arrays[*position].bytes_mut().copy_from_slice(initial.bytes());
        }
        let start = Instant::now();
        kernel.bind(&mut self.arrays).run()?;
        self.last_call = start.elapsed();
        Ok(self.expected.iter().find_map(|expected| {
            let found = &self.arrays[expected.position];
            let index = first_difference(expected, found)?;
            let shape = &found.ty().shape;
            let along = |axis: usize| index / shape[axis + 1..].iter().product::<i64>() as usize % shape[axis] as usize;
            Some(Mismatch {
                array: self.signature.describe(expected.position),
                index: (0..shape.len()).map(along).collect(),
                expected: expected.values.show(index),
                found: found.show(index),
            })
        }))
    }
}

fn unscheduled_object(payload: &Payload) -> Result<Object, Diagnostic> {
    // The children have deadlines of their own.
    watch("the unscheduled payload", payload.signature.place.clone(), Duration::MAX);
    isolate(Duration::MAX, || {
        let module = payload.unscheduled();
        cache_friendly_order(&module)?;
        compile(module, &payload.signature, &Target::host(Numerics::Strict))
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
    let few = signature.outputs().any(|(_, parameter)| parameter.ty.count() < ENOUGH_ELEMENTS);
    let rounds = numerics != Numerics::Strict && workload.epsilon > 0.0;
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
            .then(|| slack(values, &others, magnitude, workload))
            .transpose()?;
        Ok(Expected { position, values: values.try_clone()?, slack, finite })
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

fn first_difference(expected: &Expected, found: &Array) -> Option<usize> {
    let element = found.ty().element;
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
        // Counting has no early exit, so it vectorizes.
        (triples().filter(|triple| agree(*triple)).count() < chunk.len())
            .then(|| chunk.start + triples().take_while(|triple| agree(*triple)).count())
    })
}
