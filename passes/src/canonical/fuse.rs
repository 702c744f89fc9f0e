//! Moves elementwise nests and slices into the nests that read them, through any reshapes between the two.
//!
//! ```text
//! for i < 64: t[i] = exp(x[i])
//! for i < 8, r < 8: s[i] += t[i, r]      =>      for i < 8, r < 8: s[i] += exp(x[i, r])
//! ```

use super::body::{Term, TermId, View};
use super::graph::{Graph, Region, Work};
use super::nest::{Nest, flatten, separate_axes, strides};
use sched_ir::{Linear, ops};

/// A body does not grow past this many terms, so that its values still fit the registers.
const MOST_TERMS: usize = 80;
/// A nest with at most this many simple ops is computed again by each of its users.
const CHEAP: usize = 2;

pub(super) fn fuse(graph: &mut Graph) {
    graph.drop_unused();
    let (producers, users) = (graph.producers(), graph.users());
    // In this order a producer has already taken in its own producers.
    for position in 0..graph.nodes.len() {
        let Some(mut user) = graph.nodes[position].nest().cloned() else { continue };
        let mut tried = Vec::new();
        loop {
            let untried = user.body.reads().find(|(_, access)| !tried.contains(*access));
            let Some((id, access)) = untried else { break };
            let tensor = access.view.tensor;
            tried.push(access.clone());
            let fused = match producers[tensor].map(|producer| &graph.nodes[producer].work) {
                Some(Work::Nest(producer)) => {
                    let pair = Pair { graph, producers: &producers, producer, user: &user, id };
                    if pair.is_worth_fusing(users[tensor].len()) { inline(&user, id, producer) } else { None }
                }
                Some(Work::Slice { source, region, .. }) => read_through(&user, id, source, region),
                _ => None,
            };
            // What the producer read was not worth fusing into it, and so is not worth fusing here.
            if let Some(fused) = fused {
                let was_read = |tensor| user.body.reads().any(|(_, access)| access.view.tensor == tensor);
                let inherited = fused.body.reads().filter(|(_, access)| !was_read(access.view.tensor));
                tried.extend(inherited.map(|(_, access)| access.clone()));
                user = fused;
            }
        }
        graph.nodes[position].work = Work::Nest(user);
    }
    graph.drop_unused();
}

/// A nest, and the term `id` of another that reads its result.
struct Pair<'a> {
    graph: &'a Graph,
    producers: &'a [Option<usize>],
    producer: &'a Nest,
    user: &'a Nest,
    id: TermId,
}

impl Pair<'_> {
    fn is_worth_fusing(&self, user_count: usize) -> bool {
        let Pair { graph, producer, user, id, .. } = *self;
        if producer.is_reduction() || producer.outputs.len() > 1 {
            return false;
        }
        let tensor = user.read(id).view.tensor;
        let is_free = producer.body.applications().next().is_none() && keeps_order(producer);
        let is_index = matches!(producer.body.terms[producer.body.yields[0]], Term::Index(_));
        if is_free && !is_index {
            return true;
        }
        // What follows from weights alone is computed at compile time.
        let is_ahead = graph.tensors[tensor].is_constant
            && producer.body.terms.iter().any(|term| matches!(term, Term::Read(_) | Term::Captured(_)))
            && !graph.tensors[user.outputs[0].view.tensor].is_constant;
        let reads = user.body.reads().filter(|(_, access)| access.view.tensor == tensor).count();
        let is_read_once = reads == 1 && user.iterations() <= producer.iterations();
        let is_start = user.body.starts.contains(&Some(id));
        let fits = user.body.terms.len() + producer.body.terms.len() <= MOST_TERMS;
        // A lookup keeps a whole body from being vectorized.
        let is_lookup = producer.body.applications().any(|application| application.name == ops::TENSOR_EXTRACT);
        let is_possible = !is_ahead && is_read_once && !is_start && fits && !is_lookup;
        is_possible && (user_count == 1 || self.is_cheap())
    }

    /// Whether computing the producer again costs less than storing and loading its result.
    fn is_cheap(&self) -> bool {
        let Pair { graph, producers, producer, .. } = *self;
        let is_simple = |name: &str| !name.starts_with("math.") && !name.contains("div") && !name.contains("rem");
        let body = &producer.body;
        let has_few_ops = body.applications().count() <= CHEAP && body.applications().all(|op| is_simple(&op.name));
        let inputs = body.reads().map(|(_, access)| access.view.tensor);
        let large: Vec<_> = inputs.filter(|input| graph.tensors[*input].count >= producer.iterations()).collect();
        // The ops after a reduction run on its registers, so they save no store by moving away.
        let is_reduced =
            |input: &usize| producers[*input].and_then(|at| graph.nodes[at].nest()).is_some_and(Nest::is_reduction);
        let is_epilogue =
            large.iter().any(is_reduced) && !body.applications().any(|op| op.name.starts_with("arith.ext"));
        has_few_ops && large.len() <= 1 && keeps_order(producer) && !is_epilogue
    }
}

/// Whether an elementwise nest reads each input in the order in which it writes, so that it transposes nothing.
fn keeps_order(nest: &Nest) -> bool {
    nest.body.reads().all(|(_, access)| access.loops(&nest.extents).is_some_and(|dims| dims.is_sorted()))
}

/// The index on each axis of `shape`, for the element that the term `id` reads. It may take splitting loops of `user`.
fn indices_in(user: &mut Nest, id: TermId, shape: &[i64]) -> Option<Vec<Linear>> {
    if !user.refine(|nest| nest.read(id), shape) {
        return None;
    }
    let access = user.read(id);
    let own_strides = strides(&access.view.shape);
    let index_on = |(stride, size): (i64, &i64)| {
        let first = own_strides.iter().filter(|own| **own >= stride * size).count();
        let end = own_strides.iter().filter(|own| **own >= stride).count();
        flatten(&access.indices[first..end], &access.view.shape[first..end], user.extents.len())
    };
    Some(strides(shape).into_iter().zip(shape).map(index_on).collect())
}

/// `user`, with the body of `producer` in the place of the term `id`.
fn inline(user: &Nest, id: TermId, producer: &Nest) -> Option<Nest> {
    let (mut user, mut producer) = (user.clone(), producer.clone());
    // Without needless axes, the producer's shape agrees with more of the user's.
    producer.merge_loops();
    // An elementwise nest has one loop for each axis of its output, in their order.
    let loops = indices_in(&mut user, id, &producer.extents)?;
    producer.change_loops(user.extents.clone(), user.reductions.clone(), &loops);
    user.body.substitute(id, &producer.body, producer.body.yields[0]);
    Some(user)
}

/// `user`, with the term `id` reading from the tensor that is sliced.
fn read_through(user: &Nest, id: TermId, source: &View, region: &Region) -> Option<Nest> {
    let mut user = user.clone();
    let mut indices = indices_in(&mut user, id, &region.sizes)?;
    for (axis, index) in indices.iter_mut().enumerate() {
        index.factors.iter_mut().for_each(|factor| *factor *= region.steps[axis]);
        index.offset = region.offsets[axis] + index.offset * region.steps[axis];
    }
    let Term::Read(access) = &mut user.body.terms[id] else { return None };
    (access.view, access.indices) = (source.clone(), indices);
    separate_axes(access, &user.extents);
    Some(user)
}
