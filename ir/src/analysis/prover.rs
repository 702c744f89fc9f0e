//! What holds at one point of a function, on any input: for rewrites, which may not assume that indices behave.

use super::facts::{Facts, Form, above, at_least, equal};
use super::ranges::Dim;
use super::wrapping::width;
use crate::mlir::{Op, Value};
use crate::ops;

/// Answers questions about integers from the loops and branches around an op, and the ranges of some arguments.
pub struct Prover(Facts);

impl Prover {
    /// What is known where `op` stands. `ranges` gives the ranges of some arguments of type `index`.
    pub fn at(op: Op, ranges: &[(Value, Dim)]) -> Prover {
        let mut facts = Facts::default();
        facts.wraps = true;
        for (value, dim) in ranges {
            let size = facts.unknown();
            facts.assume_range(&size, *dim);
            facts.define((*value, None), size);
        }
        let mut inner = op;
        while let Some(outer) = inner.parent() {
            let block = inner.block().expect("it has a parent");
            if outer.is(ops::SCF_IF) {
                facts.assume_condition(outer.operand(0), outer.body() == Some(block));
            }
            // A loop whose body runs has a trip.
            for (variable, range) in block.args().into_iter().zip(outer.loop_ranges()) {
                if range.iter().any(|bound| bound.constant().is_none()) {
                    facts.index(variable);
                }
            }
            inner = outer;
        }
        Prover(facts)
    }

    /// An integer, as a signed number.
    pub fn number(&mut self, value: Value) -> Form {
        self.0.index(value)
    }

    /// One size of a tensor or memref.
    pub fn size(&mut self, shaped: Value, axis: usize) -> Form {
        self.0.size(shaped, axis)
    }

    /// The results of the map of an op of the affine dialect.
    pub fn mapped(&mut self, op: Op) -> Vec<Form> {
        self.0.mapped(op, "map", &op.operands())
    }

    /// Whether `high >= low` always.
    pub fn at_least(&self, high: &Form, low: &Form) -> bool {
        self.0.proves(at_least(high, low))
    }

    /// Whether the end of a loop never lies before its start.
    pub fn runs_forward(&mut self, counted_loop: Op) -> bool {
        self.0.loop_range(counted_loop, 0).is_some_and(|[start, end, _]| self.at_least(&end, &start))
    }

    /// The most that an index can be.
    pub fn most(&mut self, value: Value) -> Option<i64> {
        let form = self.0.index(value);
        self.0.maximum(&form)
    }

    /// What an `arith.cmpi` always gives.
    pub fn decide(&mut self, comparison: Op) -> Option<bool> {
        [true, false].into_iter().find(|outcome| {
            let ways = self.0.ways(comparison, !outcome);
            ways.is_some_and(|ways| ways.into_iter().all(|way| !self.0.allow(way)))
        })
    }
}

impl Facts {
    /// The ways in which an `arith.cmpi` gives `outcome`, each a list of conditions.
    fn ways(&mut self, comparison: Op, outcome: bool) -> Option<Vec<Vec<Form>>> {
        width(comparison.operand(0))?;
        let [a, b] = [0, 1].map(|position| self.index(comparison.operand(position)));
        // MLIR numbers them eq, ne, then lt, le, gt, ge with signs, and the same four without.
        let predicate = comparison.int("predicate")?;
        if predicate < 2 {
            let differ = vec![vec![above(&a, &b)], vec![above(&b, &a)]];
            return Some(if (predicate == 0) == outcome { vec![equal(a, b).to_vec()] } else { differ });
        }
        let holds = match (predicate - 2) % 4 {
            0 => above(&b, &a),
            1 => at_least(&b, &a),
            2 => above(&a, &b),
            _ => at_least(&a, &b),
        };
        // An unsigned comparison is a signed one only if neither side is negative.
        let is_unsigned = predicate >= 6;
        if is_unsigned && !(self.proves(a) && self.proves(b)) {
            return None;
        }
        let condition = if outcome { holds } else { above(0, holds) };
        Some(vec![vec![condition]])
    }

    /// Assumes that an `i1` has the value `outcome`, as far as comparisons and their combinations show what that means.
    fn assume_condition(&mut self, condition: Value, outcome: bool) {
        let Some(op) = condition.def() else { return };
        match (op.name(), outcome) {
            (ops::ARITH_ANDI, true) | (ops::ARITH_ORI, false) => {
                op.operands().into_iter().for_each(|part| self.assume_condition(part, outcome));
            }
            (ops::ARITH_XORI, _) if op.operand(1).constant_int().is_some_and(|bit| bit != 0) => {
                self.assume_condition(op.operand(0), !outcome);
            }
            (ops::ARITH_CMPI, _) => match &self.ways(op, outcome).unwrap_or_default()[..] {
                [] => {}
                [way] => self.assume(way.clone()),
                ways => self.assume_one_of(ways.concat()),
            },
            _ => {}
        }
    }
}
