//! Takes the graph through one part of its tensors at a time, so that what a node hands to the next stays in a cache.
//!
//! ```text
//! for n < 128, ..: t[n, ..] = conv(x[n, ..])          for part < 128:
//! for n < 128, ..: y[n, ..] = norm(t[n, ..])    =>      for ..: t[..] = conv(x[part, ..])
//!                                                       for ..: y[part, ..] = norm(t[..])
//! ```
//!
//! A part is a run of a tensor's elements, so it is the same in every shape. That lets the loop pass through reshapes,
//! pads, slices and concatenations alike.

use super::body::{TensorId, Term};
use super::graph::{Graph, Node, Region, Work};
use super::nest::Nest;
use std::collections::BTreeMap;
use std::ops::Range;

/// What the parts are chosen for.
#[derive(Clone, Copy)]
pub(crate) struct PartLimits {
    /// The most bytes that the nodes should hand to each other in one part.
    pub bytes: i64,
    /// How many threads share the parts.
    pub threads: i64,
}

/// The loop over the parts.
pub(super) struct Parts {
    pub count: i64,
    pub is_threaded: bool,
    /// The positions of the nodes in it.
    pub nodes: Range<usize>,
    /// For each tensor that stands for a part, the whole.
    pub wholes: BTreeMap<TensorId, TensorId>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Before,
    Inside,
    After,
}

/// Cuts `graph` into as few parts as meet the limits, if a loop over parts gains anything.
pub(super) fn cut(graph: &mut Graph, limits: PartLimits) -> Option<Parts> {
    let is_variable = |nest: &&Nest| !graph.tensors[nest.outputs[0].view.tensor].is_constant;
    let heaviest =
        graph.nodes.iter().filter_map(Node::nest).filter(is_variable).max_by_key(|nest| nest.iterations())?;
    let extent = *heaviest.outputs[0].view.shape.first()?;
    let is_balanced = |count: &i64| count % limits.threads == 0 || *count >= 8 * limits.threads;
    let divisors = (2..=extent.min(1 << 16)).filter(|count| extent % count == 0);

    let (mut best, mut most_kept) = (None, 0);
    for count in divisors.filter(is_balanced) {
        let places = places(graph, count);
        let (handed_on, shared) = traffic(graph, &places, count);
        // Each part reads the shared tensors again. If they fit no cache, that must cost less than the loop saves.
        let is_wasteful = shared > limits.bytes && shared.saturating_mul(count) > 2 * handed_on;
        // More parts may leave nodes out of the loop.
        if handed_on <= limits.bytes || is_wasteful || handed_on < most_kept / 2 {
            continue;
        }
        most_kept = most_kept.max(handed_on);
        best = Some((count, places));
        if handed_on / count <= limits.bytes {
            break;
        }
    }
    let (count, places) = best?;
    Some(rewrite(graph, &places, count, limits.threads > 1))
}

/// The inputs of which a node needs only the matching part for a part of its results, if it can be cut so.
fn cut_inputs(node: &Node, count: i64) -> Option<Vec<TensorId>> {
    let fills_first_axis = |region: &Region, shape: &[i64]| {
        shape.first().is_some_and(|size| size % count == 0 && region.sizes[0] == *size)
    };
    let is_possible = match &node.work {
        Work::Nest(nest) => return cut_inputs_of_nest(nest, count),
        Work::Assembly(assembly) => {
            assembly.pieces.iter().all(|(_, region)| fills_first_axis(region, &assembly.result.shape))
        }
        Work::Slice { source, region, .. } => fills_first_axis(region, &source.shape),
        Work::Foreign { .. } => false,
    };
    is_possible.then(|| node.inputs())
}

/// A nest is cut along its first loop, which runs over the first axis of its first output.
fn cut_inputs_of_nest(nest: &Nest, count: i64) -> Option<Vec<TensorId>> {
    if *nest.reductions.first()? || nest.extents[0] % count != 0 {
        return None;
    }
    let counts_it = nest.body.terms.iter().any(|term| matches!(term, Term::Index(index) if index.factor(0) != 0));
    if counts_it || nest.accesses().any(|access| access.uses(0) && access.axis_of(0, &nest.extents) != Some(0)) {
        return None;
    }
    let cut: Vec<_> =
        nest.body.reads().filter(|(_, access)| access.uses(0)).map(|(_, access)| access.view.tensor).collect();
    let needs_whole = |term: &Term| match term {
        Term::Read(access) => !access.uses(0) && cut.contains(&access.view.tensor),
        Term::Captured(view) => cut.contains(&view.tensor),
        _ => false,
    };
    (!nest.body.terms.iter().any(needs_whole)).then_some(cut)
}

/// Where each node stands towards a loop over `count` parts.
fn places(graph: &Graph, count: i64) -> Vec<Place> {
    let (mut made_at, mut places) = (vec![Place::Before; graph.tensors.len()], Vec::new());
    // Ops that are not understood keep their order.
    let mut last_foreign = Place::Before;
    for (position, node) in graph.nodes.iter().enumerate() {
        let inputs = node.inputs();
        let latest = inputs.iter().map(|input| made_at[*input]).max().unwrap_or(Place::Before);
        let is_constant = node.results().iter().all(|result| graph.tensors[*result].is_constant);
        let can_join =
            |cut: Vec<TensorId>| inputs.iter().all(|input| made_at[*input] == Place::Before || cut.contains(input));
        let mut place = match latest {
            Place::Before | Place::Inside if !is_constant && cut_inputs(node, count).is_some_and(can_join) => {
                Place::Inside
            }
            Place::Before => Place::Before,
            _ => Place::After,
        };
        if position + 1 == graph.nodes.len() {
            place = Place::After;
        } else if matches!(node.work, Work::Foreign { .. }) && !node.op.is(sched_ir::ops::ARITH_CONSTANT) {
            place = place.max(last_foreign);
            last_foreign = place;
        }
        node.results().into_iter().for_each(|result| made_at[result] = place);
        places.push(place);
    }
    places
}

/// The bytes that the nodes in the loop hand to each other through memory, and those that each part reads whole.
fn traffic(graph: &Graph, places: &[Place], count: i64) -> (i64, i64) {
    let (producers, mut handed_on, mut shared) = (graph.producers(), 0, 0);
    for (tensor, users) in graph.users().into_iter().enumerate() {
        let inside: Vec<_> =
            users.iter().filter(|user| places[**user] == Place::Inside).map(|user| &graph.nodes[*user]).collect();
        let Some(first) = inside.first() else { continue };
        let producer =
            producers[tensor].filter(|producer| places[*producer] == Place::Inside).map(|at| &graph.nodes[at]);
        let is_reduced = producer.and_then(Node::nest).is_some_and(Nest::is_reduction);
        let stays_in_registers =
            is_reduced && users.len() == 1 && first.nest().is_some_and(|user| !user.is_reduction());
        if !cut_inputs(first, count).is_some_and(|cut| cut.contains(&tensor)) {
            shared += graph.tensors[tensor].bytes();
        } else if (producer.is_some() && !stays_in_registers) || inside.len() > 1 {
            handed_on += graph.tensors[tensor].bytes();
        }
    }
    (handed_on, shared)
}

fn rewrite(graph: &mut Graph, places: &[Place], count: i64, is_threaded: bool) -> Parts {
    let mut nodes: Vec<_> = places.iter().copied().zip(std::mem::take(&mut graph.nodes)).collect();
    nodes.sort_by_key(|(place, _)| *place);
    let mut part_ids = BTreeMap::new();
    for (_, node) in nodes.iter_mut().filter(|(place, _)| *place == Place::Inside) {
        cut_node(node, count, |whole| {
            let shape = vec![graph.tensors[whole].count / count];
            *part_ids.entry(whole).or_insert_with(|| graph.add_like(whole, shape).tensor)
        });
    }
    let first_of = |place: Place| places.iter().filter(|other| **other < place).count();
    graph.nodes.extend(nodes.into_iter().map(|(_, node)| node));
    let wholes = part_ids.into_iter().map(|(whole, part)| (part, whole)).collect();
    Parts { count, is_threaded, nodes: first_of(Place::Inside)..first_of(Place::After), wholes }
}

/// Has `node` work on one of `count` parts. `part_of` gives the tensor that stands for a part of another.
fn cut_node(node: &mut Node, count: i64, mut part_of: impl FnMut(TensorId) -> TensorId) {
    match &mut node.work {
        Work::Nest(nest) => {
            for access in nest.accesses_mut().filter(|access| access.uses(0)) {
                access.view.tensor = part_of(access.view.tensor);
                access.view.shape[0] /= count;
            }
            nest.extents[0] /= count;
            nest.simplify();
        }
        Work::Assembly(assembly) => {
            assembly.result.tensor = part_of(assembly.result.tensor);
            assembly.result.shape[0] /= count;
            for (piece, region) in &mut assembly.pieces {
                *piece = part_of(*piece);
                region.sizes[0] /= count;
            }
        }
        Work::Slice { source, region, result } => {
            (source.tensor, *result) = (part_of(source.tensor), part_of(*result));
            source.shape[0] /= count;
            region.sizes[0] /= count;
        }
        Work::Foreign { .. } => unreachable!("such a node stays outside the loop"),
    }
}
