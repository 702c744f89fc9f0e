//! How much arithmetic a payload does.

use rustc_hash::FxHashSet;
use sched_ir::{Attr, Block, Constants, Element, Numbers, Op, Place, Signature, Value, bounding_values, ops};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::time::Duration;

/// A maximum, a subtraction, an exponential, a sum and a division.
const SOFTMAX_OPERATIONS: f64 = 5.0;

/// Stands in for a dynamic size in the depth.
const GUESSED_SIZE: f64 = 32.0;

/// Where the trip counts of inner loops follow from a loop's variable, this many of its values stand for all.
const SAMPLES: i64 = 64;
/// The most combinations of sampled values in one loop nest.
const MOST_SAMPLES: i64 = 1 << 14;

/// A kind of arithmetic, which has a peak rate of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Arithmetic {
    /// The type of the results.
    pub element: Element,
    /// The type that the factors of its products are widened from, or else the same.
    pub factor: Element,
}

/// The size of a payload's live computation, counted before any schedule.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Workload {
    /// Arithmetic operations: a multiply-add is two, and `exp` or `max` is one. `None` if a trip
    /// count is known only at run time.
    pub operations: Option<f64>,
    /// How many of those are products with a zero that was inserted between the elements of a tensor, and their sums.
    #[serde(skip)]
    pub(crate) on_inserted_zeros: f64,
    /// The first op whose trip count is known only at run time.
    pub uncounted: Option<Place>,
    /// The kind of most operations.
    pub arithmetic: Option<Arithmetic>,
    /// The summed lengths of all reductions and loops: how many roundings may lie behind one result. A
    /// reduction in a finer type counts for less, by the square of the ratio of its epsilon to `epsilon`.
    pub depth: f64,
    /// The largest epsilon of the float types that are computed in. The cast of a finished result is left out.
    pub epsilon: f64,
}

impl Workload {
    /// Counts what a kernel does on arrays of the sizes in `signature`, and with these integer arguments.
    pub(crate) fn of(function: Op, signature: &Signature, integers: &[(usize, i64)]) -> Workload {
        let arguments = function.body_args();
        let mut numbers = signature.numbers(function);
        for (position, value) in integers {
            numbers = numbers.with(arguments[*position], *value);
        }
        let mut counter = Counter {
            numbers,
            bounding: bounding_values(function, true),
            constants: Constants::of(function),
            counts: BTreeMap::new(),
            on_inserted_zeros: 0.0,
            uncounted: None,
            samples: 1,
            depth: 1.0,
            variance: 0.0,
            epsilon: 0.0,
        };
        counter.inside(function, 1.0);
        let most = counter.counts.iter().max_by(|a, b| a.1.total_cmp(b.1));
        let reduction_depth = if counter.epsilon > 0.0 { counter.variance / counter.epsilon.powi(2) } else { 0.0 };
        Workload {
            operations: counter.uncounted.is_none().then(|| counter.counts.values().sum::<f64>().round()),
            on_inserted_zeros: counter.on_inserted_zeros,
            uncounted: counter.uncounted.and_then(Op::place),
            arithmetic: most.map(|(arithmetic, _)| *arithmetic),
            depth: counter.depth + reduction_depth,
            epsilon: counter.epsilon,
        }
    }

    /// Without the work on inserted zeros, which a kernel may skip. This is what a rate counts.
    pub(crate) fn useful(self) -> Workload {
        Workload {
            operations: self.operations.map(|count| (count - self.on_inserted_zeros).round()),
            on_inserted_zeros: 0.0,
            ..self
        }
    }

    /// The time after which a call is taken to be stuck: no kernel needs a tenth of a microsecond an operation.
    pub(crate) fn longest_call(&self) -> Duration {
        let seconds = self.operations.map_or(3600.0, |operations| 60.0 + operations * 1e-7);
        Duration::from_secs_f64(seconds.min(1e6))
    }
}

/// Whether `op` narrows a value that is then only returned, so that nothing magnifies its rounding.
fn is_last_cast(op: Op) -> bool {
    fn is_only_returned(value: Value) -> bool {
        value.uses().into_iter().all(|(user, position)| match (user.name(), user.parent()) {
            (ops::FUNC_RETURN, _) => true,
            (ops::LINALG_YIELD, Some(owner)) => {
                let is_parallel = owner.structure().is_some_and(|structure| !structure.reductions.contains(&true));
                is_parallel && owner.results().get(position).copied().is_some_and(is_only_returned)
            }
            (ops::TENSOR_EXPAND_SHAPE | ops::TENSOR_COLLAPSE_SHAPE, _) => is_only_returned(user.result(0)),
            _ => false,
        })
    }
    op.is(ops::ARITH_TRUNCF) && is_only_returned(op.result(0))
}

/// The narrow type from which the factors of a product in `block` are widened.
fn widened_factor(block: Block) -> Option<Element> {
    fn narrow(value: Value) -> Option<Element> {
        let op = value.def()?;
        match op.name() {
            ops::ARITH_EXTSI | ops::ARITH_EXTUI | ops::ARITH_EXTF => Element::of(op.operand(0).ty()),
            // A zero point can be taken out of the sum.
            ops::ARITH_SUBI => narrow(op.operand(0)),
            _ => None,
        }
    }
    let product = block.ops().into_iter().find(|op| matches!(op.name(), ops::ARITH_MULI | ops::ARITH_MULF))?;
    let left = narrow(product.operand(0))?;
    let right = narrow(product.operand(1))?;
    Some(std::cmp::max_by_key(left, right, |factor| factor.bytes()))
}

/// Walks a function and adds up its arithmetic. Each method takes how many `times` its op or block runs.
struct Counter {
    numbers: Numbers,
    /// The integers that the trip counts and the branches follow from.
    bounding: FxHashSet<Value>,
    constants: Constants,
    counts: BTreeMap<Arithmetic, f64>,
    on_inserted_zeros: f64,
    /// The first op that could not be counted.
    uncounted: Option<Op>,
    /// How often the present op is visited, once for each sample of the loops around it.
    samples: i64,
    depth: f64,
    /// The sum, over all steps of reductions, of the squared epsilon.
    variance: f64,
    epsilon: f64,
}

impl Counter {
    fn inside(&mut self, parent: Op, times: f64) {
        parent.blocks().into_iter().for_each(|block| self.block(block, times));
    }

    fn block(&mut self, block: Block, times: f64) {
        for op in block.ops() {
            // What follows from weights alone is computed at compile time. Its roundings still count.
            let is_folded = op.results().first().is_some_and(|result| self.constants.is_worth_keeping(*result));
            self.op(op, if is_folded { 0.0 } else { times });
        }
    }

    fn op(&mut self, op: Op, times: f64) {
        if let Some(structure) = op.structure() {
            let extents = self.numbers.extents(&structure);
            let length = self.product(op, structure.reduction_loops().map(|dim| extents[dim]));
            self.reduction(&structure.operands[structure.input_count..], length);
            let trips = self.product(op, extents);
            self.on_inserted_zeros += 2.0 * times * trips * share_of_inserted_zeros(op);
            return self.inside(op, times * trips);
        }
        match op.name() {
            ops::LINALG_SOFTMAX => {
                let axis = op.int("dimension").expect("a softmax has an axis");
                let size = self.numbers.size(op.operand(0), axis as usize);
                let length = self.product(op, [size]);
                self.reduction(&op.operands(), length);
                self.arithmetic(op, op.operand(0), times * SOFTMAX_OPERATIONS);
            }
            ops::VECTOR_FMA | ops::MATH_FMA | ops::VECTOR_OUTERPRODUCT => {
                self.arithmetic(op, op.result(0), times * 2.0)
            }
            ops::VECTOR_REDUCTION | ops::VECTOR_MULTI_REDUCTION | ops::VECTOR_CONTRACT => {
                let length = self.product(op, op.operand(0).ty().shape());
                self.reduction(&op.results(), length);
                let results = self.product(op, op.result(0).ty().shape());
                let each = if op.is(ops::VECTOR_CONTRACT) { 2.0 * terms_of(op) } else { length / results };
                self.arithmetic(op, op.result(0), times * each);
            }
            ops::TENSOR_GENERATE => {
                let shape = self.numbers.shape(op.result(0));
                let count = self.product(op, shape);
                self.inside(op, times * count);
            }
            ops::SCF_FOR | ops::SCF_FORALL | ops::SCF_PARALLEL | ops::AFFINE_FOR | ops::AFFINE_PARALLEL => {
                self.trips(op, 0, times)
            }
            ops::SCF_IF | ops::AFFINE_IF => self.branches(op, times),
            ops::SCF_WHILE => {
                let trips = self.product(op, [None]);
                self.depth += trips;
                self.inside(op, times * trips);
            }
            ops::FUNC_CALL | ops::LLVM_CALL if sched_ir::libm::is_math_call(op) => {
                self.arithmetic(op, op.result(0), times)
            }
            ops::FUNC_CALL | ops::CF_COND_BR | ops::CF_SWITCH => self.uncounted = self.uncounted.or(Some(op)),
            _ if matches!(op.dialect(), "arith" | "math") => {
                // A constant has no operand, and a cast has one.
                let computes = op.dialect() == "math" || op.operands().len() > 1 || op.is(ops::ARITH_NEGF);
                self.arithmetic(op, op.result(0), if computes { times } else { 0.0 });
            }
            _ => self.inside(op, times),
        }
    }

    /// Counts a loop from its variable at `position` inwards.
    fn trips(&mut self, op: Op, position: usize, times: f64) {
        let arguments = op.body_args();
        let carried = if op.name().ends_with("parallel") { 0 } else { op.results().len() };
        let variables = &arguments[..arguments.len() - carried];
        let Some(variable) = variables.get(position).copied() else {
            return self.inside(op, times);
        };
        let range = self.numbers.trips(variable);
        let trips = self.product(op, [range.map(|[.., trips]| trips)]);
        self.depth += trips / self.samples as f64;
        let (start, step, count) = match range {
            Some([start, step, count]) if count >= 1 && self.bounding.contains(&variable) => (start, step, count),
            _ => return self.trips(op, position + 1, times * trips),
        };

        // The work in the body depends on the variable, so count it at evenly spaced values.
        let outer_numbers = self.numbers.clone();
        let outer_samples = self.samples;
        let samples = count.min(SAMPLES).min(MOST_SAMPLES / outer_samples).max(1);
        self.samples *= samples;
        for sample in 0..samples {
            let trip = ((sample as f64 + 0.5) * trips / samples as f64) as i64;
            self.numbers = outer_numbers.clone().with(variable, start + trip * step);
            self.trips(op, position + 1, times * trips / samples as f64);
        }
        self.numbers = outer_numbers;
        self.samples = outer_samples;
    }

    /// Counts the branch that is taken. If that depends on data, it counts the one with less work.
    fn branches(&mut self, op: Op, times: f64) {
        let condition = if op.is(ops::SCF_IF) { self.numbers.integer(op.operand(0)) } else { None };
        let before = std::mem::take(&mut self.counts);
        let mut branch_counts = [BTreeMap::new(), BTreeMap::new()];
        for (block, counts) in op.blocks().into_iter().zip(&mut branch_counts) {
            self.block(block, times);
            *counts = std::mem::take(&mut self.counts);
        }
        let [then, otherwise] = branch_counts;
        let takes_then = match condition {
            Some(value) => value != 0,
            None => then.values().sum::<f64>() < otherwise.values().sum::<f64>(),
        };
        let taken = if takes_then { then } else { otherwise };
        self.counts = before;
        for (arithmetic, count) in taken {
            *self.counts.entry(arithmetic).or_default() += count;
        }
    }

    /// Counts the roundings of `accumulators`. Even an op that has none, or only copies, counts for one.
    fn reduction(&mut self, accumulators: &[Value], length: f64) {
        let epsilon = accumulators.iter().filter_map(|sum| Element::of(sum.ty())?.epsilon()).fold(0.0, f64::max);
        self.depth += 1.0 / self.samples as f64;
        self.variance += (length - 1.0).max(0.0) * epsilon * epsilon / self.samples as f64;
    }

    /// Counts `times` operations for each element of `like`, in its element type.
    fn arithmetic(&mut self, op: Op, like: Value, times: f64) {
        let Some(element) = Element::of(like.ty()).filter(|element| *element != Element::Index) else { return };
        if !op.is(ops::ARITH_CONSTANT) && !op.is(ops::ARITH_EXTF) && !is_last_cast(op) {
            self.epsilon = self.epsilon.max(element.epsilon().unwrap_or(0.0));
        }
        let factor = match op.parent().and_then(Op::structure) {
            Some(_) => op.block().and_then(widened_factor),
            None if op.is(ops::VECTOR_CONTRACT) => Element::of(op.operand(0).ty()),
            None => None,
        };
        let shape = self.numbers.shape(like);
        let count = times * self.product(op, shape);
        *self.counts.entry(Arithmetic { element, factor: factor.unwrap_or(element) }).or_default() += count;
    }

    /// Multiplies sizes. An unknown one is guessed, and marks `op` as not counted.
    fn product(&mut self, op: Op, sizes: impl IntoIterator<Item = Option<i64>>) -> f64 {
        let sizes: Vec<_> = sizes.into_iter().collect();
        if sizes.contains(&None) {
            self.uncounted.get_or_insert(op);
        }
        sizes.into_iter().map(|size| size.map_or(GUESSED_SIZE, |size| size as f64)).product()
    }
}

/// How many products go into each result of a `vector.contract`.
fn terms_of(contract: Op) -> f64 {
    let maps = contract.attr("indexing_maps").and_then(Attr::as_list).expect("a contraction has maps");
    let maps: Vec<_> = maps.into_iter().filter_map(Attr::as_map).collect();
    let [left, _, result] = &maps[..] else { return 1.0 };
    let axes = left.results.iter().zip(contract.operand(0).ty().shape());
    let reduced = axes.filter(|(index, _)| index.as_input().is_some_and(|dim| !result.uses(dim)));
    reduced.map(|(_, size)| size.unwrap_or(1) as f64).product()
}

/// For a convolution over a tensor with zeros between its elements, the share of its terms that meet one of those.
fn share_of_inserted_zeros(op: Op) -> f64 {
    if !op.name().contains("conv") {
        return 0.0;
    }
    let mut input = op.operand(0);
    while let Some(reshape) = input.def_named(ops::TENSOR_EXPAND_SHAPE) {
        input = reshape.operand(0);
    }
    let Some(insertion) = input.def_named(ops::TENSOR_INSERT_SLICE) else { return 0.0 };
    let background = insertion.operand(1).def_named(ops::LINALG_FILL).and_then(|fill| fill.operand(0).constant());
    if !background.is_some_and(sched_ir::body::is_zero) {
        return 0.0;
    }
    let steps = insertion.slice_ranges().into_iter().map(|[_, _, step]| step.constant().unwrap_or(1).max(1) as f64);
    1.0 - 1.0 / steps.product::<f64>()
}
