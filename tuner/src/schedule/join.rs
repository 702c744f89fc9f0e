//! One plan for a whole function, from those of its layers.

use super::plan::{Action, Loop, Nest, OpId, Plan};
use crate::graph::layers::Model;
use crate::graph::{Composite, Node, NodeId, Support};
use std::collections::HashSet;

/// How each convolution of the whole function is computed, if some layer's plan has Winograd's algorithm.
pub fn winograd(model: &Model, plans: &[&Plan]) -> Option<Composite> {
    let choice = |id: &NodeId| {
        let layer = model.layers.iter().find(|layer| layer.nodes.contains(id))?;
        let before = model.graph.convolutions.iter().filter(|other| *other < id && layer.nodes.contains(other)).count();
        plans[layer.kind].composites.iter().flat_map(Composite::convolutions).nth(before)?.clone()
    };
    let all: Vec<_> = model.graph.convolutions.iter().map(choice).collect();
    all.iter().any(Option::is_some).then_some(Composite::Winograd(all))
}

/// Takes a plan for each kind of layer. `origins` has, for each structured op that [`winograd`] leaves, the node that
/// it is or was made of. Returns `None` if the plans do not fit those.
pub fn join(model: &Model, plans: &[&Plan], origins: &[NodeId]) -> Option<Plan> {
    let nodes = &model.graph.nodes;
    let mut whole = Plan {
        names: (0..origins.len()).map(|op| format!("op{op}")).collect(),
        node_count: origins.len(),
        function: model.graph.function.clone(),
        composites: model.graph.composites.iter().cloned().chain(winograd(model, plans)).collect(),
        is_joined: true,
        ..Plan::default()
    };
    let read: HashSet<_> = nodes.iter().flat_map(Node::accesses).filter_map(|access| access.producer()).collect();
    let mut done: HashSet<_> = (0..origins.len()).filter(|op| nodes[origins[*op]].support == Support::None).collect();
    let apart = (0..origins.len()).filter(|op| done.contains(op) && read.contains(&origins[*op]));
    whole.nests.extend(apart.map(|op| Nest { op, action: Action::Isolate }));
    for (number, layer) in model.layers.iter().enumerate() {
        let (plan, mut own) = (plans[layer.kind], (0..origins.len()).filter(|op| layer.nodes.contains(&origins[*op])));
        let mut ids = Vec::new();
        for (op, name) in plan.names.iter().enumerate() {
            let id = if op < plan.node_count && !plan.pads.contains(&op) { own.next()? } else { whole.names.len() };
            whole.names.resize(whole.names.len().max(id + 1), String::new());
            whole.names[id] = format!("layer{}_{name}", number + 1);
            ids.push(id);
        }
        own.next().is_none().then_some(())?;
        whole.several_results.extend(plan.several_results.iter().map(|op| ids[*op]));
        // Of an op that several layers have, the first to give it loops of its own decides.
        let is_open = |nest: &&Nest| !plan.pads.contains(&nest.op) && !done.contains(&ids[nest.op]);
        let mut nests: Vec<_> = plan.nests.iter().filter(is_open).cloned().collect();
        renumber(&mut nests, &ids);
        done.extend(nests.iter().map(|nest| nest.op));
        whole.nests.extend(nests);
    }
    Some(whole)
}

fn renumber(nests: &mut [Nest], ids: &[OpId]) {
    let in_loop = |tiling: &mut Loop| {
        let siblings = tiling.siblings.iter_mut().map(|(op, _)| op);
        siblings.chain(&mut tiling.fused.ops).for_each(|op| *op = ids[*op]);
        [&mut tiling.body].into_iter().chain(&mut tiling.remainder).for_each(|inner| renumber(inner, ids));
    };
    for Nest { op, action } in nests {
        *op = ids[*op];
        match action {
            Action::Loop(tiling) => in_loop(tiling),
            Action::PartialSums(sums) => {
                sums.partial = ids[sums.partial];
                in_loop(&mut sums.over);
            }
            Action::Pack(pack) => {
                pack.inputs.iter_mut().flat_map(|input| &mut input.transpose).for_each(|op| *op = ids[*op]);
            }
            Action::Interchange(_) | Action::Vectorize { .. } | Action::Select(_) | Action::Isolate | Action::Unpad => {
            }
        }
    }
}
