//! Loops that several groups share, so that what one stores for the next stays in a cache or in one thread.
//!
//! Such a loop cuts the parallel loops of the last group. A group before it joins if the cut also divides its
//! work. So does a *sibling*: another result of the function, which has such a loop and reads some of the same
//! arguments. Inside, the same is tried again on what is left: batches first, say, and then rows.

use super::choices::Chooser;
use super::groups::{Group, MOST_PATHS, Member};
use super::loops::dim_name;
use super::site::{ALL_AT_ONCE, Extent, opaque_loop};
use super::{Generator, nest};
use crate::graph::{Length, Node, NodeId, Support};
use crate::schedule::plan::{Action, Fused, Loop, LoopKind, Nest};
use sched_ir::{Linear, Technique};
use std::collections::BTreeMap;

/// Some groups, inside the loops that they share.
#[derive(Clone)]
pub struct Scope {
    pub groups: Vec<Group>,
    /// All nodes of the graph, with the extents that they have here.
    pub nodes: Vec<Node>,
    /// For each node, the loops that the innermost serial loop around it moves along.
    pub moving: Vec<Vec<usize>>,
    pub threads: usize,
    /// The loops of the last group that have been cut, and may not be again.
    pub cut: Vec<usize>,
    pub depth: usize,
    /// Whether the loops of siblings can be merged here. In a serial loop, the insertion of a result is in the way.
    merges: bool,
}

/// The groups that join a cut of some loops.
#[derive(Clone, Default)]
pub struct Cluster {
    /// Positions in the scope, last first.
    pub groups: Vec<usize>,
    /// Those of them that are siblings.
    siblings: Vec<usize>,
    pub reach: BTreeMap<NodeId, Reach>,
}

/// The part of an op that one iteration of a shared loop needs.
#[derive(Clone, PartialEq)]
pub struct Reach {
    /// For each of its loops, how it moves with those of the last group. The offset is the length that it has beside.
    pub loops: Vec<Linear>,
    /// Where slices make that part start.
    start: Vec<i64>,
    paths: usize,
}

/// A tile size for each loop of the last group.
pub type Cut = (Vec<i64>, Cluster);

impl Scope {
    pub fn whole(generator: &Generator, groups: Vec<Group>, merges: bool) -> Scope {
        let nodes = generator.graph.nodes.clone();
        Scope {
            groups,
            moving: vec![Vec::new(); nodes.len()],
            nodes,
            threads: generator.threads,
            cut: Vec::new(),
            depth: 0,
            merges,
        }
    }

    /// The nests of all groups. Ops that they make are added to `names`.
    pub fn build(&self, generator: &Generator, chooser: &mut Chooser, names: &mut Vec<String>) -> Vec<Nest> {
        let (mut left, mut built) = ((0..self.groups.len()).collect::<Vec<_>>(), Vec::new());
        while let Some(last) = left.last().copied() {
            let shared = self.share_threads(generator, &left, chooser).map(|cut| (cut, LoopKind::Threads));
            let serial = || {
                let cut = self.share_cache(generator, &left, chooser).filter(|_| generator.may(Technique::Tile));
                cut.map(|cut| (cut, LoopKind::Shared))
            };
            let Some(((sizes, cluster), kind)) = shared.or_else(serial).filter(|_| generator.may(Technique::Fuse))
            else {
                built.push(nest::build(generator, self, &self.groups[last], chooser, names));
                left.pop();
                continue;
            };
            left.retain(|group| !cluster.groups.contains(group));
            let root = self.groups[last].root();
            let tiling = self.tile(generator, &sizes, &cluster, kind, chooser, names);
            let action = match tiling.remainder.is_some() && self.nodes[root].has_computed_length {
                true => {
                    let sizes = tiling.sizes.iter().map(|size| if *size == 0 { 0 } else { ALL_AT_ONCE }).collect();
                    let (label, fused) = (tiling.label.clone(), tiling.fused.clone());
                    opaque_loop(
                        &label,
                        sizes,
                        LoopKind::Once,
                        fused,
                        vec![Nest { op: root, action: Action::Loop(tiling) }],
                    )
                }
                false => Action::Loop(tiling),
            };
            built.push(vec![Nest { op: root, action }]);
        }
        built.into_iter().rev().flatten().collect()
    }

    pub fn root(&self, group: usize) -> &Node {
        &self.nodes[self.groups[group].root()]
    }

    /// The groups among `left` that can share a cut of these loops of the last one, if there are several.
    pub fn gather(&self, left: &[usize], dims: &[usize]) -> Option<Cluster> {
        let (last, earlier) = left.split_last()?;
        let whole = self.own_part(*last, dims, dims, self.root(*last).extents.len());
        let mut cluster = self.extend(&Cluster::default(), *last, whole)?;
        for group in earlier.iter().rev().copied() {
            let id = self.groups[group].root();
            // A result that gets its loops first is out of reach of fusion.
            let is_left_out = |other: &usize| *other > group && !cluster.groups.contains(other);
            let is_copied = |other: usize| self.groups[group].member(self.groups[other].root()).is_some();
            if left.iter().copied().filter(is_left_out).any(is_copied) {
                continue;
            }
            if let Some(mut joined) =
                self.as_sibling(*last, dims, group).and_then(|part| self.extend(&cluster, group, part))
            {
                joined.siblings.push(group);
                cluster = joined;
                continue;
            }
            let reads = |other: &Group| {
                other
                    .members
                    .iter()
                    .any(|member| self.nodes[member.node].accesses().any(|access| access.producer() == Some(id)))
            };
            let is_private =
                self.groups.iter().enumerate().all(|(at, other)| cluster.groups.contains(&at) || !reads(other));
            let divides =
                |reach: &Reach| dims.iter().all(|dim| reach.loops.iter().any(|index| index.factor(*dim) != 0));
            // No tile of a pad may lie wholly in its border.
            let meets_source = |reach: &Reach| {
                let mut axes = self.nodes[id].padding.iter().flatten().zip(&reach.loops);
                axes.all(|(border, index)| index.offset >= *border)
            };
            let can_join = is_private && !self.nodes[id].escapes && self.nodes[id].support > Support::None;
            let reach = can_join
                .then(|| self.reach(cluster.reach.iter(), id, true))
                .flatten()
                .filter(divides)
                .filter(meets_source);
            cluster = reach.and_then(|reach| self.extend(&cluster, group, reach)).unwrap_or(cluster);
        }
        (cluster.groups.len() > 1).then_some(cluster)
    }

    /// The part of a group's root whose loops `own` are cut like the loops `dims` of the last, which has `count`.
    fn own_part(&self, group: usize, own: &[usize], dims: &[usize], count: usize) -> Reach {
        let extents = &self.root(group).extents;
        let along = |dim: usize| match own.iter().position(|other| *other == dim) {
            Some(at) => Linear::input(dims[at], count),
            None => Linear { factors: vec![0; count], offset: extents[dim] - 1 },
        };
        Reach { loops: (0..extents.len()).map(along).collect(), start: vec![0; extents.len()], paths: 1 }
    }

    /// The part of `group` in a cut of the loops `dims` of `last`, if the two are siblings.
    fn as_sibling(&self, last: usize, dims: &[usize], group: usize) -> Option<Reach> {
        let ([first, second], [ours, theirs]) =
            ([last, group].map(|at| self.groups[at].root()), [last, group].map(|at| self.root(at)));
        let is_read = |id: NodeId| {
            let reads =
                |member: &Member| self.nodes[member.node].accesses().any(|access| access.producer() == Some(id));
            self.groups.iter().any(|other| other.member(id).is_none() && other.members.iter().any(reads))
        };
        let related = self.merges && ours.is_returned && theirs.is_returned && ours.arguments & theirs.arguments != 0;
        (related && !is_read(first) && !is_read(second)).then_some(())?;
        let (our_axes, their_axes) = (ours.output().dims()?, theirs.output().dims()?);
        let twin = |dim: &usize| {
            let same_axis = our_axes.iter().position(|other| other == dim).and_then(|axis| their_axes.get(axis));
            let others = their_axes.iter().filter(|_| ours.lengths[*dim] == Length::Static);
            let fits = |own: &usize| {
                // Loops merge only if their bounds are the same values, which sizes of different arguments are not.
                let [theirs, ours] = [Extent::all_of(theirs)[*own], Extent::all_of(ours)[*dim]];
                (theirs.most, theirs.length) == (ours.most, ours.length) && !ours.is_given()
            };
            same_axis.into_iter().chain(others).copied().find(fits)
        };
        let own: Vec<_> = dims.iter().map(twin).collect::<Option<_>>()?;
        own.is_sorted_by(|a, b| a < b).then(|| self.own_part(group, &own, dims, ours.extents.len()))
    }

    /// Adds a group whose root is needed this far, unless its other ops are needed in two ways.
    fn extend(&self, cluster: &Cluster, group: usize, root: Reach) -> Option<Cluster> {
        let mut own = BTreeMap::from([(self.groups[group].root(), root)]);
        for member in self.groups[group].members.iter().rev().skip(1) {
            own.insert(member.node, self.reach(own.iter(), member.node, false)?);
        }
        let mut cluster = cluster.clone();
        cluster.groups.push(group);
        for (node, reach) in own {
            let known = cluster.reach.entry(node).or_insert(Reach { paths: 0, ..reach.clone() });
            known.paths += reach.paths;
            (known.loops == reach.loops && known.paths <= MOST_PATHS).then_some(())?;
        }
        Some(cluster)
    }

    /// What `users` need of a node, if they agree. For a result that is `stored`, they must need the very same part.
    fn reach<'a>(
        &self,
        users: impl Iterator<Item = (&'a NodeId, &'a Reach)>,
        id: NodeId,
        stored: bool,
    ) -> Option<Reach> {
        let (node, mut found, mut is_destination) = (&self.nodes[id], None::<Reach>, false);
        for (user, theirs) in users {
            let count = theirs.loops.first().map_or(0, |index| index.factors.len());
            let is_shifted =
                self.groups.iter().filter_map(|group| group.member(*user)).any(|member| member.shifts.len() > 1);
            is_destination |= self.nodes[*user].outputs.iter().any(|output| output.producer() == Some(id));
            for access in self.nodes[*user].accesses().filter(|access| access.producer() == Some(id)) {
                let source = access.source.as_ref()?;
                let written = node.outputs[source.result].dims()?;
                let along = |dim: usize| match written.iter().position(|other| *other == dim) {
                    Some(axis) => {
                        let start = access.indices[axis].at(&theirs.start)
                            + source.slice.as_ref().map_or(0, |start| start[axis]);
                        (access.indices[axis].substitute(&theirs.loops, count), start)
                    }
                    None => (Linear { factors: vec![0; count], offset: node.extents[dim] - 1 }, 0),
                };
                let (loops, start) = (0..node.extents.len()).map(along).unzip();
                let reach = Reach { loops, start, paths: 0 };
                let known = found.get_or_insert(reach.clone());
                known.paths += theirs.paths;
                (known.loops == reach.loops && (!stored || (known.start == reach.start && !is_shifted)))
                    .then_some(())?;
            }
        }
        // The copy that fusion makes for a destination writes to another tensor, so it would not merge with the others.
        found.filter(|reach| !(stored && is_destination && reach.paths > 1))
    }

    /// The groups of a cluster in a tile of the last one.
    fn inside(&self, cluster: &Cluster, extents: &[Extent], cut: &[usize], kind: LoopKind) -> Scope {
        let groups = cluster.groups.iter().rev().map(|group| self.groups[*group].clone()).collect();
        let merges = self.merges && kind == LoopKind::Threads;
        let mut inner = Scope { groups, depth: self.depth + 1, merges, ..self.clone() };
        for (id, reach) in &cluster.reach {
            let moves = |index: &Linear| index.factors.iter().any(|factor| *factor != 0);
            for (dim, index) in reach.loops.iter().enumerate() {
                let extent = Extent::spanned(index, extents);
                inner.nodes[*id].extents[dim] = extent.most + index.offset;
                if moves(index) {
                    inner.nodes[*id].lengths[dim] = extent.length;
                    inner.nodes[*id].has_computed_length |=
                        extent.is_computed || (index.offset > 0 && extent.length != Length::Static);
                }
            }
            if kind == LoopKind::Shared {
                inner.moving[*id] = (0..reach.loops.len()).filter(|dim| moves(&reach.loops[*dim])).collect();
            }
        }
        let root = inner.groups.last().expect("a cluster has groups").root();
        inner.nodes[root].escapes = true;
        if self.groups.last().is_none_or(|last| last.root() != root) {
            inner.cut.clear();
        }
        match kind {
            LoopKind::Threads => inner.threads = 1,
            _ => inner.cut.extend(cut),
        }
        inner
    }

    fn tile(
        &self,
        generator: &Generator,
        sizes: &[i64],
        cluster: &Cluster,
        kind: LoopKind,
        chooser: &mut Chooser,
        names: &mut Vec<String>,
    ) -> Loop {
        let (id, root) = (self.groups[cluster.groups[0]].root(), self.root(cluster.groups[0]));
        let cut: Vec<_> = (0..sizes.len()).filter(|dim| sizes[*dim] < root.extents[*dim]).collect();
        let (whole, mut extents) = (Extent::all_of(root), Extent::all_of(root));
        for dim in &cut {
            extents[*dim] =
                if kind == LoopKind::Threads { whole[*dim].share(sizes[*dim]) } else { Extent::fixed(sizes[*dim]) };
        }
        let body = self.inside(cluster, &extents, &cut, kind).build(generator, chooser, names);
        let edge = |rest| {
            extents[cut[0]] = rest;
            self.inside(cluster, &extents, &cut, kind).build(generator, &mut chooser.follower(), names)
        };
        let remainder = if kind == LoopKind::Shared { whole[cut[0]].remainder(sizes[cut[0]], edge) } else { None };
        let members: Vec<_> = cluster.reach.keys().map(|id| (*id, &self.nodes[*id])).collect();
        let own_sizes = |root: NodeId| {
            cluster.reach[&root].loops.iter().map(|index| index.as_input().map_or(0, |dim| sizes[dim])).collect()
        };
        let siblings = cluster.siblings.iter().rev().map(|group| self.groups[*group].root());
        let streams = kind == LoopKind::Shared && generator.overflows_cache(members.iter().map(|(id, _)| *id));
        // Passes over a tile that is already in a cache leave the memory idle. Without a reduction there are none.
        let pays = members.iter().any(|(_, node)| node.is_reduction()) && !self.has_pad(cluster);
        let prefetch = chooser.pick_prefetch(format!("{}.prefetch{}", root.name, self.depth + 1), streams, pays);
        Loop {
            prefetch,
            label: cut.iter().map(|dim| dim_name(root, *dim)).collect::<Vec<_>>().join(" and "),
            sizes: own_sizes(id),
            siblings: siblings.map(|root| (root, own_sizes(root))).collect(),
            kind,
            fused: Fused::among(&members, id),
            body,
            remainder,
        }
    }
}
