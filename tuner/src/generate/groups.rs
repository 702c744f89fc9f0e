//! Which ops share a loop nest.

use crate::graph::{Access, Graph, Node, NodeId, Support};

/// Ops that are computed together, one tile at a time, with nothing computed twice.
pub struct Group {
    /// The ops, producers first. Only the last one's result is used outside.
    pub members: Vec<Member>,
    /// The op whose loops are the group's: its one reduction, or else the last.
    pub anchor: NodeId,
}

#[derive(Clone)]
pub struct Member {
    pub node: NodeId,
    /// For each of the op's loops, the group's loop that it is.
    pub dims: Vec<usize>,
}

/// The groups of a graph, in an order in which they can run.
pub fn partition(graph: &Graph) -> Vec<Group> {
    let mut taken = vec![false; graph.nodes.len()];
    let mut groups = Vec::new();
    for root in (0..graph.nodes.len()).rev() {
        if !taken[root] {
            let group = grow(graph, root);
            group.members.iter().for_each(|member| taken[member.node] = true);
            groups.push(group);
        }
    }
    groups.reverse();
    groups
}

/// Takes in producers for as long as each element of theirs is used once.
fn grow(graph: &Graph, root: NodeId) -> Group {
    let mut members = vec![Member { node: root, dims: (0..graph.nodes[root].extents.len()).collect() }];
    let mut reduction = graph.nodes[root].is_reduction().then_some(root);
    let mut reduced_dims = members[0].dims.len()..;
    let mut next = 0;
    while let Some(user) = members.get(next).cloned() {
        next += 1;
        let node = &graph.nodes[user.node];
        // A reduction reads its inputs many times, but its initial value once.
        for access in node.accesses().skip(if node.is_reduction() { node.inputs.len() } else { 0 }) {
            let Some((id, producer)) = access.producer.map(|id| (id, &graph.nodes[id])) else { continue };
            let vectorized = node.support == Support::Vectorize && producer.support == Support::Vectorize;
            if !vectorized
                || producer.uses != 1
                || (producer.is_reduction() && reduction.is_some())
                || is_broadcast(node, access)
            {
                continue;
            }
            let (read, written) = (access.dims().unwrap_or_default(), producer.output.dims().unwrap_or_default());
            let dims = (0..producer.extents.len()).map(|dim| match written.iter().position(|other| *other == dim) {
                Some(axis) => user.dims[read[axis]],
                None => reduced_dims.next().expect("numbers do not run out"),
            });
            members.push(Member { node: id, dims: dims.collect() });
            reduction = reduction.or(producer.is_reduction().then_some(id));
        }
    }
    // Number the loops as the anchor does.
    let anchor = reduction.unwrap_or(root);
    let order = members.iter().find(|member| member.node == anchor).expect("the anchor is a member").dims.clone();
    for dim in members.iter_mut().flat_map(|member| &mut member.dims) {
        *dim = order.iter().position(|other| other == dim).expect("the anchor has every loop");
    }
    members.sort_by_key(|member| member.node);
    Group { members, anchor }
}

fn is_broadcast(node: &Node, access: &Access) -> bool {
    (0..node.extents.len()).any(|dim| !node.reductions[dim] && !access.uses(dim))
}
