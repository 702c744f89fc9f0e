//! Splits a convolution over inserted zeros into dense ones. Front ends print a transposed convolution so.
//!
//! With a zero after each element, the results at even and at odd positions each meet only some of the filter's taps:
//!
//! ```text
//! z = [0 a 0 b 0 c 0]                       even[i] = x[i] w[1]                  where x = [a b c 0]
//! y[i] = z[i] w[0] + .. + z[i + 2] w[2]  =>  odd[i] = x[i] w[0] + x[i + 1] w[2]
//!                                           y = even and odd, interleaved
//! ```
//!
//! Each combination of such positions on all axes is a *phase*.

use super::body::{Access, TensorId, Term, TermId, View};
use super::graph::{Assembly, Graph, Node, Region, Work};
use super::nest::{Nest, identity, strides};
use crate::shapes::coordinates;
use sched_ir::body::is_zero;
use sched_ir::{Attr, Linear, ops};

/// Each phase becomes code of its own, so there may be at most this many.
const MOST_PHASES: i64 = 32;

pub(super) fn split_convolutions(graph: &mut Graph) {
    let (producers, nodes) = (graph.producers(), std::mem::take(&mut graph.nodes));
    for node in &nodes {
        let assembly_of = |tensor: TensorId| match &nodes[producers[tensor]?].work {
            Work::Assembly(assembly) => Some(assembly),
            _ => None,
        };
        match node.nest().and_then(|nest| Convolution::of(nest, assembly_of)) {
            Some(convolution) => {
                let works = convolution.split(graph);
                graph.nodes.extend(works.into_iter().map(|work| Node { work, op: node.op }));
            }
            None => graph.nodes.push(node.clone()),
        }
    }
}

/// A sum of products, one of whose factors is a tensor with zeros between its elements.
struct Convolution<'a> {
    nest: &'a Nest,
    /// The term that reads that tensor.
    factor: TermId,
    zero: Attr,
    /// The tensor without the zeros, and where its elements lie on the axes of that read.
    source: TensorId,
    region: Region,
    spread_axes: Vec<SpreadAxis>,
}

/// An axis with inserted zeros, which is read at `position + dilation * tap`.
struct SpreadAxis {
    axis: usize,
    /// The parallel loop.
    position: usize,
    /// The reduction loop, unless the filter has one tap.
    tap: Option<usize>,
    /// The distance between two elements that are not inserted, which is also the number of phases.
    step: i64,
    /// For each phase, the taps that meet such elements.
    phases: Vec<Option<Taps>>,
}

/// Taps at equal distances, and the elements of the source that they meet at the first position of a phase.
#[derive(Clone, Copy)]
struct Taps {
    count: i64,
    first_tap: i64,
    tap_step: i64,
    first_element: i64,
    element_step: i64,
}

/// The two factors, if all that `nest` does is to add up their products.
fn factors(nest: &Nest) -> Option<[TermId; 2]> {
    let body = &nest.body;
    let [result] = body.yields[..] else { return None };
    let sum = body.applied(result, &[ops::ARITH_ADDF, ops::ARITH_ADDI])?;
    let accumulator = sum.operands.iter().position(|term| body.terms[*term] == Term::Accumulator(0))?;
    let product = body.applied(sum.operands[1 - accumulator], &[ops::ARITH_MULF, ops::ARITH_MULI])?;
    let factors = [product.operands[0], product.operands[1]];
    let are_reads = factors.iter().all(|term| matches!(body.terms[*term], Term::Read(_)));
    (are_reads && factors[0] != factors[1]).then_some(factors)
}

/// `region`, which is a part of a tensor of the shape `from`, in the shape `to`. The axes that it does not fill must be in both.
fn reshape_region(region: &Region, from: &[i64], to: &[i64]) -> Option<Region> {
    let mut reshaped = Region::dense(vec![0; to.len()], to.to_vec());
    for (axis, stride) in strides(from).into_iter().enumerate().filter(|(axis, _)| region.sizes[*axis] < from[*axis]) {
        let twin = strides(to).into_iter().zip(to).position(|other| other == (stride, &from[axis]))?;
        reshaped.offsets[twin] = region.offsets[axis];
        reshaped.sizes[twin] = region.sizes[axis];
        reshaped.steps[twin] = region.steps[axis];
    }
    Some(reshaped)
}

impl SpreadAxis {
    fn of(nest: &Nest, access: &Access, axis: usize, region: &Region) -> Option<SpreadAxis> {
        let (index, step) = (&access.indices[axis], region.steps[axis]);
        let moving = |reduces| {
            (0..nest.extents.len()).filter(move |dim| index.factor(*dim) != 0 && nest.reductions[*dim] == reduces)
        };
        let [position] = Vec::from_iter(moving(false))[..] else { return None };
        let tap = moving(true).next();
        let is_shared = |dim: usize| access.indices.iter().filter(|other| other.factor(dim) != 0).count() > 1;
        let is_plain = index.factor(position) == 1 && moving(true).count() <= 1 && nest.extents[position] >= step;
        if !is_plain || is_shared(position) || tap.is_some_and(is_shared) {
            return None;
        }
        let (tap_count, dilation) = tap.map_or((1, 1), |tap| (nest.extents[tap], index.factor(tap)));
        let taps_of = |phase: i64| {
            let distance = |tap: i64| phase + index.offset + dilation * tap - region.offsets[axis];
            let hits: Vec<_> = (0..tap_count).filter(|tap| distance(*tap) % step == 0).collect();
            let first_tap = *hits.first()?;
            let tap_step = hits.get(1).map_or(0, |second| second - first_tap);
            let (first_element, element_step) = (distance(first_tap) / step, dilation * tap_step / step);
            Some(Taps { count: hits.len() as i64, first_tap, tap_step, first_element, element_step })
        };
        Some(SpreadAxis { axis, position, tap, step, phases: (0..step).map(taps_of).collect() })
    }

    /// How many of `extent` positions belong to a phase.
    fn positions_in(&self, phase: i64, extent: i64) -> i64 {
        (extent - phase + self.step - 1) / self.step
    }
}

impl<'a> Convolution<'a> {
    fn of(nest: &'a Nest, assembly_of: impl Fn(TensorId) -> Option<&'a Assembly>) -> Option<Convolution<'a>> {
        factors(nest)?.into_iter().find_map(|factor| {
            let access = nest.read(factor);
            let assembly = assembly_of(access.view.tensor)?;
            let [(source, region)] = &assembly.pieces[..] else { return None };
            let zero = assembly.background.filter(|element| is_zero(*element))?;
            let region = reshape_region(region, &assembly.result.shape, &access.view.shape)?;
            let spread = (0..region.steps.len()).filter(|axis| region.steps[*axis] > 1);
            let spread_axes: Vec<_> =
                spread.map(|axis| SpreadAxis::of(nest, access, axis, &region)).collect::<Option<_>>()?;
            let phase_count = spread_axes.iter().fold(1_i64, |count, spread| count.saturating_mul(spread.step));
            let is_in_order = spread_axes.is_sorted_by_key(|spread| spread.position);
            let convolution = Convolution { nest, factor, zero, source: *source, region, spread_axes };
            ((2..=MOST_PHASES).contains(&phase_count) && is_in_order).then_some(convolution)
        })
    }

    /// The nodes that replace the convolution.
    fn split(&self, graph: &mut Graph) -> Vec<Work> {
        let (padded, borders) = self.padded_source(graph);
        let source = padded.result.clone();
        let mut works = vec![Work::Assembly(padded)];

        // The phases are stacked along new axes, which follow the batch if there is one.
        let result = &self.nest.outputs[0].view;
        let steps: Vec<_> = self.spread_axes.iter().map(|spread| spread.step).collect();
        let split_at = self.phase_axis();
        let stacked = |phases: &[i64], others: &[i64]| [&others[..split_at], phases, &others[split_at..]].concat();
        let mut largest = result.shape.clone();
        self.spread_axes
            .iter()
            .for_each(|spread| largest[spread.position] = spread.positions_in(0, result.shape[spread.position]));
        let mut stack = Assembly {
            background: None,
            pieces: Vec::new(),
            result: graph
                .add_like(result.tensor, stacked(&steps, &self.uneven(largest.clone(), |spread| spread.position))),
        };
        for number in 0..steps.iter().product() {
            let phases = coordinates(number, &steps);
            let piece = self.add_phase(graph, &phases, (&source, &borders), &mut works);
            let region =
                Region::dense(stacked(&phases, &vec![0; largest.len()]), stacked(&vec![1; steps.len()], &piece.shape));
            stack.pieces.push((piece.tensor, region));
        }
        let stack_view = stack.result.clone();
        works.push(Work::Assembly(stack));
        works.extend(self.interleave(graph, stack_view, &largest));
        works
    }

    /// Where the axes of the phases stand among those of the result.
    fn phase_axis(&self) -> usize {
        self.spread_axes[0].position.min(1)
    }

    /// `shape` with odd sizes on all spread axes but the last. Channels that lie a power of two apart would all
    /// compete for the same sets of a cache.
    fn uneven(&self, mut shape: Vec<i64>, axis_of: fn(&SpreadAxis) -> usize) -> Vec<i64> {
        self.spread_axes.iter().rev().skip(1).for_each(|spread| shape[axis_of(spread)] |= 1);
        shape
    }

    /// The source with as many zeros around it as any phase reads, and the number before it on each axis.
    fn padded_source(&self, graph: &mut Graph) -> (Assembly, Vec<i64>) {
        let (mut borders, mut shape) = (self.region.offsets.clone(), self.nest.read(self.factor).view.shape.clone());
        for spread in &self.spread_axes {
            let (mut first, mut end) = (0, self.region.sizes[spread.axis]);
            for (phase, taps) in (0..).zip(&spread.phases) {
                let Some(taps) = taps else { continue };
                let positions = spread.positions_in(phase, self.nest.extents[spread.position]);
                first = first.min(taps.first_element);
                end = end.max(taps.first_element + (taps.count - 1) * taps.element_step + positions);
            }
            (borders[spread.axis], shape[spread.axis]) = (-first, end - first);
        }
        let shape = self.uneven(shape, |spread| spread.axis);
        let pieces = vec![(self.source, Region::dense(borders.clone(), self.region.sizes.clone()))];
        (Assembly { background: Some(self.zero), pieces, result: graph.add_like(self.source, shape) }, borders)
    }

    /// Adds the dense convolution for one phase on each axis to `works`, and returns its result.
    fn add_phase(
        &self,
        graph: &mut Graph,
        phases: &[i64],
        (source, borders): (&View, &[i64]),
        works: &mut Vec<Work>,
    ) -> View {
        let mut nest = self.nest.clone();
        let (mut extents, mut old_loops) = (nest.extents.clone(), identity(nest.extents.len()));
        let mut read = Access { view: source.clone(), indices: nest.read(self.factor).indices.clone() };
        let mut has_terms = true;
        for (spread, phase) in self.spread_axes.iter().zip(phases) {
            extents[spread.position] = spread.positions_in(*phase, extents[spread.position]);
            old_loops[spread.position].factors[spread.position] = spread.step;
            old_loops[spread.position].offset = *phase;
            let Some(taps) = spread.phases[*phase as usize] else {
                has_terms = false;
                continue;
            };
            read.indices[spread.axis].offset = taps.first_element + borders[spread.axis];
            if let Some(tap) = spread.tap {
                extents[tap] = taps.count;
                old_loops[tap].factors[tap] = taps.tap_step;
                old_loops[tap].offset = taps.first_tap;
                read.indices[spread.axis].factors[tap] = taps.element_step;
            }
        }
        if !has_terms {
            nest.body.yields[0] = nest.body.starts[0].expect("a sum has a start");
            (0..extents.len()).filter(|dim| nest.reductions[*dim]).for_each(|dim| extents[dim] = 1);
        }
        // The output is indexed by the parallel loops, which come first.
        let (output, rank) = (self.nest.outputs[0].clone(), self.nest.outputs[0].indices.len());
        let result = graph.add_like(output.view.tensor, extents[..rank].to_vec());
        nest.change_loops(extents, self.nest.reductions.clone(), &old_loops);
        nest.body.terms[self.factor] = Term::Read(read);
        nest.outputs[0] = Access { view: result.clone(), indices: output.indices };
        if has_terms {
            let filter = factors(&nest).and_then(|both| both.into_iter().find(|id| *id != self.factor));
            works.extend(filter.and_then(|filter| copy_taps(graph, &mut nest, filter)));
        }
        nest.simplify();
        works.push(Work::Nest(nest));
        result
    }

    /// The nodes that make the convolution's result of the stacked phases, each of which has at most the shape `largest`.
    fn interleave(&self, graph: &mut Graph, stack: View, largest: &[i64]) -> Vec<Work> {
        let result = &self.nest.outputs[0].view;
        let (mut fine_shape, mut whole_shape, mut phase_loops, mut other_loops) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (dim, size) in largest.iter().enumerate() {
            other_loops.push(fine_shape.len());
            fine_shape.push(*size);
            let step = self.spread_axes.iter().find(|spread| spread.position == dim).map(|spread| spread.step);
            phase_loops.extend(step.is_some().then_some(fine_shape.len()));
            fine_shape.extend(step);
            whole_shape.push(size * step.unwrap_or(1));
        }
        let split_at = self.phase_axis();
        let indices = Linear::inputs(
            &[&other_loops[..split_at], &phase_loops, &other_loops[split_at..]].concat(),
            fine_shape.len(),
        );
        if whole_shape == result.shape {
            return vec![Work::Nest(Nest::copy(stack, indices, View { tensor: result.tensor, shape: fine_shape }))];
        }
        // The later phases are shorter, so the last elements on such an axis are undefined.
        let whole = graph.add_like(result.tensor, fine_shape);
        let source = View { tensor: whole.tensor, shape: whole_shape };
        let region = Region::dense(vec![0; result.shape.len()], result.shape.clone());
        vec![Work::Nest(Nest::copy(stack, indices, whole)), Work::Slice { source, region, result: result.tensor }]
    }
}

/// Has `nest` read the taps that it uses of a filter from a dense copy, and returns the node that makes that.
fn copy_taps(graph: &mut Graph, nest: &mut Nest, filter: TermId) -> Option<Work> {
    let access = nest.read(filter).clone();
    let count = nest.extents.len();
    let loops: Vec<_> = (0..count).filter(|dim| access.uses(*dim)).collect();
    let shape: Vec<_> = loops.iter().map(|dim| nest.extents[*dim]).collect();
    if shape.iter().product::<i64>() >= graph.tensors[access.view.tensor].count {
        return None;
    }
    let in_copy =
        |index: &Linear| Linear { factors: loops.iter().map(|dim| index.factor(*dim)).collect(), offset: index.offset };
    let copy = graph.add_like(access.view.tensor, shape);
    nest.body.terms[filter] = Term::Read(Access { view: copy.clone(), indices: Linear::inputs(&loops, count) });
    Some(Work::Nest(Nest::copy(access.view.clone(), access.indices.iter().map(in_copy).collect(), copy)))
}
