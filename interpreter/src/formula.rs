//! The meaning of `transform.smt.constrain_params`: integer and Boolean arithmetic on known values. It solves nothing.

use rustc_hash::FxHashMap;
use sched_ir::{Diagnostic, Op, OpName, Place, Value, ops};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

pub const CONSTRAINT: OpName = ops::TRANSFORM_SMT_CONSTRAIN_PARAMS;

/// Terms, each of which refers only to earlier ones. True is 1.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Formula {
    terms: Vec<Term>,
    pub assertions: Vec<Assertion>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Term {
    Unknown,
    Input(usize),
    Number(i64),
    Apply(Operator, Vec<usize>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assertion {
    pub term: usize,
    pub place: Option<Place>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
    Absolute,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Equal,
    Distinct,
    Not,
    And,
    Or,
    Xor,
    Implies,
    Choose,
}

impl Operator {
    fn of(op: Op) -> Option<Operator> {
        use Operator::*;
        Some(match op.name().as_str().strip_prefix("smt.")? {
            "int.add" => Add,
            "int.sub" => Subtract,
            "int.mul" => Multiply,
            "int.div" => Divide,
            "int.mod" => Modulo,
            "int.abs" => Absolute,
            "int.cmp" => *[Less, AtMost, Greater, AtLeast].get(op.int("pred")? as usize)?,
            "eq" => Equal,
            "distinct" => Distinct,
            "not" => Not,
            "and" => And,
            "or" => Or,
            "xor" => Xor,
            "implies" => Implies,
            "ite" => Choose,
            _ => return None,
        })
    }

    /// `None` is a value that is not known, or not defined. Division is Euclidean, as in SMT-LIB.
    fn apply(self, operands: &[Option<i64>]) -> Option<i64> {
        use Operator::*;
        match (self, operands) {
            (And, _) if operands.contains(&Some(0)) => return Some(0),
            (Or, _) if operands.contains(&Some(1)) => return Some(1),
            (Implies, [Some(0), _] | [_, Some(1)]) => return Some(1),
            (Choose, [condition, then, otherwise]) => return if (*condition)? != 0 { *then } else { *otherwise },
            _ => {}
        }
        let all: Vec<i64> = operands.iter().copied().collect::<Option<_>>()?;
        let (first, second) = (*all.first()?, all.get(1).copied());
        match self {
            Add => all.into_iter().try_fold(0, i64::checked_add),
            Multiply => all.into_iter().try_fold(1, i64::checked_mul),
            Subtract => first.checked_sub(second?),
            Divide => first.checked_div_euclid(second?),
            Modulo => first.checked_rem_euclid(second?),
            Absolute => first.checked_abs(),
            Less => Some((first < second?).into()),
            AtMost => Some((first <= second?).into()),
            Greater => Some((first > second?).into()),
            AtLeast => Some((first >= second?).into()),
            Equal => Some(all.iter().all(|other| *other == first).into()),
            Distinct => Some((BTreeSet::from_iter(&all).len() == all.len()).into()),
            Not => Some((first == 0).into()),
            Xor => Some(all.iter().filter(|value| **value != 0).count() as i64 % 2),
            And => Some(1),
            Or | Implies | Choose => Some(0),
        }
    }
}

impl Formula {
    pub fn push(&mut self, term: Term) -> usize {
        self.terms.push(term);
        self.terms.len() - 1
    }

    /// Adds a constraint op whose operands are these terms, and which counts only if the terms `guards` are true.
    /// Returns the terms of its results.
    pub fn add(&mut self, constraint: Op, operands: &[usize], guards: &[usize]) -> Result<Vec<usize>, Diagnostic> {
        let body = constraint.body().expect("the verifier demands a body");
        let mut known: FxHashMap<Value, usize> = body.args().into_iter().zip(operands.iter().copied()).collect();
        let terms_of = |known: &FxHashMap<Value, usize>, op: Op| {
            let terms: Option<Vec<_>> = op.operands().iter().map(|operand| known.get(operand).copied()).collect();
            terms.ok_or_else(|| op.error("a constraint can use only its own arguments"))
        };
        for op in body.ops_before_terminator() {
            let term = match (op.name(), Operator::of(op), op.int("value")) {
                (ops::SMT_ASSERT, ..) => {
                    let implied = |term, guard: &usize| self.push(Term::Apply(Operator::Implies, vec![*guard, term]));
                    let term = guards.iter().fold(terms_of(&known, op)?[0], implied);
                    self.assertions.push(Assertion { term, place: op.place() });
                    continue;
                }
                (ops::SMT_CONSTANT | ops::SMT_INT_CONSTANT, _, Some(number)) => Term::Number(number),
                (_, Some(operator), _) => Term::Apply(operator, terms_of(&known, op)?),
                (name, ..) => {
                    let help = "constraints are evaluated on integers and Booleans, not solved: make an unknown a knob";
                    return Err(op.error(format!("`{name}` cannot be evaluated")).with_help(help));
                }
            };
            known.insert(op.result(0), self.push(term));
        }
        terms_of(&known, body.terminator().expect("the verifier demands a terminator"))
    }

    /// The value of each term, as far as it follows from `inputs`.
    pub fn evaluate(&self, inputs: &[Option<i64>]) -> Vec<Option<i64>> {
        let mut values: Vec<Option<i64>> = Vec::with_capacity(self.terms.len());
        for term in &self.terms {
            values.push(match term {
                Term::Unknown => None,
                Term::Input(input) => inputs[*input],
                Term::Number(number) => Some(*number),
                Term::Apply(operator, operands) => {
                    operator.apply(&Vec::from_iter(operands.iter().map(|at| values[*at])))
                }
            });
        }
        values
    }

    /// The inputs that a term depends on.
    pub fn inputs_of(&self, term: usize) -> BTreeSet<usize> {
        let (mut pending, mut inputs) = (BTreeSet::from([term]), BTreeSet::new());
        while let Some(term) = pending.pop_last() {
            match &self.terms[term] {
                Term::Input(input) => inputs.extend([*input]),
                Term::Apply(_, operands) => pending.extend(operands),
                Term::Unknown | Term::Number(_) => {}
            }
        }
        inputs
    }
}
