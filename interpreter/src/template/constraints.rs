//! Collects the constraints of a schedule into one formula over its knobs.

use super::Template;
use super::knobs::KNOB;
use crate::formula::{Operator, Term};
use crate::table::{Control, suppresses_failures, transform_op};
use rustc_hash::FxHashMap;
use sched_ir::{Block, Diagnostic, Op, Value, ops};

impl Template {
    /// Adds the constraints in `block` whose failure would end the schedule. Returns the terms of what it yields.
    /// `terms` has the term of each parameter so far, and `guards` are the terms that are true if the block runs.
    pub(super) fn constrain(
        &mut self,
        block: Block,
        terms: &mut FxHashMap<Value, usize>,
        guards: &[usize],
    ) -> Result<Vec<usize>, Diagnostic> {
        let unknown = self.formula.push(Term::Unknown);
        let terms_of = |terms: &FxHashMap<Value, usize>, values: Vec<Value>| {
            values.iter().map(|value| terms.get(value).copied().unwrap_or(unknown)).collect::<Vec<_>>()
        };
        for op in block.ops_before_terminator() {
            let operands = terms_of(terms, op.operands());
            let results = match transform_op(op).control {
                Some(Control::Constraint) => self.formula.add(op, &operands, guards)?,
                Some(Control::SelectedAlternative) => {
                    let selector = self.selector(op).map(|knob| self.formula.push(Term::Input(knob)));
                    for (region, number) in op.blocks().into_iter().zip(0..) {
                        let compared = vec![selector.unwrap_or(unknown), self.formula.push(Term::Number(number))];
                        let guard = self.formula.push(Term::Apply(Operator::Equal, compared));
                        self.constrain(region, terms, &[guards, &[guard]].concat())?;
                    }
                    Vec::new()
                }
                Some(Control::Include | Control::Sequence) if !suppresses_failures(op) => {
                    let callee = op.attr("target").map_or(Some(op), |target| op.lookup(target));
                    let Some(body) = callee.and_then(Op::body) else { continue };
                    terms.extend(body.args().into_iter().zip(operands));
                    self.constrain(body, terms, guards)?
                }
                _ => Vec::from_iter(self.parameter_term(op).map(|term| self.formula.push(term))),
            };
            terms.extend(op.results().into_iter().zip(results));
        }
        Ok(terms_of(terms, block.yielded()))
    }

    /// The term for the result of a knob op or of a constant parameter.
    fn parameter_term(&self, op: Op) -> Option<Term> {
        match op.name() {
            KNOB => self.knob_named(op.text("name")).map(Term::Input),
            ops::TRANSFORM_PARAM_CONSTANT => match self.knobs.iter().position(|knob| knob.place == op.place()) {
                Some(knob) => Some(Term::Input(knob)),
                None => op.int("value").map(Term::Number),
            },
            _ => None,
        }
    }
}
