//! Which loops of a cluster to cut, and into what sizes: for threads, and for caches.

use super::choices::Chooser;
use super::clusters::{Cluster, Cut, Reach, Scope};
use super::loops::{SHORT_ROW, describe_cut};
use super::{Generator, threads};
use crate::graph::{Length, Node, NodeId, Support};

/// The sizes that a cut may have.
const SIZES: [i64; 17] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 512];
/// How many of them the search may choose from, on the model's favourite loop and on each other.
const KEPT: [usize; 2] = [9, 2];
/// Enough rows that the operand which all of them read is a small part of the traffic.
const REUSED_ROWS: [f64; 2] = [24.0, 96.0];

impl Scope {
    fn choose(&self, decision: &str, left: &[usize], options: Vec<Option<Cut>>, chooser: &mut Chooser) -> Option<Cut> {
        let root = self.root(*left.last()?);
        let label = |option: &Option<Cut>| describe_cut(root, option.as_ref().map(|(sizes, _)| sizes));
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
    fn grains(&self, generator: &Generator, root: &Node) -> Vec<i64> {
        let lanes = root.contiguous(root.output()).filter(|_| root.dims(false).len() > 1);
        (0..root.extents.len()).map(|dim| if Some(dim) == lanes { generator.lanes(root.output()) } else { 1 }).collect()
    }

    pub fn share_threads(&self, generator: &Generator, left: &[usize], chooser: &mut Chooser) -> Option<Cut> {
        let root = Some(self.root(*left.last()?)).filter(|root| self.threads > 1 && root.support > Support::None)?;
        let mut cuts = Vec::new();
        for sizes in threads::splits(root, &self.grains(generator, root), self.threads) {
            let dims: Vec<_> = (0..sizes.len()).filter(|dim| sizes[*dim] < root.extents[*dim]).collect();
            let is_even = dims.iter().all(|dim| root.extents[*dim] % sizes[*dim] == 0);
            let cluster = self.gather(left, &dims).filter(|cluster| is_even || !self.has_pad(cluster));
            cuts.extend(cluster.map(|cluster| (sizes, cluster)));
        }
        // The time beyond that of an even split, less a little for each region that is saved.
        let lanes = generator.lanes(root.output()) as f64;
        let loss = |(sizes, cluster): &Cut| {
            let even = self.work(cluster, &root.extents) / self.threads as f64;
            // Threads that share short rows of the results read ahead into each other's lines.
            let shares_rows =
                root.contiguous(root.output()).is_some_and(|dim| sizes[dim] < root.extents[dim].min(SHORT_ROW));
            self.work(cluster, sizes)
                - if shares_rows { 1.0 } else { 1.1 } * even
                - cluster.groups.len() as f64 * threads::WORTH_THREADS * lanes / 2.0
        };
        cuts.sort_by(|a, b| loss(a).total_cmp(&loss(b)));
        let best = cuts.first()?;
        let pays = loss(best) < 0.0 && self.work(&best.1, &root.extents) >= threads::WORTH_THREADS * lanes;
        let chunked =
            |(sizes, cluster): Cut| Some((threads::in_chunks(root, &self.grains(generator, root), &sizes), cluster));
        let mut options: Vec<_> = cuts.into_iter().take(3).map(chunked).collect();
        options.insert(if pays { options.len() } else { 0 }, None);
        self.choose("region", left, options, chooser)
    }

    pub fn share_cache(&self, generator: &Generator, left: &[usize], chooser: &mut Chooser) -> Option<Cut> {
        let last = *left.last()?;
        let root = Some(self.root(last)).filter(|root| root.support > Support::None)?;
        let is_open =
            |dim: &usize| root.extents[*dim] > 1 && !(last + 1 == self.groups.len() && self.cut.contains(dim));
        let dims = root.output().dims()?.into_iter().filter(is_open);
        let mut clusters: Vec<_> = dims.filter_map(|dim| Some((dim, self.gather(left, &[dim])?))).collect();
        clusters.sort_by_key(|(_, cluster)| -self.stored_bytes(cluster));
        let (mut options, mut pays) = (Vec::new(), false);
        for (rank, (dim, cluster)) in clusters.into_iter().enumerate() {
            let (grain, extent) = (self.grains(generator, root)[dim], root.extents[dim]);
            let ideal = self.ideal_size(generator, &cluster, dim, grain);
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
            if self.has_pad(&cluster) {
                // After peeling, a pad's size is constant but its type is not. MLIR corrupts memory on rewriting that.
                sizes = (grain..extent).filter(|size| extent % size == 0 && size % grain == 0).collect();
                sizes.retain(|_| root.lengths[dim] == Length::Static);
            }
            sizes.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
            options.extend(sizes.into_iter().take(KEPT[rank.min(1)]).map(|size| Some((with(size), cluster.clone()))));
        }
        // Threads inside a serial loop would start once in each iteration.
        options.truncate(if self.threads > 1 && self.work_is_shared(generator, last) { 0 } else { options.len() });
        options.insert(if pays { options.len().min(3) } else { 0 }, None);
        self.choose(&format!("fuse{}", self.depth + 1), left, options, chooser)
    }

    pub fn has_pad(&self, cluster: &Cluster) -> bool {
        cluster.reach.keys().any(|id| self.nodes[*id].padding.is_some())
    }

    /// Whether the last group alone has enough work for threads.
    fn work_is_shared(&self, generator: &Generator, group: usize) -> bool {
        let anchor = &self.nodes[self.groups[group].anchor];
        anchor.work() >= threads::WORTH_THREADS * generator.lanes(anchor.output()) as f64
    }

    /// What the groups of a cluster hand on to each other.
    fn stored_bytes(&self, cluster: &Cluster) -> i64 {
        let bytes = |root: &Node| root.outputs.iter().map(|output| output.footprint(&root.extents)).sum::<i64>();
        cluster.groups[1..].iter().map(|group| bytes(self.root(*group))).sum()
    }

    /// The size that keeps the moving operands in a cache, unless reading the others again would cost more.
    fn ideal_size(&self, generator: &Generator, cluster: &Cluster, dim: usize, grain: i64) -> Option<f64> {
        let (cpu, extent) = (&generator.target.cpu, self.root(cluster.groups[0]).extents[dim] as f64);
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
        if reused == 0 || self.has_pad(cluster) {
            // The tiles of a pad overlap, and small ones copy too much twice.
            let room = if self.has_pad(cluster) { cpu.l2_bytes / 2 } else { cpu.l1_bytes / 3 };
            let size = room as f64 / moving * extent;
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
