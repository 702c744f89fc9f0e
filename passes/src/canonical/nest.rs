//! A structured op as loops around a body, and the ways to change its loops without changing its results.
//!
//! ```text
//! for i < 64: y[i] = f(x[i])      <=>      for i < 8, j < 8: y[i, j] = f(x[i, j])
//! ```

use super::body::{Access, Body, Term, TermId, View};
use sched_ir::Linear;

#[derive(Clone)]
pub(super) struct Nest {
    /// The trip count of each loop.
    pub extents: Vec<i64>,
    /// For each loop, whether it is a reduction.
    pub reductions: Vec<bool>,
    /// Each is written whole, and is indexed by all of the parallel loops.
    pub outputs: Vec<Access>,
    pub body: Body,
}

/// For each axis of a shape, how many elements one step along it passes.
pub(super) fn strides(shape: &[i64]) -> Vec<i64> {
    (1..=shape.len()).map(|next| shape[next..].iter().product()).collect()
}

/// The index into a flat array of the element that `indices` pick in this shape.
pub(super) fn flatten(indices: &[Linear], shape: &[i64], loop_count: usize) -> Linear {
    Linear { factors: strides(shape), offset: 0 }.substitute(indices, loop_count)
}

impl Nest {
    /// The nest that fills `result` with the elements of `source` at `indices`, which are in terms of the result's axes.
    pub fn copy(source: View, indices: Vec<Linear>, result: View) -> Nest {
        Nest::of_term(Term::Read(Access { view: source, indices }), result)
    }

    /// The nest that gives each element of `result` the value of one term.
    pub fn of_term(term: Term, result: View) -> Nest {
        let (extents, rank) = (result.shape.clone(), result.shape.len());
        let mut nest = Nest {
            extents,
            reductions: vec![false; rank],
            outputs: vec![Access { view: result, indices: identity(rank) }],
            body: Body { terms: vec![term], yields: vec![0], starts: vec![None] },
        };
        nest.simplify();
        nest
    }

    pub fn is_reduction(&self) -> bool {
        self.reductions.contains(&true)
    }

    pub fn iterations(&self) -> i64 {
        self.extents.iter().fold(1, |count, extent| count.saturating_mul(*extent))
    }

    pub fn read(&self, id: TermId) -> &Access {
        let Term::Read(access) = &self.body.terms[id] else { panic!("the term is no read") };
        access
    }

    pub fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.body.reads().map(|(_, access)| access).chain(&self.outputs)
    }

    pub fn accesses_mut(&mut self) -> impl Iterator<Item = &mut Access> {
        let reads = self.body.terms.iter_mut().filter_map(|term| match term {
            Term::Read(access) => Some(access),
            _ => None,
        });
        reads.chain(&mut self.outputs)
    }

    /// Gives the nest other loops. `old_loops` has each of the present ones in terms of those.
    pub fn change_loops(&mut self, extents: Vec<i64>, reductions: Vec<bool>, old_loops: &[Linear]) {
        let change = |index: &mut Linear| *index = index.substitute(old_loops, extents.len());
        for term in &mut self.body.terms {
            if let Term::Index(index) = term {
                change(index);
            }
        }
        for access in self.accesses_mut() {
            access.indices.iter_mut().for_each(change);
            separate_axes(access, &extents);
        }
        (self.extents, self.reductions) = (extents, reductions);
    }

    /// Drops the loops of one trip, and orders the others: first the axes of the output, then the reductions.
    pub fn simplify(&mut self) {
        let count = self.extents.len();
        let mut order: Vec<_> = (0..count).filter(|dim| self.extents[*dim] > 1).collect();
        let output = flatten(&self.outputs[0].indices, &self.outputs[0].view.shape, count);
        order.sort_by_key(|dim| -output.factor(*dim));
        let in_new_loops =
            |old: usize| Linear { factors: order.iter().map(|dim| i64::from(*dim == old)).collect(), offset: 0 };
        let old_loops: Vec<_> = (0..count).map(in_new_loops).collect();
        let extents = order.iter().map(|dim| self.extents[*dim]).collect();
        self.change_loops(extents, order.iter().map(|dim| self.reductions[*dim]).collect(), &old_loops);
        if !self.is_reduction() {
            self.read_starts();
        }
        self.body.tidy();
    }

    /// Without a reduction, each accumulator is its start.
    fn read_starts(&mut self) {
        for id in 0..self.body.terms.len() {
            if let Term::Accumulator(output) = self.body.terms[id]
                && let Some(start) = self.body.starts[output]
            {
                self.body.terms[id] = self.body.terms[start].clone();
            }
        }
        self.body.starts.fill(None);
    }

    /// Makes two loops of `dim`, of which the second has `inner` trips.
    pub fn split(&mut self, dim: usize, inner: i64) {
        let (mut extents, mut reductions) = (self.extents.clone(), self.reductions.clone());
        extents.splice(dim..=dim, [self.extents[dim] / inner, inner]);
        reductions.insert(dim, self.reductions[dim]);
        let mut old_loops = identity(extents.len());
        old_loops.remove(dim);
        old_loops[dim].factors[dim] = inner;
        self.change_loops(extents, reductions, &old_loops);
    }

    /// Splits loops until the access that `pick` finds has an axis end wherever `shape` has one. Returns whether it could.
    pub fn refine(&mut self, pick: impl Fn(&Nest) -> &Access, shape: &[i64]) -> bool {
        for cut in strides(shape) {
            let access = pick(self);
            let steps = strides(&access.view.shape);
            let is_inside = |axis: &usize| steps[*axis] < cut && cut < steps[*axis] * access.view.shape[*axis];
            let Some(axis) = (0..steps.len()).find(is_inside) else { continue };
            let inner = cut / steps[axis];
            let divides = cut % steps[axis] == 0 && access.view.shape[axis] % inner == 0;
            match access.indices[axis].as_input() {
                Some(dim) if divides && self.extents[dim] == access.view.shape[axis] => self.split(dim, inner),
                _ => return false,
            }
        }
        true
    }

    /// Makes as few loops of its loops as its accesses allow.
    pub fn merge_loops(&mut self) {
        for next in (1..self.extents.len()).rev() {
            self.merge(next - 1);
        }
    }

    /// Makes one loop of `dim` and the next, if every access runs over both as over one axis.
    fn merge(&mut self, dim: usize) {
        let (next, extents) = (dim + 1, self.extents.clone());
        let are_neighbours = |access: &Access| match (access.axis_of(dim, &extents), access.axis_of(next, &extents)) {
            (Some(outer), Some(inner)) => outer + 1 == inner,
            _ => !access.uses(dim) && !access.uses(next),
        };
        let is_flat = |term: &Term| match term {
            Term::Index(index) => index.factor(dim) == index.factor(next) * extents[next],
            _ => true,
        };
        let is_alike = self.reductions[dim] == self.reductions[next];
        if !is_alike || !self.accesses().all(are_neighbours) || !self.body.terms.iter().all(is_flat) {
            return;
        }
        for access in self.accesses_mut() {
            if let Some(axis) = access.axis_of(dim, &extents) {
                access.indices.remove(axis);
                access.view.shape.splice(axis..=axis + 1, [extents[dim] * extents[next]]);
            }
        }
        // The inner loop now covers both, and the outer one has a single trip.
        (self.extents[dim], self.extents[next]) = (1, extents[dim] * extents[next]);
        self.simplify();
    }
}

/// Each of `count` loops on its own.
pub(super) fn identity(count: usize) -> Vec<Linear> {
    (0..count).map(|dim| Linear::input(dim, count)).collect()
}

/// Drops the axes of size one, and splits an axis that several loops cover exactly, as `2 * i + j` does if `j < 2`.
pub(super) fn separate_axes(access: &mut Access, extents: &[i64]) {
    let (indices, shape) = (std::mem::take(&mut access.indices), std::mem::take(&mut access.view.shape));
    for (index, size) in indices.into_iter().zip(shape) {
        let mut dims: Vec<_> = (0..extents.len()).filter(|dim| index.factor(*dim) != 0).collect();
        dims.sort_by_key(|dim| -index.factor(*dim));
        let sizes: Vec<_> = dims.iter().map(|dim| extents[*dim]).collect();
        let is_dense = dims.iter().map(|dim| index.factor(*dim)).eq(strides(&sizes));
        if is_dense && sizes.iter().product::<i64>() == size {
            access.indices.extend(Linear::inputs(&dims, extents.len()));
            access.view.shape.extend(sizes);
        } else if size > 1 {
            access.indices.push(index);
            access.view.shape.push(size);
        }
    }
}
