//! Describes reductions, contractions and outer products alike: each folds terms over an iteration space into an
//! accumulator.
//!
//! A *point* is the row-major number of one iteration of that space.

use super::lanes::{self, Lanes};
use crate::shapes::{coordinates, number, shape_of};
use crate::spelled::CombiningKind;
use sched_ir::{AffineExpr, Attr, MultiReduction, Op, Value, ops};

/// An operand of a reduction.
pub(super) struct Factor {
    pub value: Value,
    /// The loop that each of its axes runs over.
    loops: Vec<usize>,
}

impl Factor {
    /// An operand that has one axis for each loop, in their order.
    fn whole(value: Value) -> Factor {
        Factor { value, loops: (0..shape_of(value).len()).collect() }
    }
}

pub(super) struct Reduction {
    /// The trip count of each loop.
    extents: Vec<i64>,
    /// A term is the product of these.
    pub factors: Vec<Factor>,
    /// The loop of each axis of the result.
    kept: Vec<usize>,
    /// The other loops.
    reduced: Vec<usize>,
    pub initial: Option<Value>,
    pub kind: CombiningKind,
    /// A mask over the iteration space.
    pub mask: Option<Value>,
}

impl Reduction {
    /// The description of `op`, if it is a reduction or a `vector.mask` around one.
    pub fn of(op: Op) -> Option<Reduction> {
        match op.name() {
            ops::VECTOR_MASK => Reduction::of_masked(op),
            ops::VECTOR_REDUCTION => Some(Reduction::new(op, vec![Factor::whole(op.operand(0))], Vec::new())),
            ops::VECTOR_MULTI_REDUCTION => {
                let view = MultiReduction::of(op)?;
                let (source, reduced) = (Factor::whole(view.source()), view.reduced_axes());
                let kept = source.loops.iter().copied().filter(|axis| !reduced.contains(axis)).collect();
                Some(Reduction::new(op, vec![source], kept))
            }
            ops::VECTOR_OUTERPRODUCT => {
                let left = Factor { value: op.operand(0), loops: vec![0] };
                let right_loops = if op.operand(1).ty().is_vector() { vec![1] } else { Vec::new() };
                let kept = [&left.loops[..], &right_loops].concat();
                Some(Reduction::new(op, vec![left, Factor { value: op.operand(1), loops: right_loops }], kept))
            }
            ops::VECTOR_CONTRACT => {
                let [left, right, result] = op.attr("indexing_maps")?.as_list()?[..] else { return None };
                let left = Factor { value: op.operand(0), loops: loops_of(left)? };
                let right = Factor { value: op.operand(1), loops: loops_of(right)? };
                Some(Reduction::new(op, vec![left, right], loops_of(result)?))
            }
            _ => None,
        }
    }

    fn of_masked(op: Op) -> Option<Reduction> {
        let [masked, _terminator] = op.body()?.ops()[..] else { return None };
        // A second operand would be a value for the lanes that are masked off.
        let [mask] = op.operands()[..] else { return None };
        if masked.is(ops::VECTOR_OUTERPRODUCT) {
            return None;
        }
        Some(Reduction { mask: Some(mask), ..Reduction::of(masked)? })
    }

    fn new(op: Op, factors: Vec<Factor>, kept: Vec<usize>) -> Reduction {
        let loop_count = factors.iter().flat_map(|factor| &factor.loops).max().map_or(0, |last| last + 1);
        let mut extents = vec![1; loop_count];
        for factor in &factors {
            for (dim, size) in factor.loops.iter().zip(shape_of(factor.value)) {
                extents[*dim] = size;
            }
        }
        let reduced = (0..loop_count).filter(|dim| !kept.contains(dim)).collect();
        // In all of these ops, the accumulator follows the factors.
        let initial = op.operands().get(factors.len()).copied();
        Reduction { extents, factors, kept, reduced, initial, kind: CombiningKind::of(op), mask: None }
    }

    fn shape(&self, loops: &[usize]) -> Vec<i64> {
        loops.iter().map(|dim| self.extents[*dim]).collect()
    }

    /// The trip counts of the loops that are reduced.
    pub fn reduced_shape(&self) -> Vec<i64> {
        self.shape(&self.reduced)
    }

    /// The number of elements of the result.
    pub fn result_count(&self) -> i64 {
        self.shape(&self.kept).iter().product()
    }

    /// The point for an element of the result and the number of one of its terms.
    pub fn point(&self, result: i64, term: i64) -> i64 {
        let mut at = vec![0; self.extents.len()];
        for (loops, element) in [(&self.kept, result), (&self.reduced, term)] {
            for (dim, coordinate) in loops.iter().zip(coordinates(element, &self.shape(loops))) {
                at[*dim] = coordinate;
            }
        }
        number(at, &self.extents)
    }

    /// The points of one term, for several elements of the result.
    pub fn points(&self, results: &Lanes, term: i64) -> Lanes {
        lanes::map(results, |result| self.point(result, term))
    }

    /// The elements of a factor that these points use.
    pub fn elements(&self, factor: &Factor, points: &Lanes) -> Lanes {
        let shape = self.shape(&factor.loops);
        lanes::map(points, |point| {
            let at = coordinates(point, &self.extents);
            number(factor.loops.iter().map(|dim| at[*dim]), &shape)
        })
    }

    /// Whether the lanes of every factor run along a reduced loop.
    pub fn is_horizontal(&self) -> bool {
        self.factors.iter().all(|factor| {
            let lane_loop = factor.loops.iter().rfind(|dim| self.extents[**dim] > 1);
            lane_loop.is_some_and(|dim| !self.kept.contains(dim))
        })
    }
}

/// The loop of each result of an indexing map, if each is a plain loop.
fn loops_of(map: Attr) -> Option<Vec<usize>> {
    map.as_map()?.results.iter().map(AffineExpr::as_input).collect()
}
