//! What a row of the table can say about a transform op.

use crate::legality::{Check, Explain};
use crate::lists::{self, NumberList};
use sched_ir::{Mixed, Op};

/// All that sched knows about one transform op.
pub struct TransformOp {
    /// The op's name after `transform.`. A name that ends in `*` stands for all ops that begin so and have no row.
    pub(crate) name: &'static str,
    pub(crate) legality: Legality,
    /// What the op needs of its target, to tell the user when it fails.
    pub(crate) needs: Option<&'static str>,
    /// Finds a better reason for a failure than the one that MLIR gives.
    pub(crate) explain: Option<Explain>,
    /// How the op runs other ops, if Rust runs it in place of MLIR.
    pub(crate) control: Option<Control>,
    pub(crate) results: Results,
    pub(crate) lists: &'static [NumberList],
    /// The attributes whose default is something other than false or empty, each with that default as MLIR prints it.
    defaults: &'static [(&'static str, &'static str)],
}

/// How it is known that an op keeps the payload's meaning.
#[derive(Clone, Copy)]
pub(crate) enum Legality {
    /// The op only finds, compares or passes on handles and parameters, or runs other ops.
    OnlyLooks,
    /// The op cannot change a result, for this reason.
    Safe(#[expect(dead_code, reason = "every safe row must give its readers a reason")] &'static str),
    /// This function decides it for each target.
    Checked(Check),
    /// It is not known.
    Unproved,
}

/// The kinds of control flow that Rust runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Control {
    /// Runs its region once.
    Sequence,
    /// Runs a named sequence.
    Include,
    /// Runs its region for each payload of its operands.
    Foreach,
    /// Tries its regions until one succeeds.
    Alternatives,
    /// Runs the region that a knob selects.
    SelectedAlternative,
    /// Evaluates its region as a condition on parameters.
    Constraint,
    /// Runs an action on each payload op that a matcher accepts.
    ForeachMatch,
    /// Collects what a matcher yields on each payload op.
    CollectMatching,
}

/// Where the payload of an op's results lies, relative to that of its target, which is its first operand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Results {
    /// Nothing is known.
    Anywhere,
    /// The result is the target.
    Target,
    /// The results are the operands after the first.
    OtherOperands,
    /// The result is all operands together.
    AllOperands,
    /// Each result is some of the target's ops.
    PartsOfTarget,
    /// The result is nested in the target.
    InsideTarget,
    /// The result holds the target.
    AroundTarget,
    /// The first result is nested in the second operand, and the second result is that operand.
    InsideContainer,
    /// The results stand where the target stood, and so inside all that held it.
    InPlace,
    /// The results stand in place. They are the tiled op, and then its loops from the outside in.
    TileAndLoops,
    /// The results stand in place. They are the fill, the partial reduction, the merge and the loop.
    PartialReduction,
}

impl TransformOp {
    /// The numbers that `step`, which is such an op, has in an attribute. A dynamic entry is the operand that gives it.
    pub fn entries(&self, step: Op, attribute: &str) -> Vec<Mixed> {
        lists::entries(self.lists, step, attribute)
    }

    /// The default of an attribute as MLIR prints it, if that is something other than false or empty.
    pub fn default_of(&self, attribute: &str) -> Option<&'static str> {
        self.defaults.iter().find(|(name, _)| *name == attribute).map(|(_, value)| *value)
    }

    pub(super) const fn new(name: &'static str, legality: Legality) -> Self {
        let results = Results::Anywhere;
        TransformOp { name, legality, needs: None, explain: None, control: None, results, lists: &[], defaults: &[] }
    }

    pub(super) const fn needs(self, needs: &'static str) -> Self {
        TransformOp { needs: Some(needs), ..self }
    }

    pub(super) const fn explained_by(self, explain: Explain) -> Self {
        TransformOp { explain: Some(explain), ..self }
    }

    pub(super) const fn runs(self, control: Control) -> Self {
        TransformOp { control: Some(control), ..self }
    }

    pub(super) const fn results(self, results: Results) -> Self {
        TransformOp { results, ..self }
    }

    pub(super) const fn lists(self, lists: &'static [NumberList]) -> Self {
        TransformOp { lists, ..self }
    }

    pub(super) const fn defaults(self, defaults: &'static [(&'static str, &'static str)]) -> Self {
        TransformOp { defaults, ..self }
    }
}
