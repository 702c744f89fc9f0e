//! Which ops share a register tile, and which results are stored.

use super::choices::Chooser;
use crate::graph::{Access, Graph, Node, NodeId, Support};
use sched_ir::Linear;
use std::collections::{BTreeMap, BTreeSet};

/// The model computes a result again where that adds at most this many instructions for an element.
const CHEAP: usize = 6;
/// Past this many, it is not even tried.
const DEAR: usize = 60;
/// Fusion copies an op once for each way to it, before the copies merge.
pub const MOST_PATHS: usize = 256;

/// Ops that are computed together, one register tile at a time. At most one is a reduction.
#[derive(Clone)]
pub struct Group {
    /// The ops, producers first. Only the last one's results are stored.
    pub members: Vec<Member>,
    /// The op whose loops are the group's: its reduction, or else the last.
    pub anchor: NodeId,
    /// Whether some member also belongs to another group, or is needed only in part.
    pub copies: bool,
}

#[derive(Clone, PartialEq)]
pub struct Member {
    pub node: NodeId,
    /// For each of the op's loops, the group's loop that it is.
    pub dims: Vec<usize>,
    pub side: Side,
    /// Slices make several instances of an op. For each, how far it is shifted on the op's loops.
    pub shifts: BTreeSet<Vec<i64>>,
    paths: usize,
}

/// Where an op stands towards the reduction loops of its group.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    /// It gives the initial value.
    Before,
    /// It is the reduction, or gives it terms.
    Inside,
    After,
}

impl Group {
    pub fn alone(node: &Node, id: NodeId) -> Group {
        let (count, side) = (node.extents.len(), if node.is_reduction() { Side::Inside } else { Side::After });
        let shifts = BTreeSet::from([vec![0; count]]);
        let root = Member { node: id, dims: (0..count).collect(), side, shifts, paths: 1 };
        Group { members: vec![root], anchor: id, copies: false }
    }

    pub fn root(&self) -> NodeId {
        self.members.last().expect("a group has ops").node
    }

    pub fn member(&self, node: NodeId) -> Option<&Member> {
        self.members.iter().find(|member| member.node == node)
    }

    /// The group as one op on the anchor's loops, for the model: a reduction with what gives it terms, or all
    /// ops if there is none. Its inputs are what those read from memory.
    pub fn as_one_op(&self, nodes: &[Node]) -> Node {
        let mut whole = Node { inputs: Vec::new(), cost: 0, ..nodes[self.anchor].clone() };
        for member in
            self.members.iter().rev().filter(|member| !nodes[self.anchor].is_reduction() || member.side == Side::Inside)
        {
            let (node, count) = (&nodes[member.node], whole.extents.len());
            whole.cost += node.cost * member.shifts.len();
            whole.multiplies &= member.node == self.anchor;
            let stored = node.inputs.iter().filter(|input| input.producer().is_none_or(|id| self.member(id).is_none()));
            let renumbered = |index: &Linear| index.substitute(&Linear::inputs(&member.dims, count), count);
            whole.inputs.extend(
                stored.map(|input| Access { indices: input.indices.iter().map(renumbered).collect(), ..input.clone() }),
            );
        }
        whole
    }

    /// Whether ops give the reduction its terms.
    pub fn has_prologue(&self) -> bool {
        self.members.iter().any(|member| member.side == Side::Inside && member.node != self.anchor)
    }
}

/// The groups of a graph, in the order in which they get their loops.
///
/// If results are made `together`, the users of one that is also returned may compute it again. Its own group then
/// comes after theirs, and depends on none of them, so that all can share a loop.
pub fn partition(graph: &Graph, together: bool, chooser: &mut Chooser) -> Vec<Group> {
    // Until the end, members are listed users first, and loops are numbered as the root's, then the reduction's.
    let mut groups: Vec<Group> = Vec::new();
    for (id, node) in graph.nodes.iter().enumerate().rev() {
        let places = (!node.escapes || (together && node.is_returned)).then(|| Placement::find(graph, &groups, id));
        let Some(places) = places.flatten().filter(|places| places.is_wanted(graph, node, chooser)) else {
            groups.push(Group::alone(node, id));
            continue;
        };
        let copies = places.needs_copies();
        for (position, member) in places.members {
            let group = &mut groups[position];
            group.members.push(member);
            group.copies |= copies;
            group.anchor = if node.is_reduction() { id } else { group.anchor };
        }
        groups.splice(0..0, node.escapes.then(|| Group::alone(node, id)));
    }
    for group in &mut groups {
        let order = group.member(group.anchor).expect("the anchor is a member").dims.clone();
        for dim in group.members.iter_mut().flat_map(|member| &mut member.dims) {
            *dim = order.iter().position(|other| other == dim).expect("the anchor has every loop");
        }
        group.members.reverse();
    }
    groups.reverse();
    groups
}

/// How an op would join the groups of all its users.
#[derive(Default)]
struct Placement {
    /// By the position of the group.
    members: BTreeMap<usize, Member>,
    sliced: bool,
    /// Whether it is stored all the same.
    returned: bool,
    /// The most iterations of a user that read one element, and whether that user is a reduction.
    reuse: (i64, bool),
}

impl Placement {
    fn find(graph: &Graph, groups: &[Group], id: NodeId) -> Option<Placement> {
        let node = &graph.nodes[id];
        let (mut places, mut is_overwritten) = (Placement { returned: node.escapes, ..Placement::default() }, false);
        if node.support < Support::Select || (node.escapes && node.outputs.len() > 1) {
            return None;
        }
        for (position, user) in
            groups.iter().enumerate().flat_map(|(at, group)| group.members.iter().map(move |user| (at, user)))
        {
            let reader = &graph.nodes[user.node];
            for (operand, access) in reader.accesses().enumerate().filter(|(_, access)| access.producer() == Some(id)) {
                let is_initial = reader.is_reduction() && operand >= reader.inputs.len();
                let member =
                    follow(node, id, user, access, is_initial).filter(|_| reader.support >= Support::Select)?;
                is_overwritten |= operand >= reader.inputs.len();
                places.sliced |= access.source.as_ref()?.slice.is_some();
                places.reuse =
                    places.reuse.max((if is_initial { 1 } else { reader.reuse(access) }, reader.is_reduction()));
                let known = places.members.entry(position).or_insert(Member { paths: 0, ..member.clone() });
                known.paths += member.paths;
                known.shifts.extend(member.shifts);
                (known.dims == member.dims && known.side == member.side && known.paths <= MOST_PATHS).then_some(())?;
            }
        }
        let (first, member) = places.members.first_key_value()?;
        // It takes a loop to give a group copies of its own.
        let has_loop = |at: &usize| graph.nodes[groups[*at].members[0].node].reductions.contains(&false);
        let loops = graph.nodes[groups[*first].members[0].node].extents.len();
        // Fusion copies a result that is both read and overwritten, and most steps take only one reduction.
        let is_doubled = is_overwritten && member.paths > 1;
        let can_anchor = !places.needs_copies()
            && !is_doubled
            && !graph.nodes[groups[*first].anchor].is_reduction()
            && node.dims(false).len() == loops
            && member.shifts.iter().flatten().all(|shift| *shift == 0)
            && !groups[*first].copies_after(graph, id);
        let fits = if node.is_reduction() {
            can_anchor
        } else {
            !places.needs_copies() || places.members.keys().all(has_loop)
        };
        fits.then_some(places)
    }

    fn needs_copies(&self) -> bool {
        self.sliced || self.returned || self.members.len() > 1
    }

    /// Whether to compute the op in its users' tiles, rather than to store its results.
    fn is_wanted(&self, graph: &Graph, node: &Node, chooser: &mut Chooser) -> bool {
        let (reuse, by_reduction) = self.reuse;
        let instances =
            self.members.values().map(|member| member.shifts.len()).sum::<usize>() + usize::from(self.returned);
        let reads_little = node.inputs.iter().all(|input| node.reuse(input) > 1 || input.shape.is_empty());
        if (instances == 1 && reuse == 1)
            || (node.cost == 0 && reads_little && (!by_reduction || node.inputs.is_empty()))
        {
            return true;
        }
        // A tile reads an element once for all its rows, and a stored result can be packed.
        let repeats = if by_reduction { reuse.div_euclid(4).max(1) } else { reuse };
        let extra = (instances * repeats as usize - 1).saturating_mul(node.cost.max(1));
        // A second copy of an epilogue would part it from its reduction.
        let is_epilogue = node.inputs.iter().filter_map(Access::producer).any(|id| graph.nodes[id].is_reduction());
        let again = extra <= CHEAP && !(self.returned && is_epilogue);
        let options =
            [again, !again].into_iter().filter(|again| !again || extra <= DEAR || (node.cost == 0 && by_reduction));
        chooser.pick(format!("{}.result", node.name), options, |again| {
            if *again { "recompute" } else { "store" }.to_owned()
        })
    }
}

impl Group {
    /// Whether a user of `id` has been sliced on its way into this group, so that it is needed only in part.
    fn copies_after(&self, graph: &Graph, id: NodeId) -> bool {
        let root = &graph.nodes[self.members[0].node];
        let is_part = |member: &Member| {
            member.dims.iter().zip(&graph.nodes[member.node].extents).any(|(dim, extent)| root.extents[*dim] != *extent)
        };
        let reads = |member: &&Member| graph.nodes[member.node].accesses().any(|access| access.producer() == Some(id));
        self.members.iter().filter(reads).any(is_part)
    }
}

/// The place of `node` in the group of `user`, which reads it through `access`.
fn follow(node: &Node, id: NodeId, user: &Member, access: &Access, is_initial: bool) -> Option<Member> {
    let source = access.source.as_ref()?;
    let (read, written) = (access.dims()?, node.outputs[source.result].dims()?);
    let axes: Vec<_> = (0..node.extents.len()).map(|dim| written.iter().position(|other| *other == dim)).collect();
    let mut fresh = written.len()..;
    let dims = axes.iter().map(|axis| axis.map(|axis| user.dims[read[axis]]).or_else(|| fresh.next()));
    let start = |axis: usize| source.slice.as_ref().map_or(0, |start| start[axis]);
    let shifted =
        |shift: &Vec<i64>| axes.iter().map(|axis| axis.map_or(0, |axis| shift[read[axis]] + start(axis))).collect();
    let side = match () {
        () if node.is_reduction() => Side::Inside,
        () if is_initial => Side::Before,
        () => user.side,
    };
    let shifts = user.shifts.iter().map(shifted).collect();
    Some(Member { node: id, dims: dims.collect::<Option<_>>()?, side, shifts, paths: user.paths })
}
