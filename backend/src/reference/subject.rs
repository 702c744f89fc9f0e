//! The unscheduled function as machine code, and the inputs that it is run on.

use super::case::{Case, Seeding};
use super::expected::Rounding;
use crate::array::{Array, sizes_of};
use crate::inputs::{Inputs, Style, whole_numbers};
use crate::native::{Object, compile};
use crate::npy::read_arguments;
use crate::payload::Payload;
use crate::workload::Workload;
use sched_ir::{Assumption, Diagnostic, Module, Op, Signature, Sizes, dynamic_axes, ops};
use sched_machine::{Lowering, Numerics, Target};
use sched_passes::Sample;
use sched_system::{isolate, memory_cap, watch};
use std::time::{Duration, Instant};

/// From this `depth * epsilon` on, the tolerance of a sum is no longer far below one of its terms.
const COARSE: f64 = 1e-3;
/// A check holds up to about this many copies of each array that is read.
const INPUT_COPIES: u64 = 3;
/// A check holds up to about this many copies of each array that is written.
const OUTPUT_COPIES: u64 = 8;

/// A kernel without a schedule.
#[derive(Clone)]
pub(crate) struct Subject {
    module: Module,
    signature: Signature,
    /// The values of its integer sizes, by position.
    integers: Vec<(usize, i64)>,
    /// How closely other kernels must agree with it.
    numerics: Numerics,
    /// The rows that it computes, if not all.
    sample: Option<Sample>,
    /// How long a run may take.
    limit: Duration,
    /// The code that gives the expected results.
    plain: Object,
    /// The code that exaggerates each rounding. It is compiled once a mismatch needs it.
    shaken: Option<Object>,
}

impl Subject {
    pub(super) fn of_payload(payload: &Payload, numerics: Numerics) -> Result<Subject, Diagnostic> {
        let module = payload.unscheduled();
        let plain = Subject::compile(&module, &payload.signature, Lowering::Reference, None, Duration::MAX)?;
        Ok(Subject::new(module, plain, numerics, payload.integers.clone(), None, Duration::MAX))
    }

    /// `plain` is what [`Subject::compile`] has made of `module`.
    pub fn new(
        module: Module,
        plain: Object,
        numerics: Numerics,
        integers: Vec<(usize, i64)>,
        sample: Option<Sample>,
        limit: Duration,
    ) -> Subject {
        Subject { module, signature: plain.signature().clone(), integers, numerics, sample, limit, plain, shaken: None }
    }

    /// Compiles a copy of `module` with exact arithmetic, in a child process.
    pub fn compile(
        module: &Module,
        signature: &Signature,
        lowering: Lowering,
        poison: Option<i64>,
        limit: Duration,
    ) -> Result<Object, Diagnostic> {
        refuse_if_too_large(signature)?;
        // The children have deadlines of their own.
        watch("the unscheduled payload", signature.place.clone(), Duration::MAX);
        let target = Target { lowering, poison, serial: true, ..Target::host(Numerics::Strict) };
        isolate(limit, || compile(module.clone(), signature, &target))?
    }

    fn function(&self) -> Op {
        self.signature.function(&self.module).expect("the signature came from this module")
    }

    fn workload_at(&self, sizes: &[i64]) -> Workload {
        Workload::of(self.function(), &self.signature.at(sizes), &self.integers)
    }

    /// The roundings by which a right kernel may differ, if there are any.
    fn rounding(&self, workload: &Workload) -> Option<Rounding> {
        // MLIR leaves the order of these sums open, even under strict numerics.
        let is_unordered = |op: &Op| matches!(op.name(), ops::VECTOR_CONTRACT | ops::VECTOR_MULTI_REDUCTION);
        let is_exact = self.numerics == Numerics::Strict && !self.function().walk().iter().any(is_unordered);
        (!is_exact && workload.epsilon > 0.0).then(|| Rounding::of(workload, self.numerics))
    }

    /// Runs the kernel on `arrays`, which `inputs` describes. `is_exact` says that they leave nothing to round.
    fn case(&self, arrays: Vec<Array>, inputs: String, is_exact: bool) -> Result<Case, Diagnostic> {
        let workload = self.workload_at(&sizes_of(&self.signature, &arrays));
        let rounding = if is_exact { Some(Rounding::NONE) } else { self.rounding(&workload) };
        let mut case = Case::new(&self.signature, arrays, inputs, rounding, self.sample)?;
        case.expect_results_of(&self.plain, self.limit.min(workload.longest_call()))?;
        Ok(case)
    }

    pub(super) fn given_case(&self, arrays: Vec<Array>) -> Result<Case, Diagnostic> {
        self.case(arrays, "given".to_owned(), false)
    }

    pub(super) fn seeded_case(&self, seeding: Seeding) -> Result<Case, Diagnostic> {
        let Seeding { sizes, indices, style, seed, scale } = &seeding;
        let inputs = Inputs::of(self.function(), *style).scaled(*scale);
        let arrays = inputs.arrays(&self.signature.at(sizes), indices, *seed)?;
        let mut case = self.case(arrays, format!("random from seed {seed}, with {}", style.describe()), false)?;
        case.seeding = Some(seeding);
        Ok(case)
    }

    /// The user's inputs, or else the first kind of random ones on which nearly all results are finite.
    pub(super) fn telling_case(&self, payload: &Payload, sizes: &[i64], seed: u64) -> Result<Case, Diagnostic> {
        let signature = self.signature.at(sizes);
        if !payload.inputs.is_empty() && sizes == self.signature.largest_sizes() {
            return self.given_case(read_arguments(&signature, &payload.inputs)?);
        }
        let indices = self.scalar_arguments(&signature);
        let run = |style| {
            self.seeded_case(Seeding { sizes: sizes.to_vec(), indices: indices.clone(), style, seed, scale: 1.0 })
        };
        let is_telling = |outcome: &Result<Case, Diagnostic>| outcome.as_ref().is_ok_and(Case::is_telling);
        let mut outcome = run(Style::Signed);
        if !is_telling(&outcome) {
            outcome = run(Style::Positive);
        }
        let has_integers = signature.inputs().any(|(_, parameter)| parameter.ty.element.epsilon().is_none());
        if has_integers && !is_telling(&outcome) {
            let with_masks = run(Style::Masks);
            if is_telling(&with_masks) {
                return with_masks;
            }
        }
        outcome
    }

    /// Values for the scalar arguments that serve as sizes or indices, which suit the arrays of `signature`.
    fn scalar_arguments(&self, signature: &Signature) -> Vec<(usize, i64)> {
        let assume = |argument, axis, value| Assumption {
            function: signature.name.clone(),
            argument,
            axis,
            range: value..=value,
        };
        let mut assumed = Vec::new();
        for (argument, axis) in dynamic_axes(self.function()) {
            let size = signature.parameters[argument.position()].seen_type().shape[axis];
            assumed.push(assume(argument.position(), Some(axis), size));
        }
        assumed.extend(self.integers.iter().map(|(argument, value)| assume(*argument, None, *value)));
        let chosen = Sizes::choose(self.function(), &assumed).map_or_default(|sizes| sizes.indices);
        [&self.integers[..], &chosen].concat()
    }

    /// Where the tolerance is coarse, a case on inputs that leave nothing to round, if the payload has such inputs.
    pub(super) fn exact_case(&self, sizes: &[i64], seed: u64) -> Result<Option<Case>, Diagnostic> {
        let function = self.function();
        let workload = self.workload_at(sizes);
        let has_convolution = || function.walk().iter().any(|op| op.name().contains("conv"));
        let may_be_winograd = self.numerics == Numerics::Fast && has_convolution();
        if self.numerics == Numerics::Strict || may_be_winograd || workload.depth * workload.epsilon < COARSE {
            return Ok(None);
        }
        let Some(arrays) = whole_numbers(function, &self.signature.at(sizes), seed)? else { return Ok(None) };
        self.case(arrays, "whole numbers, on which sums are exact".to_owned(), true).map(Some)
    }

    /// Has `case` learn from a further pair of runs with far too large roundings.
    pub(super) fn shake(&mut self, case: &mut Case, allowed: Duration) -> Result<(), Diagnostic> {
        let start = Instant::now();
        let shaken = match self.shaken.take() {
            Some(object) => object,
            None => {
                Subject::compile(&self.module, &self.signature, Lowering::Shaken, self.plain.target().poison, allowed)?
            }
        };
        let limit = self.workload_at(&case.sizes).longest_call();
        case.learn_from(self.shaken.insert(shaken), limit, allowed.saturating_sub(start.elapsed()))
    }
}

fn refuse_if_too_large(signature: &Signature) -> Result<(), Diagnostic> {
    let written: u64 = signature.outputs().fold(0, |sum, (_, output)| sum.saturating_add(output.ty.bytes() as u64));
    let read = (signature.bytes() as u64).saturating_sub(written);
    let needed = read.saturating_mul(INPUT_COPIES).saturating_add(written.saturating_mul(OUTPUT_COPIES));
    if needed <= memory_cap() {
        return Ok(());
    }
    let [arrays, needed, free] = [signature.bytes() as u64, needed, memory_cap()].map(|bytes| bytes >> 20);
    let message = format!(
        "its arguments and results take {arrays} MiB. Checking them takes {needed} MiB, and there is memory for {free}"
    );
    Err(signature.error(message).with_help("tune a smaller one, or use a machine with more memory"))
}
