//! Loops that several groups share, so that what one stores for the next stays in a cache or in one thread.
//!
//! Such a loop cuts the parallel loops of the last group. A group before it joins if the cut also divides its
//! work. Inside, the same is tried again on what is left: batches first, say, and then rows.

use super::choices::Chooser;
use super::groups::{Group, MOST_PATHS};
use super::loops::{describe_sizes, dim_name};
use super::site::Extent;
use super::{Space, nest, threads};
use crate::graph::{Node, NodeId, Support};
use crate::schedule::plan::{Action, Fused, Loop, LoopKind, Nest};
use sched_interpreter::ir::Linear;
use std::collections::BTreeMap;

/// The sizes that a cut may have.
const SIZES: [i64; 17] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 512];
/// How many of them the search may choose from, on the model's favourite loop and on each other.
const KEPT: [usize; 2] = [9, 2];
/// Enough rows that the operand which all of them read is a small part of the traffic.
const REUSED_ROWS: [f64; 2] = [24.0, 96.0];

/// Some groups, inside the loops that they share.
#[derive(Clone)]
pub struct Scope {
    pub groups: Vec<Group>,
    /// All nodes of the graph, with the extents that they have here.
    pub nodes: Vec<Node>,
    /// For each node, the loops whose extent MLIR sees as dynamic.
    pub dynamic: Vec<Vec<bool>>,
    /// For each node, the loops that the innermost serial loop around it moves along.
    pub moving: Vec<Vec<usize>>,
    pub threads: usize,
    /// The loops of the last group that have been cut, and may not be again.
    cut: Vec<usize>,
    depth: usize,
}

/// The groups that join a cut of some loops.
#[derive(Clone)]
struct Cluster {
    /// Positions in the scope, last first.
    groups: Vec<usize>,
    reach: BTreeMap<NodeId, Reach>,
}

/// The part of an op that one iteration of a shared loop needs.
#[derive(Clone, PartialEq)]
struct Reach {
    /// For each of its loops, how it moves with those of the last group. The offset is the length that it has beside.
    loops: Vec<Linear>,
    /// Where slices make that part start.
    start: Vec<i64>,
    paths: usize,
}

/// A tile size for each loop of the last group.
type Cut = (Vec<i64>, Cluster);

impl Scope {
    pub fn whole(space: &Space, groups: Vec<Group>) -> Scope {
        let nodes = space.graph.nodes.clone();
        let dynamic = nodes.iter().map(|node| vec![false; node.extents.len()]).collect();
        Scope {
            groups,
            moving: vec![Vec::new(); nodes.len()],
            nodes,
            dynamic,
            threads: space.threads,
            cut: Vec::new(),
            depth: 0,
        }
    }

    /// The nests of all groups. Ops that they make are added to `names`.
    pub fn build(&self, space: &Space, chooser: &mut Chooser, names: &mut Vec<String>) -> Vec<Nest> {
        let (mut left, mut built) = ((0..self.groups.len()).collect::<Vec<_>>(), Vec::new());
        while let Some(last) = left.last().copied() {
            let shared = self.share_threads(space, &left, chooser).map(|cut| (cut, LoopKind::Threads));
            let serial = || self.share_cache(space, &left, chooser).map(|cut| (cut, LoopKind::Shared));
            let Some(((sizes, cluster), kind)) = shared.or_else(serial) else {
                built.push(nest::build(space, self, &self.groups[last], chooser, names));
                left.pop();
                continue;
            };
            left.retain(|group| !cluster.groups.contains(group));
            let root = self.groups[last].root();
            built.push(vec![Nest {
                op: root,
                action: Action::Loop(self.tile(space, &sizes, &cluster, kind, chooser, names)),
            }]);
        }
        built.into_iter().rev().flatten().collect()
    }

    fn root(&self, group: usize) -> &Node {
        &self.nodes[self.groups[group].root()]
    }

    /// The groups among `left` that can share a cut of these loops of the last one, if there are several.
    fn gather(&self, left: &[usize], dims: &[usize]) -> Option<Cluster> {
        let (last, earlier) = left.split_last()?;
        let (root, count) = (self.groups[*last].root(), self.root(*last).extents.len());
        let own = |dim: usize| match dims.contains(&dim) {
            true => Linear::input(dim, count),
            false => Linear { factors: vec![0; count], offset: self.nodes[root].extents[dim] - 1 },
        };
        let whole = Reach { loops: (0..count).map(own).collect(), start: vec![0; count], paths: 1 };
        let mut cluster = self.extend(&Cluster { groups: Vec::new(), reach: BTreeMap::new() }, *last, whole)?;
        for group in earlier.iter().rev().copied() {
            let id = self.groups[group].root();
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
            let can_join = is_private && !self.nodes[id].escapes && self.nodes[id].support > Support::None;
            let reach = can_join.then(|| self.reach(cluster.reach.iter(), id, true)).flatten().filter(divides);
            cluster = reach.and_then(|reach| self.extend(&cluster, group, reach)).unwrap_or(cluster);
        }
        (cluster.groups.len() > 1).then_some(cluster)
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
        let mut inner = Scope { groups, depth: self.depth + 1, ..self.clone() };
        for (id, reach) in &cluster.reach {
            let moves = |index: &Linear| index.factors.iter().any(|factor| *factor != 0);
            for (dim, index) in reach.loops.iter().enumerate() {
                let extent = Extent::spanned(index, extents);
                inner.nodes[*id].extents[dim] = extent.most + index.offset;
                inner.dynamic[*id][dim] = if moves(index) { extent.dynamic } else { self.dynamic[*id][dim] };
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
        space: &Space,
        sizes: &[i64],
        cluster: &Cluster,
        kind: LoopKind,
        chooser: &mut Chooser,
        names: &mut Vec<String>,
    ) -> Loop {
        let (id, root) = (self.groups[cluster.groups[0]].root(), self.root(cluster.groups[0]));
        let cut: Vec<_> = (0..sizes.len()).filter(|dim| sizes[*dim] < root.extents[*dim]).collect();
        let mut extents: Vec<_> = root
            .extents
            .iter()
            .zip(&self.dynamic[id])
            .map(|(most, dynamic)| Extent { most: *most, dynamic: *dynamic })
            .collect();
        let rest = extents[cut[0]].rest(sizes[cut[0]]).filter(|_| kind == LoopKind::Shared);
        for dim in &cut {
            extents[*dim] = Extent {
                most: sizes[*dim],
                dynamic: kind == LoopKind::Threads && extents[*dim].rest(sizes[*dim]).is_some(),
            };
        }
        let body = self.inside(cluster, &extents, &cut, kind).build(space, chooser, names);
        let remainder = rest.map(|rest| {
            extents[cut[0]] = rest;
            self.inside(cluster, &extents, &cut, kind).build(space, &mut chooser.follower(), names)
        });
        let members: Vec<_> = cluster.reach.keys().map(|id| (*id, &self.nodes[*id])).collect();
        let streams = kind == LoopKind::Shared && space.overflows_cache(members.iter().map(|(id, _)| *id));
        let prefetch = chooser.pick_prefetch(format!("{}.prefetch{}", root.name, self.depth + 1), streams, true);
        Loop {
            prefetch,
            label: cut.iter().map(|dim| dim_name(root, *dim)).collect::<Vec<_>>().join(" and "),
            sizes: (0..sizes.len()).map(|dim| if cut.contains(&dim) { sizes[dim] } else { 0 }).collect(),
            kind,
            fused: Fused::among(&members),
            body,
            remainder,
        }
    }

    fn choose(&self, decision: &str, left: &[usize], options: Vec<Option<Cut>>, chooser: &mut Chooser) -> Option<Cut> {
        let root = self.root(*left.last()?);
        let label = |option: &Option<Cut>| match option {
            Some((sizes, _)) => describe_sizes(root, sizes, |dim| sizes[dim] < root.extents[dim]).join(" "),
            None => "none".to_owned(),
        };
        chooser.pick(format!("{}.{decision}", root.name), options, label)
    }

    /// The work of a cluster in one tile.
    fn work(&self, cluster: &Cluster, sizes: &[i64]) -> f64 {
        let in_tile = |(id, reach): (&NodeId, &Reach)| {
            let count: f64 = reach.loops.iter().map(|index| (index.span(sizes) + index.offset) as f64).product();
            count * self.nodes[*id].cost.max(1) as f64
        };
        cluster.reach.iter().map(in_tile).sum()
    }

    /// The lanes of a register on the loop along which the results are contiguous, and 1 on the others.
    fn grains(&self, space: &Space, root: &Node) -> Vec<i64> {
        let lanes = root.contiguous(root.output()).filter(|_| root.dims(false).len() > 1);
        (0..root.extents.len()).map(|dim| if Some(dim) == lanes { space.lanes(root.output()) } else { 1 }).collect()
    }

    fn share_threads(&self, space: &Space, left: &[usize], chooser: &mut Chooser) -> Option<Cut> {
        let root = Some(self.root(*left.last()?)).filter(|root| self.threads > 1 && root.support > Support::None)?;
        let mut cuts = Vec::new();
        for sizes in threads::splits(root, &self.grains(space, root), self.threads) {
            let dims: Vec<_> = (0..sizes.len()).filter(|dim| sizes[*dim] < root.extents[*dim]).collect();
            cuts.extend(self.gather(left, &dims).map(|cluster| (sizes, cluster)));
        }
        // The time beyond that of an even split, less a little for each region that is saved.
        let lanes = space.lanes(root.output()) as f64;
        let loss = |(sizes, cluster): &Cut| {
            let even = self.work(cluster, &root.extents) / self.threads as f64;
            self.work(cluster, sizes) - 1.1 * even - cluster.groups.len() as f64 * threads::WORTH_THREADS * lanes / 2.0
        };
        cuts.sort_by(|a, b| loss(a).total_cmp(&loss(b)));
        let best = cuts.first()?;
        let pays = loss(best) < 0.0 && self.work(&best.1, &root.extents) >= threads::WORTH_THREADS * lanes;
        let mut options: Vec<_> = cuts.into_iter().take(3).map(Some).collect();
        options.insert(if pays { options.len() } else { 0 }, None);
        self.choose("region", left, options, chooser)
    }

    fn share_cache(&self, space: &Space, left: &[usize], chooser: &mut Chooser) -> Option<Cut> {
        let last = *left.last()?;
        let root = Some(self.root(last)).filter(|root| root.support > Support::None)?;
        let is_open =
            |dim: &usize| root.extents[*dim] > 1 && !(last + 1 == self.groups.len() && self.cut.contains(dim));
        let dims = root.output().dims()?.into_iter().filter(is_open);
        let mut clusters: Vec<_> = dims.filter_map(|dim| Some((dim, self.gather(left, &[dim])?))).collect();
        clusters.sort_by_key(|(_, cluster)| -self.stored_bytes(cluster));
        let (mut options, mut pays) = (Vec::new(), false);
        for (rank, (dim, cluster)) in clusters.into_iter().enumerate() {
            let (grain, extent) = (self.grains(space, root)[dim], root.extents[dim]);
            let ideal = self.ideal_size(space, &cluster, dim, grain);
            pays |= rank == 0 && ideal.is_some_and(|ideal| 1.5 * ideal < extent as f64);
            let with = |size: i64| [&root.extents[..dim], &[size], &root.extents[dim + 1..]].concat();
            let distance = |size: &i64| {
                let overlap = self.work(&cluster, &with(*size)) * extent as f64
                    / *size as f64
                    / self.work(&cluster, &root.extents);
                (*size as f64 / ideal.unwrap_or(extent as f64)).ln().abs()
                    + 0.5 * f64::from(extent % size != 0)
                    + 30.0 * (overlap - 1.0).max(0.0)
            };
            let mut sizes: Vec<_> = SIZES.iter().map(|size| size * grain).filter(|size| *size < extent).collect();
            sizes.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
            options.extend(sizes.into_iter().take(KEPT[rank.min(1)]).map(|size| Some((with(size), cluster.clone()))));
        }
        // Threads inside a serial loop would start once in each iteration.
        options.truncate(if self.threads > 1 && self.work_is_shared(space, last) { 0 } else { options.len() });
        options.insert(if pays { options.len().min(3) } else { 0 }, None);
        self.choose(&format!("fuse{}", self.depth + 1), left, options, chooser)
    }

    /// Whether the last group alone has enough work for threads.
    fn work_is_shared(&self, space: &Space, group: usize) -> bool {
        let anchor = &self.nodes[self.groups[group].anchor];
        anchor.work() >= threads::WORTH_THREADS * space.lanes(anchor.output()) as f64
    }

    /// What the groups of a cluster hand on to each other.
    fn stored_bytes(&self, cluster: &Cluster) -> i64 {
        let bytes = |root: &Node| root.outputs.iter().map(|output| output.footprint(&root.extents)).sum::<i64>();
        cluster.groups[1..].iter().map(|group| bytes(self.root(*group))).sum()
    }

    /// The size that keeps the moving operands in a cache, unless reading the others again would cost more.
    fn ideal_size(&self, space: &Space, cluster: &Cluster, dim: usize, grain: i64) -> Option<f64> {
        let (cpu, extent) = (&space.target.cpu, self.root(cluster.groups[0]).extents[dim] as f64);
        let (mut largest, mut reused) = (0, 0);
        for (id, reach) in &cluster.reach {
            let node = &self.nodes[*id];
            for input in &node.inputs {
                match reach.loops.iter().enumerate().any(|(own, index)| index.factor(dim) != 0 && input.uses(own)) {
                    true => largest = largest.max(input.footprint(&node.extents)),
                    false if node.is_reduction() && node.reuse(input) < node.extents.iter().product() => {
                        reused += input.footprint(&node.extents)
                    }
                    false => {}
                }
            }
        }
        let moving = (self.stored_bytes(cluster) + largest) as f64;
        if reused == 0 {
            let size = cpu.l1_bytes as f64 / 3.0 / moving * extent;
            return Some(size.max(if grain > 1 { 4.0 * grain as f64 } else { 1.0 }));
        }
        let rows = (cpu.l2_bytes as f64 / 8.0 / moving * extent).clamp(REUSED_ROWS[0], REUSED_ROWS[1]);
        let per_step: f64 = self
            .root(cluster.groups[0])
            .dims(false)
            .iter()
            .rev()
            .skip(1)
            .filter(|other| **other > dim)
            .map(|other| self.root(cluster.groups[0]).extents[*other] as f64)
            .product();
        let size = (rows / per_step).max(1.0);
        (reused as u64 <= cpu.l2_bytes / 2 || reused as f64 * extent / size < 2.0 * moving).then_some(size)
    }
}
