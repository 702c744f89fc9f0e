//! Compares scheduled forms of one kernel with the kernel as it was.

use crate::inputs::Style;
use crate::native::{Kernel, Object};
use crate::reference::{Mismatch, Reference, Seeding, Subject};
use crate::workload::Workload;
use sched_interpreter::Findings;
use sched_ir::{Diagnostic, Module, Signature, Sizes};
use sched_machine::{Lowering, Numerics};
use sched_passes::{Sample, poison_empty_tensors};
use sched_system::{Death, isolate, silence, watch};
use std::fmt;
use std::time::Duration;

/// Both sides do about this many operations in a second. A larger payload computes only a [`Sample`] of its rows.
const QUICK_OPERATIONS: f64 = 1e9;
/// How long a call may take if its trip counts are data, and so may have no end.
const UNCOUNTED_LIMIT: Duration = Duration::from_secs(8);
/// How long compiling may take. LLVM takes minutes on some vectors of thousands of lanes.
const COMPILE_LIMIT: Duration = Duration::from_secs(8);
/// How much longer compiling may take for each op.
const COMPILE_LIMIT_PER_OP: Duration = Duration::from_millis(20);
/// What uninitialised memory holds in the unscheduled payload.
const REFERENCE_POISON: i64 = 77;
/// What uninitialised memory holds in all that is compared with the unscheduled payload.
const OTHER_POISON: i64 = -93;

/// Why a function cannot be compared, as the rest of a sentence about it.
pub(super) type Skipped = String;

/// How a scheduled kernel is wrong.
pub(super) enum Difference {
    /// It gives another value.
    Element(Mismatch),
    /// It crashes or fails, with this message.
    Failure(String),
}

impl fmt::Display for Difference {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Difference::Element(mismatch) => mismatch.fmt(formatter),
            Difference::Failure(message) => message.fmt(formatter),
        }
    }
}

/// An unscheduled kernel, with the sizes at which it is compared.
#[derive(Clone)]
pub(super) struct Comparison {
    unscheduled: Module,
    /// Its interface, at the sizes that have been chosen.
    pub signature: Signature,
    /// The values that have been chosen for scalar arguments, by position.
    indices: Vec<(usize, i64)>,
    /// The rows that both sides compute, if not all.
    sample: Option<Sample>,
    /// Whether the payload is so large that one telling run must do.
    is_large: bool,
    /// How long a call may take.
    limit: Duration,
}

impl Comparison {
    /// Chooses sizes for the function `name` of `unscheduled`.
    pub fn new(unscheduled: Module, name: &str, findings: &Findings) -> Result<Comparison, Skipped> {
        let function = unscheduled.function(name).expect("it is the kernel");
        let sizes =
            Sizes::choose(function, &findings.assumptions).ok_or("has dynamic sizes for which no values were found")?;
        let signature = Signature::with_sizes(function, &sizes).map_err(cannot_run)?;
        if signature.outputs().next().is_none() {
            return Err("has no result, and writes to no argument".to_owned());
        }
        let workload = Workload::of(function, &signature, &sizes.indices);
        let limit = if workload.operations.is_some() { workload.longest_call() } else { UNCOUNTED_LIMIT };
        let share = QUICK_OPERATIONS / workload.operations.unwrap_or(0.0);
        let is_large = share < 1.0;
        let sample = is_large.then(|| Sample::of_work(share));
        Ok(Comparison { unscheduled, signature, indices: sizes.indices, sample, is_large, limit })
    }

    /// A copy of `kernel` that computes only the sample.
    fn sampled(&self, kernel: &Module) -> Result<Module, Skipped> {
        let copy = kernel.clone();
        if let Some(sample) = self.sample {
            sample.thin_out(&copy, self.signature.function(&copy).map_err(cannot_run)?).map_err(cannot_run)?;
        }
        Ok(copy)
    }

    fn compile(&self, kernel: &Module, lowering: Lowering, poison: i64) -> Result<Object, Skipped> {
        let limit = COMPILE_LIMIT + COMPILE_LIMIT_PER_OP * kernel.op().walk().len() as u32;
        Subject::compile(kernel, &self.signature, lowering, Some(poison), limit).map_err(cannot_run)
    }

    pub fn compile_scheduled(&self, kernel: &Module) -> Result<Object, Skipped> {
        self.compile(&self.sampled(kernel)?, Lowering::Literal, OTHER_POISON)
    }

    fn subject(&self) -> Result<Subject, Skipped> {
        let module = self.sampled(&self.unscheduled)?;
        let plain = self.compile(&module, Lowering::Reference, REFERENCE_POISON)?;
        Ok(Subject::new(module, plain, Numerics::Default, self.indices.clone(), self.sample, self.limit))
    }

    /// How `scheduled` is wrong, if it is, with the reference that shows it.
    pub fn find_difference(&mut self, scheduled: &Module) -> Result<Option<(Reference, Difference)>, Skipped> {
        let Some((reference, difference)) = self.first_difference(scheduled)? else { return Ok(None) };
        if let Some(sample) = self.sample
            && !self.persists_in(sample.widened(), scheduled, &reference, &difference)?
        {
            self.sample = None;
            return self.first_difference(scheduled);
        }
        Ok(Some((reference, difference)))
    }

    /// Whether a wider sample gives the same two values. A difference that comes from the rows that are left out
    /// changes when fewer are left out.
    fn persists_in(
        &self,
        wider: Sample,
        scheduled: &Module,
        reference: &Reference,
        difference: &Difference,
    ) -> Result<bool, Skipped> {
        let (Difference::Element(mismatch), Some(seeding)) = (difference, reference.seeding()) else {
            return Ok(false);
        };
        let wider = Comparison { sample: Some(wider), ..self.clone() };
        let mut reference = Reference::seeded(wider.subject()?, seeding).map_err(cannot_run)?;
        let object = wider.compile_scheduled(scheduled)?;
        let repeats = isolate(self.limit, || reference.repeats(&Kernel::load(&object)?, mismatch));
        Ok(matches!(repeats, Ok(Ok(true))))
    }

    /// Runs both sides on two kinds of inputs.
    fn first_difference(&self, scheduled: &Module) -> Result<Option<(Reference, Difference)>, Skipped> {
        let subject = self.subject()?;
        let object = self.compile_scheduled(scheduled)?;
        let mut has_passed = false;
        let mut skipped = None;
        for style in [Style::Signed, Style::Positive] {
            let seeding = Seeding { sizes: Vec::new(), indices: self.indices.clone(), style, seed: 0, scale: 1.0 };
            let reference = Reference::seeded(subject.clone(), seeding);
            let outcome = reference.map_err(cannot_run).and_then(|mut reference| {
                let difference = self.difference(&object, &mut reference)?;
                Ok((reference, difference))
            });
            match outcome {
                Ok((reference, Some(difference))) => return Ok(Some((reference, difference))),
                Ok((reference, None)) if self.is_large && reference.is_telling() => return Ok(None),
                Ok((_, None)) => has_passed = true,
                Err(why) => skipped = Some(why),
            }
        }
        match skipped {
            Some(why) if !has_passed => Err(why),
            _ => Ok(None),
        }
    }

    /// How `object` departs from the reference, if it does.
    pub fn difference(&self, object: &Object, reference: &mut Reference) -> Result<Option<Difference>, Skipped> {
        loop {
            let checked = isolate(Duration::MAX, || {
                silence();
                let kernel = Kernel::load(object)?;
                watch("the scheduled payload", None, self.limit);
                Ok(reference.check(&kernel))
            });
            // From the outside in, the three results are those of the child process, of loading, and of the call.
            let mismatch = match checked {
                Ok(Ok(Ok(None))) => return Ok(None),
                Ok(Ok(Ok(Some(mismatch)))) => mismatch,
                Ok(Ok(Err(failure))) | Err(Death::Crashed(failure)) => {
                    return Ok(Some(Difference::Failure(failure.message)));
                }
                Ok(Err(error)) | Err(Death::TimedOut(error) | Death::Killed(error)) => return Err(cannot_run(error)),
            };
            if !reference.reconsider(&mismatch, Duration::MAX).map_err(cannot_run)? {
                return Ok(Some(Difference::Element(mismatch)));
            }
        }
    }

    /// Gives up on a payload whose own results are undefined, since no schedule can be blamed for changing them.
    pub fn refuse_if_undefined(&self, reference: &mut Reference) -> Result<(), Skipped> {
        let mut differs = |variant: &Module, poison: i64| {
            let Ok(object) = self.compile(variant, Lowering::Reference, poison) else { return false };
            matches!(self.difference(&object, reference), Ok(Some(_)))
        };
        let poisoned = self.sampled(&self.unscheduled)?;
        poison_empty_tensors(&poisoned, OTHER_POISON);
        if differs(&poisoned, OTHER_POISON) {
            return Err("reads uninitialised memory".to_owned());
        }
        let guarded = self.sampled(&self.unscheduled)?;
        if guarded.run_passes("generate-runtime-verification").is_ok() && differs(&guarded, REFERENCE_POISON) {
            return Err("reaches out of bounds on the inputs that were chosen".to_owned());
        }
        Ok(())
    }
}

/// Words an error as the reason why a function is skipped.
pub(super) fn cannot_run(error: Diagnostic) -> Skipped {
    let cause = error.message.lines().next().unwrap_or_default();
    format!("cannot be run ({})", cause.trim_start_matches("cannot compile this: "))
}
