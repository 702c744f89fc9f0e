//! Which values follow from a function's weights alone: its tensor constants, but for those of one repeated element.

use crate::mlir::{Block, Mixed, Op, Trait, Value};
use crate::ops;
use rustc_hash::FxHashMap;

/// What is computed from weights is worth keeping if it is at most this many times their size, as Winograd's filters are.
const GROWTH: i64 = 4;

/// The counter of a loop with constant bounds.
#[derive(Clone, Copy, PartialEq)]
pub struct Counter {
    /// The induction variable.
    pub value: Value,
    /// Its first value.
    pub start: i64,
    /// The distance from one value to the next.
    pub step: i64,
    /// How many values it takes.
    pub trips: i64,
}

/// What a value that is known before any call depends on.
#[derive(Clone, Default)]
pub struct Dependencies {
    /// The weights.
    pub weights: Vec<Value>,
    /// The counters, outermost first.
    pub counters: Vec<Counter>,
}

/// The values of a function that are known before any call.
#[derive(Default)]
pub struct Constants {
    origins: FxHashMap<Value, Dependencies>,
    counters: Vec<Counter>,
    /// The values that follow from weights and that the rest of the function uses, in the order of those uses.
    pub used: Vec<Value>,
}

/// The size of a tensor with a static shape, in bits.
fn bits(value: Value) -> Option<i64> {
    let ty = value.ty();
    if !ty.is_tensor() {
        return None;
    }
    ty.static_shape()?.into_iter().try_fold(i64::from(ty.element().bits()?), i64::checked_mul)
}

impl Constants {
    /// Looks through `function` and its loops.
    pub fn of(function: Op) -> Constants {
        let mut constants = Constants::default();
        if function.find_all(ops::ARITH_CONSTANT).into_iter().any(|op| op.result(0).weights().is_some()) {
            function.blocks().into_iter().for_each(|block| constants.visit(block));
        }
        constants
    }

    /// What `value` depends on, if it is known. In a function without weights, nothing is.
    pub fn origin(&self, value: Value) -> Option<&Dependencies> {
        self.origins.get(&value)
    }

    /// Whether `value` is a tensor that follows from weights, and is small enough to be kept for all its counters.
    pub fn is_worth_keeping(&self, value: Value) -> bool {
        let Some(origin) = self.origin(value) else { return false };
        let Some(one_copy) = bits(value) else { return false };
        let all_copies = origin.counters.iter().try_fold(one_copy, |bits, counter| bits.checked_mul(counter.trips));
        let weights: i64 = origin.weights.iter().copied().filter_map(bits).sum();
        all_copies.is_some_and(|bits| bits > 0 && bits <= GROWTH * weights)
    }

    fn visit(&mut self, block: Block) {
        for op in block.ops() {
            if let Some(origin) = self.origin_of(op) {
                self.origins.extend(op.results().into_iter().map(|result| (result, origin.clone())));
                continue;
            }
            // What a branch guards may be undefined without it, so only loops are entered.
            let is_loop = matches!(op.name(), ops::SCF_FOR | ops::SCF_FORALL);
            let has_weights = |value: &Value| self.origins.get(value).is_some_and(|origin| !origin.weights.is_empty());
            let operands = if is_loop { op.operands() } else { op.captures() };
            self.used.extend(operands.into_iter().filter(has_weights));
            if is_loop {
                self.visit_loop(op);
            }
        }
    }

    fn visit_loop(&mut self, op: Op) {
        let body = op.body().expect("a loop has a body");
        for (value, range) in body.args().into_iter().zip(op.loop_ranges()) {
            let [Some(start), Some(end), Some(step @ 1..)] = range.map(Mixed::constant) else { continue };
            if value.ty().is_index()
                && let Some(span) = end.checked_sub(start)
            {
                let counter = Counter { value, start, step, trips: num_integer::div_ceil(span.max(0), step) };
                self.counters.push(counter);
                self.origins.insert(value, Dependencies { weights: Vec::new(), counters: vec![counter] });
            }
        }
        self.visit(body);
    }

    /// What the results of `op` depend on, if it is pure and all that it uses is known.
    fn origin_of(&self, op: Op) -> Option<Dependencies> {
        let result = *op.results().first()?;
        if !op.operands().iter().all(|operand| self.origins.contains_key(operand)) || !is_pure(op) {
            return None;
        }
        let mut origin = Dependencies::default();
        if result.weights().is_some() {
            origin.weights.push(result);
        }
        for value in op.captures() {
            let Dependencies { weights, counters } = self.origins.get(&value)?;
            extend_with_new(&mut origin.weights, weights);
            extend_with_new(&mut origin.counters, counters);
        }
        origin.counters.sort_by_cached_key(|own| self.counters.iter().rposition(|other| other == own));
        Some(origin)
    }
}

fn is_pure(op: Op) -> bool {
    // The last two do not declare that they have no effects on tensors.
    op.has(Trait::Pure) || op.is(ops::BUFFERIZATION_ALLOC_TENSOR) || op.name().starts_with("linalg.winograd")
}

fn extend_with_new<T: Copy + PartialEq>(list: &mut Vec<T>, more: &[T]) {
    for item in more {
        if !list.contains(item) {
            list.push(*item);
        }
    }
}
