//! The unscheduled payload's results, and the comparison of a kernel with them.

use crate::array::Array;
use crate::isolate::{isolate, watch};
use crate::lower::cache_friendly_order;
use crate::native::{Kernel, Object, compile};
use crate::payload::Payload;
use crate::signature::{Role, Signature};
use crate::target::{Numerics, Target};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use sched_interpreter::{Diagnostic, Place, Program};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::time::Duration;

/// Floats may differ by this many times `epsilon * sqrt(depth) * (|expected| + typical magnitude)`.
/// That admits any order of summation, and is far below the effect of one missing term.
const TOLERANCE: f64 = 8.0;
/// A result with fewer elements says too little about its typical magnitude: a single sum may
/// happen to cancel. Such a payload is also run with other signs.
const ENOUGH_ELEMENTS: usize = 16;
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
    relative_tolerance: f64,
}

#[derive(Serialize, Deserialize)]
struct Expected {
    position: usize,
    values: Array,
    /// The root mean square of the finite values.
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
    /// Runs the unscheduled payload on seeded inputs, in a child process, with exact arithmetic.
    /// `numerics` says how closely kernels must then agree.
    pub fn compute(payload: &Payload, numerics: Numerics, seed: u64) -> Result<Reference, Diagnostic> {
        Reference::on_inputs(payload, numerics, random_arrays(&payload.signature, seed)?)
    }

    /// Like [`Reference::compute`], on given arrays: one for each parameter.
    pub fn on_inputs(payload: &Payload, numerics: Numerics, mut arrays: Vec<Array>) -> Result<Reference, Diagnostic> {
        let signature = &payload.signature;
        let expected = {
            // The child has deadlines of its own.
            watch("the unscheduled payload", signature.place.clone(), Duration::MAX);
            isolate(Duration::MAX, || expected_results(payload, &mut arrays))??
        };
        let in_out = signature.inputs().filter(|(_, parameter)| parameter.role == Role::InOut);
        let initial = in_out
            .map(|(position, _)| Ok((position, arrays[position].try_clone()?)))
            .collect::<Result<_, Diagnostic>>()?;
        let workload = &payload.workload;
        let relative_tolerance = match numerics {
            Numerics::Strict => 0.0,
            Numerics::Default => TOLERANCE * workload.epsilon * workload.depth.sqrt(),
        };
        Ok(Reference { signature: signature.clone(), arrays, initial, expected, relative_tolerance })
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
        for (position, _) in self.signature.outputs() {
            self.arrays[position].poison();
        }
        for (position, initial) in &self.initial {
            self.arrays[*position].bytes_mut().copy_from_slice(initial.bytes());
        }
        kernel.bind(&mut self.arrays).run()?;
        Ok(self.expected.iter().find_map(|expected| {
            let found = &self.arrays[expected.position];
            let index = first_difference(expected, found, self.relative_tolerance)?;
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

fn random_arrays(signature: &Signature, seed: u64) -> Result<Vec<Array>, Diagnostic> {
    let mut random = SmallRng::seed_from_u64(seed);
    let arrays = signature.parameters.iter().map(|parameter| match parameter.role {
        Role::Input | Role::InOut => Array::random(&parameter.ty, &mut random),
        Role::Output => Array::zeros(&parameter.ty),
    });
    arrays.collect::<Result<_, _>>().map_err(|error| error.or_at(signature.place.clone()))
}

fn expected_results(payload: &Payload, arrays: &mut [Array]) -> Result<Vec<Expected>, Diagnostic> {
    let signature = &payload.signature;
    let module = payload.unscheduled();
    cache_friendly_order(&module)?;
    let kernel = Kernel::load(&compile(module, signature, &Target::host(Numerics::Strict))?)?;
    payload.watch_calls("the unscheduled payload", 4);
    let few = signature.outputs().any(|(_, parameter)| parameter.ty.count() < ENOUGH_ELEMENTS);
    let inputs = if few { arrays.iter().map(Array::try_clone).collect::<Result<_, _>>()? } else { Vec::new() };
    kernel.bind(arrays).run()?;
    let mut expected = Vec::new();
    for (position, _) in signature.outputs() {
        let values = arrays[position].try_clone()?;
        expected.push(Expected { position, magnitude: magnitude(&values), values });
    }
    if few {
        for round in 0..3 {
            let mut others = with_random_signs(&inputs, round)?;
            kernel.bind(&mut others).run()?;
            for result in &mut expected {
                result.magnitude = result.magnitude.max(magnitude(&others[result.position]));
            }
        }
    }
    Ok(expected)
}

/// Copies of `arrays` in which the floats have random signs. Integers stay, since they may be indices.
fn with_random_signs(arrays: &[Array], seed: u64) -> Result<Vec<Array>, Diagnostic> {
    let mut random = SmallRng::seed_from_u64(seed);
    let mut copies = arrays.iter().map(Array::try_clone).collect::<Result<Vec<_>, _>>()?;
    for array in copies.iter_mut().filter(|array| array.ty().element.epsilon().is_some()) {
        let size = array.ty().element.bytes();
        array.bytes_mut().iter_mut().skip(size - 1).step_by(size).for_each(|top| *top ^= random.random::<u8>() & 0x80);
    }
    Ok(copies)
}

fn chunks(array: &Array) -> impl Iterator<Item = std::ops::Range<usize>> + use<> {
    let count = array.ty().count();
    (0..count).step_by(CHUNK).map(move |start| start..count.min(start + CHUNK))
}

fn magnitude(array: &Array) -> f64 {
    let (mut values, mut squares) = (Vec::new(), 0.0);
    for chunk in chunks(array) {
        array.read(chunk, &mut values);
        squares += values.iter().map(|value| value * value).filter(|square| square.is_finite()).sum::<f64>();
    }
    (squares / array.ty().count().max(1) as f64).sqrt()
}

fn first_difference(expected: &Expected, found: &Array, relative_tolerance: f64) -> Option<usize> {
    let element = found.ty().element;
    if element.epsilon().is_none() {
        let byte = expected.values.bytes().iter().zip(found.bytes()).position(|(a, b)| a != b)?;
        return Some(byte / element.bytes());
    }
    let agree = |(want, got): (&f64, &f64)| {
        let close = (want - got).abs() < relative_tolerance * (want.abs() + expected.magnitude);
        let same = if relative_tolerance > 0.0 { want == got } else { want.to_bits() == got.to_bits() };
        close | same | (want.is_nan() & got.is_nan())
    };
    let (mut wanted, mut got) = (Vec::new(), Vec::new());
    chunks(found).find_map(|chunk| {
        expected.values.read(chunk.clone(), &mut wanted);
        found.read(chunk.clone(), &mut got);
        // Counting has no early exit, so it vectorizes.
        if wanted.iter().zip(&got).filter(|pair| agree(*pair)).count() == chunk.len() {
            return None;
        }
        Some(chunk.start + wanted.iter().zip(&got).position(|pair| !agree(pair))?)
    })
}
