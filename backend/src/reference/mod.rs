//! The unscheduled payload's results, and the comparison of a kernel with them.
//!
//! A check has two stages. The first allows each float the few roundings that its sums can explain, and most kernels pass
//! it. But a logarithm near zero, or a comparison near a tie, magnifies a rounding without bound. So after a mismatch,
//! [`Reference::reconsider`] measures which elements are that sensitive, and allows those, and only those, more.
//!
//! - `subject` compiles the payload by a lowering of its own, and chooses inputs for it.
//! - `case` holds one set of inputs with its results, and `expected` compares one array.
//! - `mismatch` describes an element that differs.

mod case;
mod expected;
mod mismatch;
mod subject;

pub(crate) use case::Seeding;
pub use mismatch::Mismatch;
pub(crate) use subject::Subject;

use crate::array::Array;
use crate::evidence::Evidence;
use crate::native::{Kernel, Object};
use crate::payload::Payload;
use case::Case;
use sched_interpreter::Program;
use sched_ir::{Diagnostic, Place};
use sched_machine::Numerics;
use sched_system::isolate;
use std::time::{Duration, Instant};

/// Where a payload magnifies every rounding, its float inputs shrink by this factor.
const SHRINK_FACTOR: f64 = 0.25;
/// How often the inputs may shrink.
const MOST_SHRINKS: usize = 4;

/// Inputs, and what the unscheduled payload makes of them.
pub struct Reference {
    subject: Subject,
    /// One for each size that is checked, the largest first.
    cases: Vec<Case>,
    /// How long the kernel ran in the last check: the mean over its sizes.
    pub last_call: Duration,
    /// What the last check has shown.
    pub evidence: Evidence,
}

impl Reference {
    /// Runs the unscheduled payload on seeded inputs, in a child process, with exact arithmetic: at the largest
    /// sizes, and at those that are timed. `numerics` says how closely kernels must then agree.
    pub fn compute(payload: &Payload, numerics: Numerics, seed: u64) -> Result<Reference, Diagnostic> {
        let subject = Subject::of_payload(payload, numerics)?;
        let largest = payload.signature.largest_sizes();
        let mut cases = vec![subject.telling_case(payload, &largest, seed)?];
        for sizes in payload.signature.timed_sizes().into_iter().filter(|sizes| *sizes != largest) {
            cases.push(subject.telling_case(payload, &sizes, seed)?);
        }
        cases.extend(subject.exact_case(&largest, seed)?);
        Ok(Reference::of(subject, cases))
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
        let mut reference = Reference::of(Subject::of_payload(payload, object.target().numerics)?, Vec::new());
        let mut evidence = Evidence::default();
        let start = Instant::now();
        // So many sizes are checked however long that takes.
        let needed = 3 + 2 * object.thresholds.len();
        for (count, sizes) in payload.signature.telling_sizes(&object.thresholds).into_iter().enumerate() {
            if count >= needed && start.elapsed() > patience {
                break;
            }
            reference.cases = vec![reference.subject.telling_case(payload, &sizes, seed)?];
            reference.cases.extend(reference.subject.exact_case(&sizes, seed)?);
            let shown = isolate(Duration::MAX, || {
                reference.admit(payload, program, object).map(|_| reference.evidence.clone())
            })??;
            evidence.extend(shown);
        }
        Ok(evidence)
    }

    /// Like [`Reference::compute`], on given arrays: one for each parameter.
    pub fn on_inputs(payload: &Payload, numerics: Numerics, arrays: Vec<Array>) -> Result<Reference, Diagnostic> {
        let subject = Subject::of_payload(payload, numerics)?;
        let case = subject.given_case(arrays)?;
        Ok(Reference::of(subject, vec![case]))
    }

    /// A reference on one set of seeded inputs.
    pub(crate) fn seeded(subject: Subject, seeding: Seeding) -> Result<Reference, Diagnostic> {
        let case = subject.seeded_case(seeding)?;
        Ok(Reference::of(subject, vec![case]))
    }

    fn of(subject: Subject, cases: Vec<Case>) -> Reference {
        Reference { subject, cases, last_call: Duration::ZERO, evidence: Evidence::default() }
    }

    /// Whether nearly all results are finite, so that a comparison with them says much.
    pub(crate) fn is_telling(&self) -> bool {
        self.cases.iter().all(Case::is_telling)
    }

    /// The arrays to call a kernel with, at the largest sizes.
    pub fn arrays(&mut self) -> &mut [Array] {
        &mut self.cases[0].arrays
    }

    /// Loads `object`, which was compiled from `program`, and refuses it if it gives a wrong result.
    pub fn admit(&mut self, payload: &Payload, program: &Program, object: &Object) -> Result<Kernel, Diagnostic> {
        let kernel = Kernel::load(object)?;
        loop {
            payload.watch_calls("the scheduled payload", self.cases.len() as u32);
            let Some(mismatch) = self.check(&kernel)? else { return Ok(kernel) };
            if !self.reconsider(&mismatch, Duration::MAX)? {
                let own = payload.signature.place.clone();
                let place = program.schedule.as_ref().map_or(own, |file| Place::start_of(file.name()));
                return Err(Diagnostic::error(place, format!("the schedule changes the result: {mismatch}")));
            }
        }
    }

    /// Runs `kernel` once at each size, and returns the first element that differs. That is no verdict until
    /// [`Reference::reconsider`] has nothing more to learn.
    pub fn check(&mut self, kernel: &Kernel) -> Result<Option<Mismatch>, Diagnostic> {
        let mut spent = Duration::ZERO;
        self.evidence = Evidence { freedoms: kernel.freedoms.clone(), ..Evidence::default() };
        for (position, case) in self.cases.iter_mut().enumerate() {
            spent += case.run(kernel)?;
            match case.compare() {
                Ok(evidence) => self.evidence.extend(evidence),
                Err(mismatch) => return Ok(Some(Mismatch { case: position, ..*mismatch })),
            }
        }
        self.last_call = spent / self.cases.len() as u32;
        Ok(None)
    }

    /// Whether `kernel` gives just the values of `mismatch`, which another reference has found on the same inputs.
    pub(crate) fn repeats(&mut self, kernel: &Kernel, mismatch: &Mismatch) -> Result<bool, Diagnostic> {
        let case = &mut self.cases[mismatch.case];
        case.run(kernel)?;
        Ok(case.shows(mismatch))
    }

    /// How the first inputs were made, if they are random.
    pub(crate) fn seeding(&self) -> Option<Seeding> {
        self.cases[0].seeding.clone()
    }

    /// Measures, in child processes, how far roundings move the results behind `mismatch`. Returns whether it has
    /// learnt anything, in which case the kernel deserves another check. If not, the kernel is wrong.
    pub fn reconsider(&mut self, mismatch: &Mismatch, allowed: Duration) -> Result<bool, Diagnostic> {
        let case = &mut self.cases[mismatch.case];
        if !case.may_be_explained(mismatch) {
            return Ok(false);
        }
        let is_first_look = !case.has_been_shaken();
        let start = Instant::now();
        self.subject.shake(case, allowed)?;
        if !is_first_look {
            return Ok(true);
        }
        // Results that move far with every rounding would hide any fault.
        for _ in 0..MOST_SHRINKS {
            if !case.is_chaotic() {
                break;
            }
            let Some(seeding) = case.seeding.clone() else { break };
            *case = self.subject.seeded_case(Seeding { scale: seeding.scale * SHRINK_FACTOR, ..seeding })?;
            self.subject.shake(case, allowed.saturating_sub(start.elapsed()))?;
        }
        Ok(true)
    }
}
