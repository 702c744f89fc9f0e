//! One plan for a whole function, from those of its layers.

use super::plan::{Action, Loop, Nest, OpId, Plan};
use crate::graph::layers::Layers;
use crate::graph::{Composite, Node, NodeId, Support};
use std::collections::HashSet;

/// How each convolution of the whole function is computed, if some layer's plan has Winograd's algorithm.
pub fn winograd(model: &Layers, plans: &[&Plan]) -> Option<Composite> {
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
pub fn join(model: &Layers, plans: &[&Plan], origins: &[NodeId]) -> Option<Plan> {
    let nodes = &model.graph.nodes;
    let mut whole = Plan {
        names: (0..origins.len()).map(|op| format!("op{op}")).collect(),
        node_count: origins.len(),
        function: model.graph.function.clone(),
        composites: model.graph.composites.iter().cloned().chain(winograd(model, plans)).collect(),
        ..Plan::default()
    };
    let mut owners = vec![Vec::new(); nodes.len()];
    for (number, layer) in model.layers.iter().enumerate() {
        layer.nodes.iter().for_each(|node| owners[*node].push(number));
    }
    let mut members = vec![Vec::new(); model.layers.len()];
    for (op, origin) in origins.iter().enumerate() {
        owners[*origin].iter().for_each(|layer| members[*layer].push(op));
    }
    // What one layer hands to another, or what none can schedule, stays out of the loops of its users.
    let read: HashSet<_> = nodes.iter().flat_map(Node::accesses).filter_map(|access| access.producer()).collect();
    let is_unscheduled = |id: &NodeId| nodes[*id].support == Support::None;
    let is_handed_on = |id: &NodeId| owners[*id].iter().any(|layer| model.layers[*layer].results.contains(id));
    for (op, id) in
        origins.iter().enumerate().filter(|(_, id)| is_handed_on(id) || (is_unscheduled(id) && read.contains(id)))
    {
        let is_itself = origins.iter().filter(|other| *other == id).count() == 1;
        let results = (0..nodes[*id].outputs.len().max(1)).filter(|_| is_itself);
        whole.nests.extend(results.map(|result| Nest { op, action: Action::Isolate(result) }));
    }
    let mut done: HashSet<_> = (0..origins.len()).filter(|op| is_unscheduled(&origins[*op])).collect();
    for (number, (layer, members)) in model.layers.iter().zip(members).enumerate() {
        let (plan, mut members, mut ids) = (plans[layer.kind], members.into_iter(), Vec::new());
        for (op, name) in plan.names.iter().enumerate() {
            let id = if op < plan.node_count && !plan.pads.contains(&op) { members.next()? } else { whole.names.len() };
            whole.names.resize(whole.names.len().max(id + 1), String::new());
            whole.names[id] = format!("layer{}_{name}", number + 1);
            ids.push(id);
        }
        members.next().is_none().then_some(())?;
        whole.several_results.extend(plan.several_results.iter().map(|op| ids[*op]));
        let is_open = |nest: &&Nest| !plan.pads.contains(&nest.op) && !done.contains(&ids[nest.op]);
        let mut nests: Vec<_> = plan.nests.iter().filter(is_open).cloned().collect();
        renumber(&mut nests, &ids);
        // If a layer gives loops to an op that others have too, all find it so.
        let is_shared = |nest: &Nest| origins.get(nest.op).is_some_and(|id| owners[*id].len() > 1);
        let (shared, own): (Vec<_>, _) = nests.into_iter().partition(is_shared);
        done.extend(shared.iter().map(|nest| nest.op));
        whole.nests.extend(shared);
        whole.layers.push(own);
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
            Action::Interchange(_)
            | Action::Vectorize { .. }
            | Action::Select(_)
            | Action::Isolate(_)
            | Action::Unpad => {}
        }
    }
}
