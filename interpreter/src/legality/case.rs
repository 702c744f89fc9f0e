//! What every check is given, and the ways in which it can answer.

use crate::lists::{self, NumberList};
use sched_ir::facts::{Facts, Form};
use sched_ir::state::{Entity, State};
use sched_ir::{Assumption, Diagnostic, Mixed, Op, Value};
use std::fmt::Display;
use std::ops::RangeInclusive;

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

/// Decides whether a step is legal on one target, before the step runs.
pub(crate) type Check = fn(&mut Case) -> Verdict;

/// A look at what a rewrite made of its target.
pub(crate) type Afterwards = Box<dyn FnOnce(&mut Case) -> Verdict>;

/// The error for a step that has failed on a target, if the reason can be found.
pub(crate) type Explain = fn(step: Op, target: Op) -> Option<Diagnostic>;

/// One transform op on one payload op.
pub(crate) struct Case<'a> {
    pub step: Op,
    /// The lists of numbers that the step's op takes.
    pub lists: &'static [NumberList],
    pub target: Op,
    /// The target's position in its handle.
    pub position: usize,
    pub state: &'a State,
    pub findings: &'a mut Findings,
    /// A check sets this to be called again after the rewrite.
    pub afterwards: Option<Afterwards>,
}

impl Case<'_> {
    /// Whether the step has this unit attribute, or has this Boolean attribute set.
    pub fn flag(&self, name: &str) -> bool {
        self.step.attr(name).is_some_and(|value| value.as_int() != Some(0))
    }

    /// The ops that another operand of the step points to.
    pub fn ops(&self, operand: usize) -> Vec<Op> {
        self.state.ops(self.step.operand(operand))
    }

    /// The numbers that a handle stands for: parameters, or the results of payload ops. `None` is one known only at run time.
    pub fn values(&self, handle: Value) -> Vec<Option<i64>> {
        let number = |entity| match entity {
            Entity::Param(parameter) => parameter.as_int(),
            Entity::Op(op) => op.results().first()?.constant_int(),
            Entity::Value(value) => value.constant_int(),
        };
        self.state.get(handle).into_iter().map(number).collect()
    }

    /// The numbers in the attribute `name`, with the values that its parameters have for this target.
    pub fn numbers(&self, name: &str) -> Vec<Option<i64>> {
        let number = |entry| match entry {
            Mixed::Static(number) => Some(number),
            Mixed::Dynamic(handle) => {
                let values = self.values(handle);
                *values.get(self.position).or(values.first())?
            }
        };
        lists::entries(self.lists, self.step, name).into_iter().map(number).collect()
    }

    /// The list in the attribute `name`, which the step may leave out if it is empty.
    pub fn optional_list(&self, name: &str) -> Vec<i64> {
        self.step.ints(name).unwrap_or_default()
    }

    /// A refusal that says why, points at the target, and says what to write instead.
    pub fn illegal(&self, why: impl Into<String>, instead: impl Into<String>) -> Diagnostic {
        self.step
            .error(why)
            .with_note(self.target.place(), format!("the target is this `{}`", self.target.name()))
            .with_help(instead)
    }

    /// Leaves the verdict to a run of the payload.
    pub fn unproved(&mut self, doubt: impl Display) {
        let error = self.step.error(format!("cannot prove that `{}` is legal here: {doubt}", self.step.name()));
        self.findings
            .unproved
            .push(error.with_note(self.target.place(), format!("the target is this `{}`", self.target.name())));
    }

    /// Refuses a fault that `facts` allow, unless they are too vague to be sure of it.
    pub fn found(&mut self, facts: &Facts, why: String, instead: impl Into<String>) -> Verdict {
        if !facts.inexact {
            return Err(self.illegal(why, instead));
        }
        self.unproved(format_args!("it may be that {why}"));
        Ok(())
    }

    /// Takes the author's word for something.
    pub fn asserts(&mut self, what: impl Display) {
        self.findings.assertions.push(self.step.error(format!("`{}` {what}", self.step.name())));
    }

    /// Takes the author's word that `size`, which depends on the function's arguments, lies in `range`.
    pub fn assumes(&mut self, facts: &Facts, size: &Form, range: RangeInclusive<i64>) {
        let Some(((argument, axis), _)) = facts.arguments.iter().find(|(_, form)| form == size) else {
            return self.asserts("takes a dynamic size for granted");
        };
        let function =
            argument.block().parent().and_then(|function| function.symbol_name()).unwrap_or_default().to_owned();
        self.findings.assumptions.push(Assumption { function, argument: argument.position(), axis: *axis, range });
    }

    /// Refuses a list with an entry below `least`.
    pub fn at_least(&self, what: &str, numbers: &[Option<i64>], least: i64) -> Verdict {
        let Some(bad) = numbers.iter().flatten().find(|number| **number < least) else { return Ok(()) };
        Err(self.illegal(format!("{what} cannot be {bad}"), format!("use {least} or more")))
    }

    /// Refuses a list that names something twice, or something that is not one of `count` things.
    pub fn positions(&self, what: &str, positions: &[i64], count: usize, things: &str) -> Verdict {
        for (at, position) in positions.iter().enumerate() {
            let problem = if !(0..count as i64).contains(position) {
                format!("names {position}, but there are {count} {things}")
            } else if positions[..at].contains(position) {
                format!("names {position} twice")
            } else {
                continue;
            };
            return Err(self.illegal(
                format!("`{what}` {problem}"),
                format!("name each at most once, counting the {things} from 0"),
            ));
        }
        Ok(())
    }

    /// Refuses a list that is neither empty nor a permutation of `count` things.
    pub fn permutation(&self, what: &str, positions: &[i64], count: usize, things: &str) -> Verdict {
        self.positions(what, positions, count, things)?;
        if positions.is_empty() || positions.len() == count {
            return Ok(());
        }
        Err(self
            .illegal(format!("`{what}` names {} of the {count} {things}", positions.len()), "name each exactly once"))
    }
}
