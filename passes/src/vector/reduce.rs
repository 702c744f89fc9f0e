//! Computes a reduction on registers, in one of two ways.
//!
//! ```text
//! in lanes:       sum[j] += a[k] * b[k][j]   =>   for each k:  %sum = %sum + splat(a[k]) * (row k of b)
//! across lanes:   sum += a[k]                =>   add the registers of a, then the halves of that until one lane is left
//! ```

use super::dots::{Dot, Narrow};
use super::lanes::{self, Lanes, Layout, count_of};
use super::reduction::{Factor, Reduction};
use super::selector::{Held, Selector};
use crate::spelled::CombiningKind;
use sched_ir::body::neutral;
use sched_ir::{Attr, Block, OpName, Type, Value, ops};
use sched_machine::Numerics;
use std::ops::Range;
use std::rc::Rc;

/// How many independent sums the terms of one result go into, which hides the latency of adding.
const CHAINS: usize = 4;

/// Computes the registers of `result`, which is that of `reduction`.
pub(super) fn reduce(selector: &mut Selector, reduction: &Reduction, result: Value) -> Held {
    let element = result.ty().element();
    let combiner = reduction.kind.combiner(element);
    let must_keep_order = selector.target.numerics == Numerics::Strict && element.is_float();
    let mut fold = Fold {
        selector,
        reduction,
        block: result.block(),
        element,
        combiner,
        neutral: neutral(combiner, element).expect("every combining kind has one"),
        terms: reduction.reduced_shape().iter().product(),
    };
    if reduction.is_horizontal() && !must_keep_order { fold.across_lanes() } else { fold.in_lanes(result) }
}

/// A reduction while it is rewritten.
struct Fold<'f, 't> {
    selector: &'f mut Selector<'t>,
    reduction: &'f Reduction,
    block: Block,
    /// The element type of the result.
    element: Type,
    combiner: OpName,
    /// The value that leaves another unchanged when the two are combined.
    neutral: Attr,
    /// How many terms each element of the result has.
    terms: i64,
}

/// One register of a result, while its terms are added.
struct Accumulator {
    sum: Value,
    /// The first term that it lacks. A dot product adds several at once.
    next_term: i64,
}

impl Fold<'_, '_> {
    /// Has each lane accumulate one result, term by term. All registers advance together, which hides latency.
    fn in_lanes(&mut self, result: Value) -> Held {
        let layout = self.selector.layout_of(result);
        let mut accumulators = Vec::new();
        for lanes in &layout.pieces {
            let sum = match self.reduction.initial {
                Some(initial) => self.selector.piece(initial, lanes),
                None => self.neutral_register(lanes.len()),
            };
            accumulators.push(Accumulator { sum, next_term: 0 });
        }
        for term in 0..self.terms {
            for (accumulator, lanes) in accumulators.iter_mut().zip(&layout.pieces) {
                if accumulator.next_term > term {
                    continue;
                }
                *accumulator = match self.add_dot_product(accumulator.sum, lanes, term) {
                    Some(advanced) => advanced,
                    None => self.add_term(accumulator.sum, lanes, term),
                };
            }
        }
        Held { layout, registers: accumulators.iter().map(|accumulator| accumulator.sum).collect() }
    }

    /// Adds one term to `sum`, which holds the elements `lanes` of the result.
    fn add_term(&mut self, sum: Value, lanes: &Lanes, term: i64) -> Accumulator {
        let points = self.reduction.points(lanes, term);
        let value = self.terms_at(&points);
        let is_first = self.reduction.initial.is_none() && term == 0;
        let combined = if is_first { value } else { self.combine(sum, value) };
        let conditions = self.mask_conditions(&points);
        Accumulator { sum: self.selector.emitter.choose(self.block, &conditions, combined, sum), next_term: term + 1 }
    }

    /// Adds several terms, from `first` on, in one instruction, if the CPU has one for them.
    fn add_dot_product(&mut self, sum: Value, lanes: &Lanes, first: i64) -> Option<Accumulator> {
        let reduction = self.reduction;
        // A mask that is a box, and is the same at the first and the last term of a lane, is so for all of them.
        let conditions = self.mask_conditions(&reduction.points(lanes, first));
        let at_last_term = self.mask_conditions(&reduction.points(lanes, self.terms - 1));
        let is_mask_steady = conditions == at_last_term && reduction.mask.is_none_or(is_box_mask);
        if reduction.kind != CombiningKind::Add || !is_mask_steady || self.element.bits() != Some(32) {
            return None;
        }
        let one_term = self.narrow_factors(lanes, first..first + 1)?;
        let dot = Dot::best(&self.selector.target.cpu, &one_term, self.terms - first)?;
        let next_term = first + dot.terms;
        let factors = self.narrow_factors(lanes, first..next_term)?;
        let total = self.selector.add_dot(self.block, &dot, sum, factors);
        Some(Accumulator { sum: self.selector.emitter.choose(self.block, &conditions, total, sum), next_term })
    }

    /// The narrow factors of some terms of the elements `lanes` of the result, with the terms of each lane together.
    fn narrow_factors(&self, lanes: &Lanes, terms: Range<i64>) -> Option<[Narrow; 2]> {
        let mut points = Lanes::new();
        for lane in lanes {
            points.extend(terms.clone().map(|term| lane.map(|result| self.reduction.point(result, term))));
        }
        let elements = |factor: &Factor| self.reduction.elements(factor, &points);
        let factors = match &self.reduction.factors[..] {
            [left, right] => [(left.value, elements(left)), (right.value, elements(right))],
            [product] => self.selector.factors_of(product.value, elements(product))?,
            _ => return None,
        };
        self.selector.narrow_factors(factors)
    }

    /// Has the lanes hold terms of one result. Whole registers are combined first, and then the lanes of the last one.
    fn across_lanes(&mut self) -> Held {
        let full_width = self.selector.width(self.element);
        let terms = Layout::rows(&self.reduction.reduced_shape(), full_width);
        let width = terms.pieces[0].len();
        let neutral = self.neutral_register(width);
        let count = self.reduction.result_count();
        let partial_sums: Vec<_> = (0..count).map(|result| self.partial_sums(result, &terms, neutral)).collect();

        let layout = Layout::runs(count, count, width.min(full_width));
        let mut registers = Vec::new();
        for lanes in &layout.pieces {
            let own = lanes.iter().map(|lane| lane.map_or(neutral, |result| partial_sums[result as usize])).collect();
            let mut totals = self.combine_lanes(own);
            if let Some(initial) = self.reduction.initial {
                let initial = self.selector.piece(initial, lanes);
                totals = self.combine(initial, totals);
            }
            registers.push(totals);
        }
        Held { layout: Rc::new(layout), registers }
    }

    /// Combines all terms of one element of the result into one register, which is as wide as `neutral`.
    fn partial_sums(&mut self, result: i64, terms: &Layout, neutral: Value) -> Value {
        let mut chains: Vec<Value> = Vec::new();
        for (position, lanes) in terms.pieces.iter().enumerate() {
            let mut points = lanes::map(lanes, |term| self.reduction.point(result, term));
            points.resize(count_of(neutral), None);
            let mut conditions = self.mask_conditions(&points);
            conditions.extend(self.selector.emitter.constant_condition(self.block, &lanes::in_use(&points)));
            let value = self.terms_at(&points);
            let value = self.selector.emitter.choose(self.block, &conditions, value, neutral);
            match chains.get_mut(position % CHAINS) {
                Some(sum) => *sum = self.combine(*sum, value),
                None => chains.push(value),
            }
        }
        while chains.len() > 1 {
            let join = |pair: &[Value]| if let [left, right] = *pair { self.combine(left, right) } else { pair[0] };
            chains = chains.chunks(2).map(join).collect();
        }
        chains[0]
    }

    /// Gives one lane for each register, with the total of its lanes. Each step halves the lanes of every sum, and puts
    /// two registers into one for as long as there are several.
    fn combine_lanes(&mut self, mut registers: Vec<Value>) -> Value {
        let mut lanes_per_sum = count_of(registers[0]);
        while lanes_per_sum > 1 {
            registers = registers.chunks(2).map(|pair| self.halve_sums(pair, lanes_per_sum)).collect();
            lanes_per_sum /= 2;
        }
        registers[0]
    }

    /// Combines the lower half of the lanes of each sum in `registers` with the upper half, into one register.
    fn halve_sums(&mut self, registers: &[Value], lanes_per_sum: usize) -> Value {
        let mut halves = [Vec::new(), Vec::new()];
        for register in registers {
            for lane in 0..count_of(*register) {
                halves[2 * lane / lanes_per_sum % 2].push(Some((*register, lane)));
            }
        }
        let [low, high] = halves.map(|sources| self.selector.emitter.gather(self.block, &sources));
        self.combine(low, high)
    }

    fn combine(&self, sum: Value, term: Value) -> Value {
        self.selector.emitter.builder(self.block).apply(self.combiner, &[sum, term])
    }

    fn neutral_register(&mut self, count: usize) -> Value {
        self.selector.emitter.constant_lanes(self.block, &[self.neutral], count)
    }

    /// The conditions under which the terms at these points count.
    fn mask_conditions(&mut self, points: &Lanes) -> Vec<Value> {
        self.reduction.mask.map_or_default(|mask| self.selector.conditions(mask, points))
    }

    /// The terms at these points of the iteration space.
    fn terms_at(&mut self, points: &Lanes) -> Value {
        let widen = if self.element.is_float() { ops::ARITH_EXTF } else { ops::ARITH_EXTSI };
        let multiply = CombiningKind::Mul.combiner(self.element);
        let mut product = None;
        for factor in &self.reduction.factors {
            let piece = self.selector.piece(factor.value, &self.reduction.elements(factor, points));
            let piece = self.selector.emitter.cast_lanes(self.block, widen, piece, self.element);
            product = Some(match product {
                Some(earlier) => self.selector.emitter.builder(self.block).apply(multiply, &[earlier, piece]),
                None => piece,
            });
        }
        product.expect("there is a factor")
    }
}

/// Whether `mask` is true just below one bound on each axis.
fn is_box_mask(mask: Value) -> bool {
    mask.def().is_some_and(|op| matches!(op.name(), ops::VECTOR_CREATE_MASK | ops::VECTOR_CONSTANT_MASK))
}
