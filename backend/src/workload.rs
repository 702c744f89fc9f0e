//! How much arithmetic a payload does.

use crate::signature::Element;
use sched_interpreter::ir::{Op, Value};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// A maximum, a subtraction, an exponential, a sum and a division.
const SOFTMAX_OPERATIONS: f64 = 5.0;

/// Stands in for a dynamic size in the depth.
const GUESSED_SIZE: f64 = 32.0;

/// The size of a payload's computation, counted before any schedule.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workload {
    /// Arithmetic operations: a multiply-add is two, and `exp` or `max` is one. `None` if a trip
    /// count is known only at run time.
    pub operations: Option<f64>,
    /// The type in which most of them are done.
    pub element: Option<Element>,
    /// The summed lengths of all reductions and loops: how many roundings may lie behind one result. A
    /// reduction in a finer type counts for less, by the square of the ratio of its epsilon to `epsilon`.
    pub depth: f64,
    /// The largest epsilon of the float types that are computed in. The cast of a finished result is left out.
    pub epsilon: f64,
}

impl Workload {
    /// Counts what `function` does, with the functions that it calls.
    pub fn of(function: Op) -> Workload {
        Workload::with_sizes(function, &mut |_, _| None)
    }

    /// The same, where `size_of` knows dynamic sizes of values by their axis.
    pub(crate) fn with_sizes(function: Op, size_of: &mut dyn FnMut(Value, usize) -> Option<i64>) -> Workload {
        let mut counter = Counter {
            by_element: Vec::new(),
            known: true,
            depth: 1.0,
            variance: 0.0,
            epsilon: 0.0,
            callers: Vec::new(),
            size_of,
        };
        counter.inside(function, 1.0);
        let most = counter.by_element.iter().max_by(|a, b| a.1.total_cmp(&b.1));
        Workload {
            operations: counter.known.then(|| counter.by_element.iter().map(|(_, count)| count).sum()),
            element: most.map(|(element, _)| *element),
            depth: counter.depth + if counter.epsilon > 0.0 { counter.variance / counter.epsilon.powi(2) } else { 0.0 },
            epsilon: counter.epsilon,
        }
    }

    /// The time after which a call is taken to be stuck: no kernel needs a tenth of a microsecond an operation.
    pub fn longest_call(&self) -> Duration {
        Duration::from_secs_f64(self.operations.map_or(3600.0, |operations| 60.0 + operations * 1e-7).min(1e6))
    }
}

/// Whether `op` narrows a value that is then only returned, so that nothing magnifies its rounding.
fn is_last_cast(op: Op) -> bool {
    fn is_only_returned(value: Value) -> bool {
        value.uses().into_iter().all(|(user, position)| match (user.name(), user.parent()) {
            ("func.return", Some(function)) => !is_called(function),
            ("linalg.yield", Some(owner)) => {
                let is_parallel = owner.structure().is_some_and(|structure| !structure.reductions.contains(&true));
                is_parallel && owner.results().get(position).copied().is_some_and(is_only_returned)
            }
            ("tensor.expand_shape" | "tensor.collapse_shape", _) => is_only_returned(user.result(0)),
            _ => false,
        })
    }
    op.is("arith.truncf") && is_only_returned(op.result(0))
}

fn is_called(function: Op) -> bool {
    let calls = function.parent().map_or_default(|module| module.find_all("func.call"));
    calls.iter().any(|call| call.text("callee") == function.text("sym_name"))
}

struct Counter<'a> {
    size_of: &'a mut dyn FnMut(Value, usize) -> Option<i64>,
    by_element: Vec<(Element, f64)>,
    known: bool,
    depth: f64,
    /// The sum, over all steps of reductions, of the squared epsilon.
    variance: f64,
    epsilon: f64,
    callers: Vec<Op>,
}

impl Counter<'_> {
    fn shape(&mut self, value: Value) -> Vec<Option<i64>> {
        let sizes = value.ty().shape().into_iter().enumerate();
        sizes.map(|(axis, size)| size.or_else(|| (self.size_of)(value, axis))).collect()
    }

    fn inside(&mut self, parent: Op, times: f64) {
        for op in parent.blocks().into_iter().flat_map(|block| block.ops()) {
            self.op(op, times);
        }
    }

    fn op(&mut self, op: Op, times: f64) {
        if let Some(structure) = op.structure() {
            let extent = |dim| structure.axes_of(dim).find_map(|(operand, axis)| self.shape(operand)[axis]);
            let extents: Vec<_> = (0..structure.reductions.len()).map(extent).collect();
            let reduced = extents.iter().zip(&structure.reductions).filter(|(_, reduces)| **reduces);
            let length = self.product(reduced.map(|(extent, _)| *extent));
            self.reduction(&structure.operands[structure.input_count..], length);
            let trips = self.product(extents);
            return self.inside(op, times * trips);
        }
        match op.name() {
            "linalg.softmax" => {
                let shape = self.shape(op.operand(0));
                let length = self.product([shape[op.int("dimension").unwrap_or(0) as usize]]);
                self.reduction(&op.operands(), length);
                self.arithmetic(op, op.operand(0), times * SOFTMAX_OPERATIONS);
            }
            "vector.fma" | "math.fma" | "vector.outerproduct" => self.arithmetic(op, op.result(0), times * 2.0),
            "vector.reduction" | "vector.multi_reduction" | "vector.contract" => {
                let length = self.product(op.operand(0).ty().shape());
                self.reduction(&op.results(), length);
                self.known &= !op.is("vector.contract");
                let results = self.product(op.result(0).ty().shape());
                self.arithmetic(op, op.result(0), times * length / results);
            }
            "func.call" => match op.attr("callee").and_then(|callee| op.lookup(callee)) {
                Some(callee) if !self.callers.contains(&callee) => {
                    self.callers.push(callee);
                    self.inside(callee, times);
                    self.callers.pop();
                }
                _ => self.known = false,
            },
            "scf.for" | "scf.forall" | "scf.parallel" | "scf.while" | "affine.for" | "affine.parallel" => {
                let trips = self.product([op.trip_count()]);
                self.depth += trips;
                self.inside(op, times * trips);
            }
            "cf.br" | "cf.cond_br" | "cf.switch" => self.known = false,
            _ if matches!(op.dialect(), "arith" | "math") => {
                // A constant has no operand, and a cast has one.
                let computes = op.dialect() == "math" || op.operands().len() > 1 || op.is("arith.negf");
                self.arithmetic(op, op.result(0), if computes { times } else { 0.0 });
            }
            _ => self.inside(op, times),
        }
    }

    /// Counts the roundings of `accumulators`. Even an op that has none, or only copies, counts for one.
    fn reduction(&mut self, accumulators: &[Value], length: f64) {
        let epsilon = accumulators.iter().filter_map(|sum| Element::of(sum.ty())?.epsilon()).fold(0.0, f64::max);
        self.depth += 1.0;
        self.variance += (length - 1.0).max(0.0) * epsilon * epsilon;
    }

    fn arithmetic(&mut self, op: Op, like: Value, times: f64) {
        let Some(element) = Element::of(like.ty()).filter(|element| *element != Element::Index) else { return };
        if !op.is("arith.constant") && !op.is("arith.extf") && !is_last_cast(op) {
            self.epsilon = self.epsilon.max(element.epsilon().unwrap_or(0.0));
        }
        let shape = self.shape(like);
        let count = times * self.product(shape);
        match self.by_element.iter_mut().find(|(other, _)| *other == element) {
            Some((_, total)) => *total += count,
            None => self.by_element.push((element, count)),
        }
    }

    fn product(&mut self, sizes: impl IntoIterator<Item = Option<i64>>) -> f64 {
        let sizes: Vec<_> = sizes.into_iter().collect();
        self.known &= !sizes.contains(&None);
        sizes.into_iter().map(|size| size.map_or(GUESSED_SIZE, |size| size as f64)).product()
    }
}
