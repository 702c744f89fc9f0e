//! Merges the loops of each nest as far as it can, since long loops fill vectors and leave few edges.
//!
//! ```text
//! for i < 16, r < 30, s < 30: sum[i] += x[i, r, s]      =>      for i < 16, r < 900: sum[i] += x[i, r]
//! ```
//!
//! Two nests then keep the same shape for a tensor if one can work in the other's registers or memory.

use super::graph::{Graph, Work};
use super::nest::Nest;

pub(super) fn collapse(graph: &mut Graph) {
    let (producers, users) = (graph.producers(), graph.users());
    for position in 0..graph.nodes.len() {
        let Some(mut nest) = graph.nodes[position].nest().cloned() else { continue };
        nest.merge_loops();

        // An elementwise nest that alone reads the result of a reduction can run on that one's registers.
        let reduced = nest.body.reads().find_map(|(id, access)| {
            let tensor = access.view.tensor;
            let producer = graph.nodes[producers[tensor]?].nest()?;
            let is_epilogue = producer.is_reduction() && !nest.is_reduction() && users[tensor].len() == 1;
            let output = producer.outputs.iter().find(|output| output.view.tensor == tensor)?;
            is_epilogue.then(|| (id, output.view.shape.clone()))
        });
        if let Some((id, shape)) = reduced {
            refine_or_keep(&mut nest, |nest| nest.refine(|nest| nest.read(id), &shape));
        }

        // A nest can write its result straight into a larger tensor, if it has the shape of its place there.
        let result = nest.outputs[0].view.tensor;
        if let [user] = users[result][..]
            && let Work::Assembly(assembly) = &graph.nodes[user].work
            && let Some((_, region)) = assembly.pieces.iter().find(|(piece, _)| *piece == result)
        {
            refine_or_keep(&mut nest, |nest| nest.refine(|nest| &nest.outputs[0], &region.sizes));
        }
        graph.nodes[position].work = Work::Nest(nest);
    }
}

fn refine_or_keep(nest: &mut Nest, refine: impl FnOnce(&mut Nest) -> bool) {
    let mut refined = nest.clone();
    if refine(&mut refined) {
        *nest = refined;
    }
}
