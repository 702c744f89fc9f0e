//! The right values of one array, and how far each may be off.

use crate::array::Array;
use crate::evidence::Evidence;
use crate::workload::Workload;
use sched_ir::{ArrayType, Diagnostic, Element};
use sched_machine::Numerics;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// Floats may differ by this many times `sqrt(depth) * epsilon * (|expected| + usual magnitude)`.
/// That admits any order of summation, and is far below the effect of one missing term.
const TOLERANCE: f64 = 8.0;
/// How much coarser a rounding counts under `fast` numerics: Winograd's transforms magnify it.
const FAST_COARSENESS: i32 = 8;
/// An element may also differ by this many times the most that it has moved in a shaken run.
const MOVES: f64 = 2.0;
/// An element lies at a jump or a pole if it has moved by this share of its size, and by [`SINGULAR_FACTOR`].
const SINGULAR_SHARE: f64 = 1e-2;
/// How many times as far as most elements one at a jump or a pole moves.
const SINGULAR_FACTOR: f64 = 100.0;
/// A result is chaotic if most elements move by this share of their size, and by [`CHAOTIC_FACTOR`].
const CHAOTIC_SHARE: f64 = 1e-3;
/// How many times as far as its sums explain a chaotic result moves.
const CHAOTIC_FACTOR: f64 = 8.0;
/// How many elements are compared at a time, and about how many stand for all in a statistic.
const CHUNK: usize = 4096;

/// How a right kernel may round otherwise than the payload.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Rounding {
    /// The epsilon of the narrowest type that the payload computes in.
    epsilon: f64,
    /// The error that is allowed, over the size of an element and the usual one.
    relative: f64,
    /// How many of the payload's roundings one of the kernel's counts for.
    pub coarseness: i32,
}

impl Rounding {
    /// For inputs that leave nothing to round. Unlike a comparison of bits, this admits the other zero.
    pub const NONE: Rounding = Rounding { epsilon: 0.0, relative: 0.0, coarseness: 1 };

    pub fn of(workload: &Workload, numerics: Numerics) -> Rounding {
        let coarseness = if numerics == Numerics::Fast { FAST_COARSENESS } else { 1 };
        let relative = TOLERANCE * workload.depth.sqrt() * workload.epsilon * f64::from(coarseness);
        Rounding { epsilon: workload.epsilon, relative, coarseness }
    }
}

/// The right values of one output.
#[derive(Serialize, Deserialize)]
pub(super) struct Expected {
    pub values: Array,
    /// The share of the elements that are finite, and so tell much.
    pub finite_share: f64,
    /// The usual size of an element that is not zero.
    magnitude: f64,
    /// The most that each element has moved in shaken runs, once there have been any.
    moves: Option<Array>,
    /// The median of `moves`.
    usual_move: f64,
}

fn chunks(array: &Array) -> impl Iterator<Item = Range<usize>> + use<> {
    let count = array.ty().count();
    (0..count).step_by(CHUNK).map(move |start| start..count.min(start + CHUNK))
}

/// The sizes of elements from all over an array, in rising order. An element counts only if its
/// counterpart in `guide` is finite and not zero.
fn sorted_sample(array: &Array, guide: &Array) -> Vec<f64> {
    let (mut values, mut guides, mut sample) = (Vec::new(), Vec::new(), Vec::new());
    let step = (array.ty().count() / CHUNK / 16) | 1;
    for chunk in chunks(array) {
        array.read(chunk.clone(), &mut values);
        guide.read(chunk, &mut guides);
        let telling = values.iter().zip(&guides).filter(|(_, guide)| guide.is_finite() && **guide != 0.0);
        sample.extend(telling.step_by(step).map(|(value, _)| value.abs()));
    }
    sample.sort_unstable_by(f64::total_cmp);
    sample
}

fn is_identical(want: f64, got: f64) -> bool {
    (want.to_bits() == got.to_bits()) | (want.is_nan() & got.is_nan())
}

impl Expected {
    pub fn of(values: &Array) -> Result<Expected, Diagnostic> {
        let (mut part, mut finite) = (Vec::new(), 0);
        for chunk in chunks(values) {
            values.read(chunk, &mut part);
            finite += part.iter().filter(|value| value.is_finite()).count();
        }
        // A few huge elements must not widen the tolerance of all.
        let sizes = sorted_sample(values, values);
        let root_mean_square = (sizes.iter().map(|size| size * size).sum::<f64>() / sizes.len().max(1) as f64).sqrt();
        let ninth_decile = sizes.get(sizes.len() * 9 / 10).copied().unwrap_or(0.0);
        let magnitude = root_mean_square.min(ninth_decile);
        let finite_share = (finite + 1) as f64 / (values.ty().count() + 1) as f64;
        Ok(Expected { values: values.try_clone()?, finite_share, magnitude, moves: None, usual_move: 0.0 })
    }

    /// Takes in the results of one shaken run.
    pub fn note_moves(&mut self, shaken: &Array) -> Result<(), Diagnostic> {
        let mut moves = match self.moves.take() {
            Some(moves) => moves,
            None => Array::zeros(&ArrayType { element: Element::F64, ..shaken.ty().clone() })?,
        };
        let (mut wanted, mut got) = (Vec::new(), Vec::new());
        let all: &mut [f64] = bytemuck::cast_slice_mut(moves.bytes_mut());
        for chunk in chunks(shaken) {
            self.values.read(chunk.clone(), &mut wanted);
            shaken.read(chunk.clone(), &mut got);
            for (most, (want, got)) in all[chunk].iter_mut().zip(wanted.iter().zip(&got)) {
                let distance = if is_identical(*want, *got) { 0.0 } else { (want - got).abs() };
                *most = if distance.is_nan() { f64::INFINITY } else { most.max(distance) };
            }
        }
        let sample = sorted_sample(&moves, &self.values);
        self.usual_move = sample.get(sample.len() / 2).copied().unwrap_or(0.0);
        self.moves = Some(moves);
        Ok(())
    }

    pub fn is_chaotic(&self, rounding: Rounding) -> bool {
        self.usual_move > self.magnitude * CHAOTIC_SHARE.max(CHAOTIC_FACTOR * rounding.relative)
    }

    /// The first element of `found` that is too far off, and how many are. Adds how close the others came to `evidence`.
    pub fn differences(
        &self,
        found: &Array,
        rounding: Option<Rounding>,
        evidence: &mut Evidence,
    ) -> Option<(usize, usize)> {
        let element = found.ty().element;
        let (mut wanted, mut got, mut allowed) = (Vec::new(), Vec::new(), Vec::new());
        let (mut first, mut count) = (None, 0);
        evidence.elements += found.ty().count();
        for chunk in chunks(found) {
            let bytes = chunk.start * element.bytes()..chunk.end * element.bytes();
            let (wanted_bytes, got_bytes) = (&self.values.bytes()[bytes.clone()], &found.bytes()[bytes]);
            if rounding.is_none() && wanted_bytes == got_bytes {
                continue;
            }
            self.values.read(chunk.clone(), &mut wanted);
            found.read(chunk.clone(), &mut got);
            self.allowances(chunk.clone(), &wanted, rounding, &mut allowed);
            let agrees = |at: usize| {
                let is_close = ((wanted[at] - got[at]).abs() <= allowed[at]) | (allowed[at] == f64::INFINITY);
                is_close | is_identical(wanted[at], got[at])
            };
            // A float cannot tell all integers of 64 bits apart.
            let is_exact = |at: usize| {
                let own = 8 * at..8 * at + 8;
                allowed[at] > 0.0 || wanted_bytes[own.clone()] == got_bytes[own]
            };
            let is_long = matches!(element, Element::I64 | Element::Index);
            let differing = || (0..chunk.len()).filter(|at| !agrees(*at) || is_long && !is_exact(*at));
            let new = differing().count();
            if new > 0 {
                first = first.or(differing().next().map(|at| chunk.start + at));
                count += new;
            } else if rounding.is_some() && element.epsilon().is_some() {
                self.note_errors(&wanted, &got, &allowed, evidence);
            }
        }
        first.map(|first| (first, count))
    }

    /// Fills `allowed` with how far each element of a chunk may be off. A negative number admits nothing.
    fn allowances(&self, chunk: Range<usize>, wanted: &[f64], rounding: Option<Rounding>, allowed: &mut Vec<f64>) {
        let element = self.values.ty().element;
        allowed.clear();
        let Some(rounding) = rounding else { return allowed.resize(wanted.len(), -1.0) };
        match &self.moves {
            Some(moves) => moves.read(chunk, allowed),
            None => allowed.resize(wanted.len(), 0.0),
        }
        let relative = if element.epsilon().is_some() { rounding.relative } else { 0.0 };
        // A result that is cast to a narrower type at the end may round to the next value. Results in `f16` can be subnormal.
        let is_narrower = |epsilon: &f64| *epsilon > rounding.epsilon && rounding != Rounding::NONE;
        let last_cast = element.epsilon().filter(is_narrower).unwrap_or(0.0);
        let least = if element == Element::F16 { half::f16::MIN_POSITIVE.into() } else { 0.0 };
        for (allowance, want) in allowed.iter_mut().zip(wanted) {
            let moved = *allowance;
            let own = if want.is_finite() { want.abs() } else { 0.0 };
            let size = own + self.magnitude;
            let is_singular = (moved > SINGULAR_SHARE * size) & (moved > SINGULAR_FACTOR * self.usual_move);
            let usual = relative * size + last_cast * own.max(least) + MOVES * moved;
            *allowance = if is_singular { f64::INFINITY } else { usual };
        }
    }

    /// Adds to `evidence` how close a chunk that has passed came to its allowances.
    fn note_errors(&self, wanted: &[f64], got: &[f64], allowed: &[f64], evidence: &mut Evidence) {
        // A comparison with NaN is false, so elements that are not finite count for nothing.
        let larger = |a: f64, b: f64| if b > a { b } else { a };
        let (mut error, mut share, mut tolerance) = (0.0, 0.0, 0.0);
        for ((want, got), allowance) in wanted.iter().zip(got).zip(allowed) {
            if *allowance == f64::INFINITY {
                evidence.sensitive_elements += 1;
                continue;
            }
            let distance = (want - got).abs();
            error = larger(error, distance);
            share = if distance > share * allowance { distance / allowance } else { share };
            tolerance = if want.abs() <= self.magnitude { larger(tolerance, *allowance) } else { tolerance };
        }
        let over_magnitude = |size: f64| (size / self.magnitude.max(f64::MIN_POSITIVE)).min(f64::MAX);
        evidence.worst_error = evidence.worst_error.max(over_magnitude(error));
        evidence.worst_share_of_tolerance = evidence.worst_share_of_tolerance.max(share);
        evidence.tolerance = evidence.tolerance.max(over_magnitude(tolerance));
    }
}
