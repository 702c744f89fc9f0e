//! Reductions, contractions and outer products: all fold terms over an iteration space into an accumulator.

use super::lanes::{self, Lanes, Layout, coordinates, number, register_type, shape_of};
use super::{Derivation, Held, Selector};
use sched_ir::body::neutral;
use sched_ir::{Attr, Block, Op, OpName, Type, Value, ops};
use sched_machine::Numerics;
use std::rc::Rc;

/// How many independent sums the terms of one result go into, which hides the latency of adding.
const CHAINS: usize = 4;

/// An operand, and the loop that each of its axes runs over.
type Access = (Value, Vec<usize>);

pub(super) struct Reduction {
    /// The trip count of each loop.
    extents: Vec<i64>,
    /// A term is the product of these.
    factors: Vec<Access>,
    /// The loop of each axis of the result.
    kept: Vec<usize>,
    initial: Option<Value>,
    /// How terms are combined, as in `#vector.kind<add>`.
    kind: Attr,
    /// A mask over the iteration space.
    mask: Option<Value>,
}

impl Reduction {
    pub fn of(op: Op) -> Option<Reduction> {
        let operands = op.operands();
        let rank = operands.first().map_or(0, |operand| shape_of(*operand).len());
        let whole = || vec![(operands[0], (0..rank).collect())];
        let (factors, kept, initial): (Vec<Access>, _, _) = match op.name() {
            ops::VECTOR_MASK => {
                let [masked, _] = op.body()?.ops()[..] else { return None };
                let plain = operands.len() == 1 && !masked.is(ops::VECTOR_OUTERPRODUCT);
                return Reduction::of(masked)
                    .filter(|_| plain)
                    .map(|inner| Reduction { mask: Some(operands[0]), ..inner });
            }
            ops::VECTOR_REDUCTION => (whole(), Vec::new(), operands.get(1)),
            ops::VECTOR_MULTI_REDUCTION => {
                let reduced = op.ints("reduction_dims").unwrap_or_default();
                (whole(), (0..rank).filter(|axis| !reduced.contains(&(*axis as i64))).collect(), operands.get(1))
            }
            ops::VECTOR_OUTERPRODUCT => {
                let right = if operands[1].ty().is_vector() { vec![1] } else { Vec::new() };
                (vec![(operands[0], vec![0]), (operands[1], right.clone())], [vec![0], right].concat(), operands.get(2))
            }
            ops::VECTOR_CONTRACT => {
                let loops = |map: Attr| {
                    map.as_map()?.results.iter().map(|result| result.as_input()).collect::<Option<Vec<_>>>()
                };
                let mut maps =
                    op.attr("indexing_maps")?.as_list()?.into_iter().map(loops).collect::<Option<Vec<_>>>()?;
                let kept = maps.pop()?;
                (operands.iter().copied().zip(maps).collect(), kept, operands.get(2))
            }
            _ => return None,
        };
        let mut extents = vec![1; factors.iter().flat_map(|(_, loops)| loops).max().map_or(0, |last| last + 1)];
        for (factor, loops) in &factors {
            loops.iter().zip(shape_of(*factor)).for_each(|(dim, size)| extents[*dim] = size);
        }
        let kind = op.attr("kind").unwrap_or_else(|| Attr::parse("#vector.kind<add>"));
        Some(Reduction { extents, factors, kept, initial: initial.copied(), kind, mask: None })
    }

    fn reduced(&self) -> Vec<usize> {
        (0..self.extents.len()).filter(|dim| !self.kept.contains(dim)).collect()
    }

    fn shape(&self, loops: &[usize]) -> Vec<i64> {
        loops.iter().map(|dim| self.extents[*dim]).collect()
    }

    /// The point of the iteration space for an element of the result and the number of a term.
    fn point(&self, result: i64, term: i64) -> i64 {
        let mut at = vec![0; self.extents.len()];
        for (loops, element) in [(&self.kept, result), (&self.reduced(), term)] {
            loops
                .iter()
                .zip(coordinates(element, &self.shape(loops)))
                .for_each(|(dim, coordinate)| at[*dim] = coordinate);
        }
        number(at, &self.extents)
    }

    /// The elements, at these points of the iteration space, of an operand whose axes run over `loops`.
    fn elements(&self, loops: &[usize], points: &Lanes) -> Lanes {
        let shape = self.shape(loops);
        lanes::map(points, |point| {
            let at = coordinates(point, &self.extents);
            number(loops.iter().map(|dim| at[*dim]), &shape)
        })
    }

    /// Whether the operands' lanes run along a reduced loop.
    fn is_horizontal(&self) -> bool {
        let lane_loop = |loops: &[usize]| loops.iter().copied().rfind(|dim| self.extents[*dim] > 1);
        self.factors.iter().all(|(_, loops)| lane_loop(loops).is_some_and(|dim| !self.kept.contains(&dim)))
    }

    /// The op that combines two values of type `element`.
    fn combiner(&self, element: Type) -> OpName {
        let kind = self.kind.to_string();
        match (kind.trim_start_matches("#vector.kind<").trim_end_matches('>'), element.is_float()) {
            ("add", true) => ops::ARITH_ADDF,
            ("add", false) => ops::ARITH_ADDI,
            ("mul", true) => ops::ARITH_MULF,
            ("mul", false) => ops::ARITH_MULI,
            ("minui", _) => ops::ARITH_MINUI,
            ("minsi", _) => ops::ARITH_MINSI,
            ("maxui", _) => ops::ARITH_MAXUI,
            ("maxsi", _) => ops::ARITH_MAXSI,
            ("minnumf", _) => ops::ARITH_MINNUMF,
            ("maxnumf", _) => ops::ARITH_MAXNUMF,
            ("minimumf", _) => ops::ARITH_MINIMUMF,
            ("maximumf", _) => ops::ARITH_MAXIMUMF,
            ("and", _) => ops::ARITH_ANDI,
            ("or", _) => ops::ARITH_ORI,
            ("xor", _) => ops::ARITH_XORI,
            (other, _) => unreachable!("MLIR 22 has no combining kind {other}"),
        }
    }
}

/// A reduction while it is rewritten.
struct Fold<'r> {
    reduction: &'r Reduction,
    block: Block,
    element: Type,
    combiner: OpName,
    neutral: Attr,
    terms: i64,
}

impl Selector<'_> {
    pub(super) fn reduce(&mut self, op: Op, reduction: &Reduction) {
        let (result, element) = (op.result(0), op.result(0).ty().element());
        let terms = reduction.shape(&reduction.reduced()).iter().product();
        let combiner = reduction.combiner(element);
        let neutral = neutral(combiner, element).expect("every combining kind has one");
        let fold = Fold { reduction, block: result.block(), element, combiner, neutral, terms };
        let in_order = self.target.numerics == Numerics::Strict && element.is_float();
        let held = if reduction.is_horizontal() && !in_order {
            self.fold_across_lanes(&fold)
        } else {
            self.fold_in_lanes(&fold, result)
        };
        self.visited.extend(op.walk());
        match result.ty().is_vector() {
            true => drop(self.origins.insert(result, Derivation::Held(Rc::new(held)))),
            false => result.replace_uses(held.registers[0]),
        }
    }

    /// Each lane accumulates one result, term by term. All registers advance together, which hides latency.
    fn fold_in_lanes(&mut self, fold: &Fold, result: Value) -> Held {
        let (reduction, layout) = (fold.reduction, self.layout_of(result));
        let start = |lanes: &Lanes| match reduction.initial {
            Some(initial) => self.piece(initial, lanes),
            None => self.constant_lanes(fold.block, &[fold.neutral], lanes.len()),
        };
        let mut registers: Vec<_> = layout.pieces.iter().map(start).collect();
        let mut next = vec![0; registers.len()];
        for term in 0..fold.terms {
            for ((sum, lanes), next) in registers.iter_mut().zip(&layout.pieces).zip(&mut next) {
                if term < *next {
                    continue;
                }
                if let Some((total, count)) = self.add_products(fold, *sum, lanes, term) {
                    (*sum, *next) = (total, term + count);
                    continue;
                }
                let points = lanes::map(lanes, |element| reduction.point(element, term));
                let value = self.term(fold, &points);
                let combined =
                    if reduction.initial.is_none() && term == 0 { value } else { self.combine(fold, *sum, value) };
                let conditions = reduction.mask.map_or_default(|mask| self.conditions(mask, &points));
                *sum = self.choose(fold.block, &conditions, combined, *sum);
            }
        }
        Held { layout, registers }
    }

    /// Adds several terms, from `first` on, in one instruction. Returns the sum and how many they were.
    fn add_products(&mut self, fold: &Fold, sum: Value, lanes: &Lanes, first: i64) -> Option<(Value, i64)> {
        let reduction = fold.reduction;
        // A mask on the parallel loops alone is the same for all terms of a lane.
        let [this, last] =
            [first, fold.terms - 1].map(|term| lanes::map(lanes, |element| reduction.point(element, term)));
        let conditions = reduction.mask.map(|mask| [self.conditions(mask, &this), self.conditions(mask, &last)]);
        let [conditions, at_end] = conditions.unwrap_or_default();
        let is_box = reduction.mask.is_none_or(|mask| mask.def().is_some_and(|op| op.name().ends_with("_mask")));
        if !matches!(fold.combiner, ops::ARITH_ADDI | ops::ARITH_ADDF) || conditions != at_end || !is_box {
            return None;
        }
        let (total, count) = self.dot(fold.block, sum, fold.terms - first, |selector, count| {
            let terms = |element: &Option<i64>| {
                let element = *element;
                (first..first + count).map(move |term| Some(reduction.point(element?, term)))
            };
            let points: Lanes = lanes.iter().flat_map(terms).collect();
            let mut factors =
                reduction.factors.iter().map(|(factor, loops)| (*factor, reduction.elements(loops, &points)));
            match (factors.next()?, factors.next()) {
                (left, Some(right)) => Some([left, right]),
                ((product, lanes), None) => selector.factors_of(product, lanes),
            }
        })?;
        Some((self.choose(fold.block, &conditions, total, sum), count))
    }

    /// The lanes hold terms of one result. They are combined as registers, and then with each other.
    fn fold_across_lanes(&mut self, fold: &Fold) -> Held {
        let reduction = fold.reduction;
        let terms = Layout::rows(&reduction.shape(&reduction.reduced()), self.width(fold.element));
        let (count, width) = (reduction.shape(&reduction.kept).iter().product(), terms.pieces[0].len());
        let neutral = self.constant_lanes(fold.block, &[fold.neutral], width);
        let lanewise = |element: i64| {
            let term = |lanes: &Lanes| {
                let mut points = lanes::map(lanes, |term| reduction.point(element, term));
                points.resize(width, None);
                let mut conditions = reduction.mask.map_or_default(|mask| self.conditions(mask, &points));
                conditions.extend(
                    self.constant_condition(fold.block, &points.iter().map(Option::is_some).collect::<Vec<_>>()),
                );
                let value = self.term(fold, &points);
                let value = self.choose(fold.block, &conditions, value, neutral);
                (value, self.builder(fold.block))
            };
            let mut chains: Vec<Value> = Vec::new();
            for (position, (value, builder)) in terms.pieces.iter().map(term).enumerate() {
                match chains.get_mut(position % CHAINS) {
                    Some(sum) => *sum = builder.apply(fold.combiner, &[*sum, value]),
                    None => chains.push(value),
                }
            }
            while chains.len() > 1 {
                chains = chains
                    .chunks(2)
                    .map(|pair| pair.get(1).map_or(pair[0], |b| self.combine(fold, pair[0], *b)))
                    .collect();
            }
            chains[0]
        };
        let sums: Vec<_> = (0..count).map(lanewise).collect();
        let layout = Layout::runs(count, count, width.min(self.width(fold.element)));
        let total = |lanes: &Lanes| {
            let own: Vec<_> = lanes.iter().map(|lane| lane.map_or(neutral, |element| sums[element as usize])).collect();
            let totals = self.combine_lanes(fold, own);
            let initial = reduction.initial.map(|initial| self.piece(initial, lanes));
            initial.map_or(totals, |initial| self.combine(fold, initial, totals))
        };
        Held { registers: layout.pieces.iter().map(total).collect(), layout: Rc::new(layout) }
    }

    /// One lane for each register, with the total of its lanes. Each step halves the lanes of every sum, and puts
    /// two registers into one for as long as there are several.
    fn combine_lanes(&mut self, fold: &Fold, mut registers: Vec<Value>) -> Value {
        let mut length = lanes::count_of(registers[0]);
        while length > 1 {
            let fold_pair = |pair: &[Value]| {
                let [low, high] = [0, 1].map(|half| {
                    let lanes = |register: &Value| {
                        let (register, count) = (*register, lanes::count_of(*register));
                        (0..count)
                            .filter(move |lane| 2 * lane / length % 2 == half)
                            .map(move |lane| Some((register, lane)))
                    };
                    self.gather(fold.block, &pair.iter().flat_map(lanes).collect::<Vec<_>>())
                });
                self.combine(fold, low, high)
            };
            registers = registers.chunks(2).map(fold_pair).collect();
            length /= 2;
        }
        registers[0]
    }

    fn combine(&mut self, fold: &Fold, sum: Value, term: Value) -> Value {
        self.builder(fold.block).apply(fold.combiner, &[sum, term])
    }

    /// The terms at these points of the iteration space.
    fn term(&mut self, fold: &Fold, points: &Lanes) -> Value {
        let (reduction, ty) = (fold.reduction, register_type(fold.element, points.len()));
        let (widen, multiply) = if fold.element.is_float() {
            (ops::ARITH_EXTF, ops::ARITH_MULF)
        } else {
            (ops::ARITH_EXTSI, ops::ARITH_MULI)
        };
        let mut product = None;
        for (factor, loops) in &reduction.factors {
            let piece = self.piece(*factor, &reduction.elements(loops, points));
            let piece = if piece.ty() == ty { piece } else { self.make(fold.block, widen, &[piece], ty, &[]) };
            product =
                Some(product.map_or(piece, |product| self.builder(fold.block).apply(multiply, &[product, piece])));
        }
        product.expect("there is a factor")
    }
}
