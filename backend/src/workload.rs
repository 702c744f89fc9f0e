//! How much arithmetic a payload does.

use crate::signature::Element;
use sched_interpreter::ir::Op;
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
    /// The summed lengths of all reductions and loops: how many roundings may lie behind one result.
    pub depth: f64,
    /// The largest epsilon of the float types that are computed in.
    pub epsilon: f64,
}

impl Workload {
    /// Counts what `function` does, with the functions that it calls.
    pub fn of(function: Op) -> Workload {
        let mut counter =
            Counter { by_element: Vec::new(), known: true, depth: 1.0, epsilon: 0.0, callers: Vec::new() };
        counter.inside(function, 1.0);
        let most = counter.by_element.iter().max_by(|a, b| a.1.total_cmp(&b.1));
        Workload {
            operations: counter.known.then(|| counter.by_element.iter().map(|(_, count)| count).sum()),
            element: most.map(|(element, _)| *element),
            depth: counter.depth,
            epsilon: counter.epsilon,
        }
    }

    /// The time after which a call is taken to be stuck: no kernel needs a tenth of a microsecond an operation.
    pub fn longest_call(&self) -> Duration {
        Duration::from_secs_f64(self.operations.map_or(3600.0, |operations| 60.0 + operations * 1e-7).min(1e6))
    }
}

struct Counter {
    by_element: Vec<(Element, f64)>,
    known: bool,
    depth: f64,
    epsilon: f64,
    callers: Vec<Op>,
}

impl Counter {
    fn inside(&mut self, parent: Op, times: f64) {
        for op in parent.blocks().into_iter().flat_map(|block| block.ops()) {
            self.op(op, times);
        }
    }

    fn op(&mut self, op: Op, times: f64) {
        if let Some(structure) = op.structure() {
            let extents = structure.extents();
            let reduced = extents.iter().zip(&structure.reductions).filter(|(_, reduces)| **reduces);
            self.depth += self.product(reduced.map(|(extent, _)| *extent));
            let trips = self.product(extents);
            return self.inside(op, times * trips);
        }
        match op.name() {
            "linalg.softmax" => {
                let shape = op.operand(0).ty().shape();
                self.depth += self.product([shape[op.int("dimension").unwrap_or(0) as usize]]);
                self.arithmetic(op, op.operand(0).ty(), times * SOFTMAX_OPERATIONS);
            }
            "vector.fma" | "math.fma" | "vector.outerproduct" => self.arithmetic(op, op.result(0).ty(), times * 2.0),
            "vector.reduction" | "vector.multi_reduction" | "vector.contract" => {
                let (input, result) = (op.operand(0).ty(), op.result(0).ty());
                let length = self.product(input.shape());
                self.depth += length;
                self.known &= !op.is("vector.contract");
                self.arithmetic(op, result.element(), times * length);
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
                self.arithmetic(op, op.result(0).ty(), if computes { times } else { 0.0 });
            }
            _ => self.inside(op, times),
        }
    }

    fn arithmetic(&mut self, op: Op, ty: sched_interpreter::ir::Type, times: f64) {
        let Some(element) = Element::of(ty).filter(|element| *element != Element::Index) else { return };
        if !op.is("arith.constant") && !op.is("arith.extf") {
            self.epsilon = self.epsilon.max(element.epsilon().unwrap_or(0.0));
        }
        let count = times * self.product(ty.shape());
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
