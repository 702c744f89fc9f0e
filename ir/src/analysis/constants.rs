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
    /// The distance between two.
    pub step: i64,
    /// How many it has.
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
    /// Those with weights behind them that the rest of the function uses, in the order of those uses.
    pub used: Vec<Value>,
}

fn bits(value: Value) -> Option<i64> {
    let ty = Some(value.ty()).filter(|ty| ty.is_tensor())?;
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
        let fits = |origin: &Dependencies| {
            let all = origin.counters.iter().try_fold(bits(value)?, |bits, counter| bits.checked_mul(counter.trips))?;
            Some(all > 0 && all <= GROWTH * origin.weights.iter().copied().filter_map(bits).sum::<i64>())
        };
        self.origin(value).and_then(fits) == Some(true)
    }

    fn visit(&mut self, block: Block) {
        for op in block.ops() {
            if let Some(origin) = self.origin_of(op) {
                self.origins.extend(op.results().into_iter().map(|result| (result, origin.clone())));
                continue;
            }
            // What a branch guards may be undefined without it, so only loops are entered.
            let body = op.body().filter(|_| matches!(op.name(), ops::SCF_FOR | ops::SCF_FORALL));
            let has_weights = |value: &Value| self.origins.get(value).is_some_and(|origin| !origin.weights.is_empty());
            let operands = if body.is_some() { op.operands() } else { op.captures() };
            self.used.extend(operands.into_iter().filter(has_weights));
            let Some(body) = body else { continue };
            for (value, range) in body.args().into_iter().zip(op.loop_ranges()) {
                let [Some(start), Some(end), Some(step @ 1..)] = range.map(Mixed::constant) else { continue };
                let Some(span) = end.checked_sub(start).filter(|_| value.ty().is_index()) else { continue };
                let counter = Counter { value, start, step, trips: num_integer::div_ceil(span.max(0), step) };
                self.counters.push(counter);
                self.origins.insert(value, Dependencies { weights: Vec::new(), counters: vec![counter] });
            }
            self.visit(body);
        }
    }

    fn origin_of(&self, op: Op) -> Option<Dependencies> {
        // These do not declare that they have no effects on tensors.
        let is_pure = || {
            op.has(Trait::Pure) || op.is(ops::BUFFERIZATION_ALLOC_TENSOR) || op.name().starts_with("linalg.winograd")
        };
        let result = *op.results().first()?;
        (op.operands().iter().all(|operand| self.origins.contains_key(operand)) && is_pure()).then_some(())?;
        let mut origin =
            Dependencies { weights: Vec::from_iter(result.weights().map(|_| result)), counters: Vec::new() };
        for value in op.captures() {
            let Dependencies { weights, counters } = self.origins.get(&value)?;
            origin.weights.extend(Vec::from_iter(weights.iter().filter(|new| !origin.weights.contains(new))));
            origin.counters.extend(Vec::from_iter(counters.iter().filter(|new| !origin.counters.contains(new))));
        }
        origin.counters.sort_by_cached_key(|own| self.counters.iter().rposition(|other| other == own));
        Some(origin)
    }
}
