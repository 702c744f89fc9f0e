//! One set of inputs, with the results that they must give.
//!
//! A shaken run is one of the unscheduled payload in which each rounding is exaggerated. It shows which results are
//! sensitive to roundings.

use super::expected::{Expected, Rounding};
use super::mismatch::Mismatch;
use crate::array::{Array, sizes_of};
use crate::evidence::Evidence;
use crate::inputs::Style;
use crate::native::{Kernel, Object};
use sched_ir::{Diagnostic, Role, Signature};
use sched_passes::Sample;
use sched_system::{isolate, silence, watch};
use std::time::{Duration, Instant};

/// Shaken runs come in pairs, of which one misses a sensitive element about once in 30. So differences in more than this
/// share of a result are no roundings if a pair has not halved them.
const WIDESPREAD: f64 = 0.01;
/// Fewer differences make a kernel wrong only after this many pairs.
const FEWEST_PAIRS: i32 = 4;
/// There are up to this many pairs while they explain half of the differences each time, or while hardly any are left.
const MOST_PAIRS: i32 = 16;
const HARDLY_ANY: usize = 4;
/// A shaken call takes at most this many times as long as a plain one.
const SHAKEN_SLOWDOWN: u32 = 8;

/// How to make random inputs.
#[derive(Clone)]
pub(crate) struct Seeding {
    /// The values of the independent sizes.
    pub sizes: Vec<i64>,
    /// The values of some scalar arguments, by position.
    pub indices: Vec<(usize, i64)>,
    pub style: Style,
    pub seed: u64,
    /// A factor for all floats.
    pub scale: f64,
}

/// The arrays for one call, and the results that it must leave in them.
pub(super) struct Case {
    /// The kernel's interface at these sizes.
    signature: Signature,
    /// The values of the independent sizes.
    pub sizes: Vec<i64>,
    /// What the inputs are.
    inputs: String,
    /// How they were made, if they are random.
    pub seeding: Option<Seeding>,
    /// One array for each parameter. Those of outputs are overwritten by each check.
    pub arrays: Vec<Array>,
    /// The contents of each in-out parameter before a call, by position.
    initial: Vec<(usize, Array)>,
    /// `None` if results must be equal in every bit.
    rounding: Option<Rounding>,
    sample: Option<Sample>,
    /// For each output, in order.
    expected: Vec<Expected>,
    /// How many pairs of shaken runs there have been.
    pairs: i32,
    /// How many elements differed in the last mismatch that was reconsidered.
    unexplained: usize,
}

impl Case {
    pub fn new(
        signature: &Signature,
        arrays: Vec<Array>,
        inputs: String,
        rounding: Option<Rounding>,
        sample: Option<Sample>,
    ) -> Result<Case, Diagnostic> {
        let sizes = sizes_of(signature, &arrays);
        let signature = signature.at(&sizes);
        let mut initial = Vec::new();
        for (position, _) in signature.inputs().filter(|(_, parameter)| parameter.role == Role::InOut) {
            initial.push((position, arrays[position].try_clone()?));
        }
        Ok(Case {
            signature,
            sizes,
            inputs,
            seeding: None,
            arrays,
            initial,
            rounding,
            sample,
            expected: Vec::new(),
            pairs: 0,
            unexplained: usize::MAX,
        })
    }

    fn output_positions(&self) -> Vec<usize> {
        self.signature.outputs().map(|(position, _)| position).collect()
    }

    /// Takes the results of `object` as the right ones. It runs in a child process.
    pub fn expect_results_of(&mut self, object: &Object, limit: Duration) -> Result<(), Diagnostic> {
        self.expected = isolate(Duration::MAX, || {
            silence();
            let kernel = Kernel::load(object)?;
            watch("the unscheduled payload", self.signature.place.clone(), limit);
            self.run(&kernel)?;
            watch("the unscheduled payload", self.signature.place.clone(), Duration::MAX);
            self.output_positions()
                .into_iter()
                .map(|position| Expected::of(&self.arrays[position]))
                .collect::<Result<_, _>>()
        })??;
        Ok(())
    }

    /// Whether nearly all results are finite.
    pub fn is_telling(&self) -> bool {
        self.expected.iter().all(|expected| expected.finite_share > 0.9)
    }

    /// Resets the outputs and calls `kernel`. Returns how long the call took.
    pub fn run(&mut self, kernel: &Kernel) -> Result<Duration, Diagnostic> {
        for position in self.output_positions() {
            self.arrays[position].poison();
        }
        for (position, initial) in &self.initial {
            self.arrays[*position].bytes_mut().copy_from_slice(initial.bytes());
        }
        let mut call = kernel.bind(&mut self.arrays);
        let start = Instant::now();
        call.run()?;
        let elapsed = start.elapsed();
        if let Some(sample) = self.sample {
            for (position, output) in self.signature.outputs() {
                sample.clear_others(&output.ty, self.arrays[position].bytes_mut());
            }
        }
        Ok(elapsed)
    }

    /// Compares what the last run has left.
    pub fn compare(&self) -> Result<Evidence, Box<Mismatch>> {
        let mut evidence = Evidence {
            inputs: [self.inputs.clone()].into(),
            sizes: [self.sizes.clone()].into(),
            ..Evidence::default()
        };
        for (position, expected) in self.output_positions().into_iter().zip(&self.expected) {
            let found = &self.arrays[position];
            let Some((first, count)) = expected.differences(found, self.rounding, &mut evidence) else { continue };
            let at = if self.sizes.is_empty() { String::new() } else { format!(" at the sizes {:?}", self.sizes) };
            return Err(Box::new(Mismatch {
                array: self.signature.describe(position) + &at,
                index: index_of(first, &found.ty().shape),
                expected: expected.values.show(first),
                found: found.show(first),
                case: 0,
                parameter: position,
                element: first,
                count,
            }));
        }
        Ok(evidence)
    }

    pub fn has_been_shaken(&self) -> bool {
        self.pairs > 0
    }

    /// Whether further shaken runs may show that the differences come from roundings.
    pub fn may_be_explained(&mut self, mismatch: &Mismatch) -> bool {
        let before = std::mem::replace(&mut self.unexplained, mismatch.count);
        let is_promising = mismatch.count <= HARDLY_ANY || mismatch.count <= before / 2;
        let is_widespread = mismatch.count as f64 > WIDESPREAD * self.compared_elements(mismatch.parameter);
        let rounds = self.rounding.is_some_and(|rounding| rounding != Rounding::NONE);
        // Given inputs may make a sum overflow, and it takes two pairs to try all that such a sum may be.
        let may_overflow = self.seeding.is_none() && self.pairs < 2;
        let is_too_early = may_overflow || (self.pairs < FEWEST_PAIRS && !is_widespread);
        let is_worth_going_on = self.pairs < MOST_PAIRS && is_promising;
        rounds && (is_too_early || is_worth_going_on)
    }

    fn compared_elements(&self, position: usize) -> f64 {
        let ty = self.arrays[position].ty();
        ty.count() as f64 * self.sample.map_or(1.0, |sample| sample.share_of(&ty.shape))
    }

    /// Whether the last run has left the two values of `mismatch`, which comes from another case on the same inputs.
    pub fn shows(&self, mismatch: &Mismatch) -> bool {
        let output = self.output_positions().iter().position(|position| *position == mismatch.parameter);
        let Some(output) = output else { return false };
        self.expected[output].values.show(mismatch.element) == mismatch.expected
            && self.arrays[mismatch.parameter].show(mismatch.element) == mismatch.found
    }

    /// Runs `shaken` twice in a child process, and notes how far each result moves. `limit` is the time for a plain
    /// call, and `allowed` the time for the whole child.
    pub fn learn_from(&mut self, shaken: &Object, limit: Duration, allowed: Duration) -> Result<(), Diagnostic> {
        let factor = self.rounding.map_or(1, |rounding| rounding.coarseness);
        watch("the unscheduled payload", self.signature.place.clone(), Duration::MAX);
        self.expected = isolate(allowed, || {
            silence();
            let kernel = Kernel::load(shaken)?;
            for sign in [1, -1] {
                watch("the unscheduled payload", self.signature.place.clone(), limit * SHAKEN_SLOWDOWN);
                kernel.shake(self.pairs, sign * factor);
                self.run(&kernel)?;
                for (position, expected) in self.output_positions().into_iter().zip(&mut self.expected) {
                    expected.note_moves(&self.arrays[position])?;
                }
            }
            Ok::<_, Diagnostic>(std::mem::take(&mut self.expected))
        })??;
        self.pairs += 1;
        Ok(())
    }

    /// Whether the shaken runs have moved most elements of a result far more than its sums explain.
    pub fn is_chaotic(&self) -> bool {
        self.rounding.is_some_and(|rounding| self.expected.iter().any(|expected| expected.is_chaotic(rounding)))
    }
}

/// The index along each axis of the element at `position` in a row-major array.
fn index_of(position: usize, shape: &[i64]) -> Vec<usize> {
    let along = |axis: usize| {
        let stride: i64 = shape[axis + 1..].iter().product();
        position / stride as usize % shape[axis] as usize
    };
    (0..shape.len()).map(along).collect()
}
