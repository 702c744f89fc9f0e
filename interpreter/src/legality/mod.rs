//! Whether a rewrite keeps the payload's meaning. MLIR's transform ops mostly do not ask.
//!
//! [`table`] has a check for each op with a known hazard, and `docs/checks.md` repeats it. `safe` lists the ops, pattern
//! sets and passes that cannot change a result, each with the reason. Every other rewrite is unproved. A check looks at one target before the rewrite and, where only the outcome shows the
//! fault, leaves a second look for afterwards.

mod bodies;
mod buffers;
mod fusion;
mod loops;
mod masks;
mod op_names;
mod padding;
mod patterns;
mod ranges;
mod reductions;
mod safe;
pub(crate) mod table;
mod tiling;
mod vectorize;

pub(crate) use op_names::check as check_op_names;
pub(crate) use vectorize::explain as explain_vectorize;

use sched_ir::facts::{Facts, Form};
use sched_ir::state::{Entity, State};
use sched_ir::{Assumption, Diagnostic, Mixed, Op, Trait, Value};

/// What the checks could not settle, for whoever runs the payload.
#[derive(Debug, Default)]
pub struct Findings {
    /// The steps that were neither proved legal nor illegal, each as the error to give if no run decides it.
    pub unproved: Vec<Diagnostic>,
    /// What steps take for granted about dynamic sizes.
    pub assumptions: Vec<Assumption>,
    /// The steps that rest on the author's word in some other way, so that a run may rightly differ.
    pub assertions: Vec<Diagnostic>,
}

/// `Err` if the rewrite is illegal.
pub(crate) type Verdict = Result<(), Diagnostic>;

/// A look at what a rewrite made of its target.
type Afterwards = Box<dyn FnOnce(&mut Case) -> Verdict>;

/// A second look that is still to be taken, for the target at `position`.
pub(crate) struct Pending {
    position: usize,
    /// Whether the target was a reduction.
    reduces: bool,
    look: Afterwards,
}

/// One transform op on one payload op.
pub(crate) struct Case<'a> {
    step: Op,
    target: Op,
    /// The target's position in its handle.
    position: usize,
    state: &'a State,
    findings: &'a mut Findings,
    afterwards: Option<Afterwards>,
}

/// Why a rewrite that is in no list is unproved.
const NO_CHECK: &str = "sched has no check for it, and does not list it as safe";

/// Whether a transform op may change the payload. Some that do fail to declare it.
pub fn may_rewrite(step: Op) -> bool {
    step.has(Trait::Rewrites) || !safe::only_looks(step)
}

fn is_always_legal(step: Op) -> bool {
    safe::only_looks(step) || safe::is_listed(safe::OPS, step.name().as_str().trim_prefix("transform."))
}

/// Checks `step`, which holds the ops `nested`, on each of its targets. Returns what is left for [`confirm`].
pub(crate) fn check(
    step: Op,
    nested: &[Op],
    state: &State,
    findings: &mut Findings,
) -> Result<Vec<Pending>, Diagnostic> {
    [step].iter().chain(nested).try_for_each(|op| op_names::check(*op))?;
    for unseen in nested.iter().filter(|op| op.has(Trait::Transform) && !is_always_legal(**op)) {
        let doubt =
            format!("cannot prove that `{}` is legal here: MLIR runs it inside `{}`", unseen.name(), step.name());
        findings.unproved.push(unseen.error(doubt));
    }
    let mut pending = Vec::new();
    let Some(check) = table::row(step).and_then(|row| row.check) else {
        if !is_always_legal(step) {
            findings.unproved.push(step.error(format!("cannot prove that `{}` is legal: {NO_CHECK}", step.name())));
        }
        return Ok(pending);
    };
    for (position, target) in state.ops(step.operand(0)).into_iter().enumerate() {
        let mut case = Case { step, target, position, state, findings, afterwards: None };
        check(&mut case)?;
        let reduces = || target.structure().is_some_and(|structure| structure.reductions.contains(&true));
        pending.extend(case.afterwards.map(|look| Pending { position, reduces: reduces(), look }));
    }
    Ok(pending)
}

/// Finishes the checks of a step that has succeeded, and verifies the ops that it made.
pub(crate) fn confirm(step: Op, pending: Vec<Pending>, state: &State, findings: &mut Findings) -> Verdict {
    let made: Vec<_> = step.results().into_iter().map(|result| state.ops(result)).collect();
    for Pending { position, reduces, look } in pending {
        // These ops return, last, one op for each target: the new one, or what brings its result into shape.
        let replacement = made.last().and_then(|ops| ops.get(position).copied());
        let mut chain = std::iter::successors(replacement, |op| op.operands().first()?.def());
        if let Some(target) =
            chain.find(|op| op.structure().is_some_and(|new| new.reductions.contains(&true) == reduces))
        {
            look(&mut Case { step, target, position, state, findings, afterwards: None })?;
        }
    }
    made.into_iter().flatten().try_for_each(Op::verify_locally).map_err(|cause| invalid_result(step, cause))
}

pub(crate) fn invalid_result(step: Op, cause: Diagnostic) -> Diagnostic {
    let error = step.error(format!("`{}` leaves invalid IR: {}", step.name(), cause.message));
    error.with_note(cause.place, "in what it made of this")
}

impl Case<'_> {
    fn flag(&self, name: &str) -> bool {
        self.step.attr(name).is_some_and(|value| value.as_int() != Some(0))
    }

    /// The ops that another operand of the step points to.
    fn ops(&self, operand: usize) -> Vec<Op> {
        self.state.ops(self.step.operand(operand))
    }

    /// The numbers that a handle stands for: parameters, or the results of payload ops. `None` is one known only at run time.
    fn values(&self, handle: Value) -> Vec<Option<i64>> {
        let number = |entity| match entity {
            Entity::Param(parameter) => parameter.as_int(),
            Entity::Op(op) => op.results().first()?.constant_int(),
            Entity::Value(value) => value.constant_int(),
        };
        self.state.get(handle).into_iter().map(number).collect()
    }

    /// The list in the attribute `name`, with its gaps filled from `handles`, as it applies to this target.
    fn numbers(&self, name: &str, handles: &[Value]) -> Vec<Option<i64>> {
        let number = |entry| match entry {
            Mixed::Static(number) => Some(number),
            Mixed::Dynamic(handle) => {
                let values = self.values(handle);
                *values.get(self.position).or(values.first())?
            }
        };
        self.step.mixed(name, handles).into_iter().map(number).collect()
    }

    /// A refusal that says why, points at the target, and says what to write instead.
    fn illegal(&self, why: impl Into<String>, instead: impl Into<String>) -> Diagnostic {
        self.step
            .error(why)
            .with_note(self.target.place(), format!("the target is this `{}`", self.target.name()))
            .with_help(instead)
    }

    /// Leaves the verdict to a run of the payload.
    fn unproved(&mut self, doubt: impl std::fmt::Display) {
        let error = self.step.error(format!("cannot prove that `{}` is legal here: {doubt}", self.step.name()));
        self.findings
            .unproved
            .push(error.with_note(self.target.place(), format!("the target is this `{}`", self.target.name())));
    }

    /// Refuses a fault that `facts` allow, unless they are too vague to be sure of it.
    fn found(&mut self, facts: &Facts, why: String, instead: impl Into<String>) -> Verdict {
        if !facts.inexact {
            return Err(self.illegal(why, instead));
        }
        self.unproved(format_args!("it may be that {why}"));
        Ok(())
    }

    /// Takes the author's word for something.
    fn asserts(&mut self, what: impl std::fmt::Display) {
        self.findings.assertions.push(self.step.error(format!("`{}` {what}", self.step.name())));
    }

    /// Takes the author's word that `size`, which depends on the function's arguments, lies in `range`.
    fn assumes(&mut self, facts: &Facts, size: &Form, range: std::ops::RangeInclusive<i64>) {
        let Some(((argument, axis), _)) = facts.arguments.iter().find(|(_, form)| form == size) else {
            return self.asserts("takes a dynamic size for granted");
        };
        let function =
            argument.block().parent().and_then(|function| function.symbol_name()).unwrap_or_default().to_owned();
        self.findings.assumptions.push(Assumption { function, argument: argument.position(), axis: *axis, range });
    }

    /// Refuses a list with an entry below `least`.
    fn at_least(&self, what: &str, numbers: &[Option<i64>], least: i64) -> Verdict {
        let Some(bad) = numbers.iter().flatten().find(|number| **number < least) else { return Ok(()) };
        Err(self.illegal(format!("{what} cannot be {bad}"), format!("use {least} or more")))
    }

    /// Refuses a list that names something twice, or something that is not one of `count` things.
    fn positions(&self, what: &str, positions: &[i64], count: usize, things: &str) -> Verdict {
        for (at, position) in positions.iter().enumerate() {
            let problem = match () {
                () if !(0..count as i64).contains(position) => {
                    format!("names {position}, but there are {count} {things}")
                }
                () if positions[..at].contains(position) => format!("names {position} twice"),
                () => continue,
            };
            return Err(self.illegal(
                format!("`{what}` {problem}"),
                format!("name each at most once, counting the {things} from 0"),
            ));
        }
        Ok(())
    }

    /// Refuses a list that is neither empty nor a permutation of `count` things.
    fn permutation(&self, what: &str, positions: &[i64], count: usize, things: &str) -> Verdict {
        self.positions(what, positions, count, things)?;
        if positions.is_empty() || positions.len() == count {
            return Ok(());
        }
        Err(self
            .illegal(format!("`{what}` names {} of the {count} {things}", positions.len()), "name each exactly once"))
    }
}
