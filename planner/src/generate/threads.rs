//! The ways to share parallel loops among threads.

use super::loops::{Decider, Level, Recipe, SHORT_ROW, describe_cut};
use super::tiles::ceil_div;
use crate::graph::{Access, Length, Node, Support};

/// Below this many instructions, starting the threads takes longer than they save.
pub const WORTH_THREADS: f64 = 8_000.0;
/// Up to this many results, each thread may keep partial sums of all.
const FEW_RESULTS: i64 = 1024;
/// How many chunks a thread gets of the longest loop, and the fewest iterations in one.
const CHUNKS: i64 = 8;
const SHORTEST_CHUNK: i64 = 4;

/// Tile sizes, in whole `grains`, that cut one or two parallel loops into at most `threads` parts.
pub fn splits(node: &Node, grains: &[i64], threads: usize) -> Vec<Vec<i64>> {
    let (parallel, threads, mut splits) = (node.output().dims().unwrap_or_default(), threads as i64, Vec::new());
    for (first, second) in parallel.iter().flat_map(|first| parallel.iter().map(move |second| (*first, *second))) {
        for parts in (2..=threads).filter(|parts| threads % parts == 0 && (*parts == threads) == (first == second)) {
            let mut sizes = node.extents.clone();
            sizes[second] = even_share(node.extents[second], grains[second], threads / parts);
            // Equal parts have static sizes, which is worth more than whole tiles.
            let equal = (node.extents[first] % parts == 0).then(|| node.extents[first] / parts);
            for size in equal
                .filter(|size| *size >= 4 * grains[first] || has_weights(node))
                .into_iter()
                .chain([even_share(node.extents[first], grains[first], parts)])
            {
                sizes[first] = size;
                if sizes != node.extents && !splits.contains(&sizes) {
                    splits.push(sizes.clone());
                }
            }
        }
    }
    splits
}

/// Weights are packed at compile time only in loops of static sizes.
fn has_weights(node: &Node) -> bool {
    node.is_reduction() && node.inputs.iter().any(|input| input.is_constant)
}

/// Equal parts of a loop whose length is known only at run time are runs of several smaller chunks.
pub fn in_chunks(node: &Node, grains: &[i64], sizes: &[i64]) -> Vec<i64> {
    let chunk = |(dim, size): (usize, &i64)| match node.lengths[dim] {
        Length::Open(_) if *size < node.extents[dim] => {
            even_share(*size, grains[dim], (size / SHORTEST_CHUNK).clamp(1, CHUNKS))
        }
        _ => *size,
    };
    sizes.iter().enumerate().map(chunk).collect()
}

/// The size, in whole grains, of the largest of `parts` nearly equal parts of a loop.
pub fn even_share(extent: i64, grain: i64, parts: i64) -> i64 {
    (ceil_div(ceil_div(extent, grain), parts) * grain).min(extent)
}

impl Decider<'_, '_> {
    /// Tile sizes that share the parallel loops among the threads, most even first.
    pub fn threads(&mut self, recipe: &Recipe) -> Option<Vec<i64>> {
        let node = self.node;
        let grains =
            if node.support >= Support::Select { recipe.tile.sizes.clone() } else { vec![1; node.extents.len()] };
        let mut splits = splits(node, &grains, self.scope.threads);
        // Each thread packs its own share of an input, so splitting a loop that reuses it repeats the copy.
        let packed =
            |level: &Level| if let Level::Pack(packing) = level { Some(&node.inputs[packing.operand]) } else { None };
        splits.sort_by_key(|sizes| {
            let bytes: i64 = recipe
                .levels
                .iter()
                .filter_map(packed)
                .chain(node.accesses())
                .map(|access| access.footprint(sizes))
                .sum();
            let whole_tiles =
                sizes.iter().zip(&grains).map(|(size, grain)| (size + ceil_div(*size, *grain) * grain) / 2);
            // Threads that share rows of the results also share pages, and read ahead into each other's lines.
            let shares_rows = node
                .contiguous(node.output())
                .is_some_and(|dim| sizes[dim] < node.extents[dim] && sizes[dim] < SHORT_ROW);
            let cost = whole_tiles.product::<i64>() + bytes * if shares_rows { 4 } else { 1 };
            let is_uneven = |input: &Access| {
                input.is_constant && (0..sizes.len()).any(|dim| input.uses(dim) && node.extents[dim] % sizes[dim] != 0)
            };
            (in_chunks(node, &grains, sizes) != *sizes, node.inputs.iter().any(is_uneven), cost)
        });
        let mut splits: Vec<_> = splits.iter().map(|sizes| in_chunks(node, &grains, sizes)).collect();
        splits.truncate(5);
        // A few results of long sums leave too little to share, so each thread takes some of the terms.
        let (results, parts) =
            (node.dims(false).iter().map(|dim| node.extents[*dim]).product::<i64>(), self.scope.threads as i64);
        let can_split = parts > 1
            && results <= FEW_RESULTS
            && node.support == Support::Vectorize
            && !node.on_buffers
            && !self.model.in_order()
            && node.lengths.iter().all(|length| *length == Length::Static)
            && !self.group.copies;
        if let Some(dim) = node.dims(true).into_iter().find(|dim| can_split && node.extents[*dim] % parts == 0) {
            let sizes = [&node.extents[..dim], &[node.extents[dim] / parts], &node.extents[dim + 1..]].concat();
            splits.insert(
                if results <= SHORT_ROW / 4 && node.inputs.iter().all(|input| node.contiguous(input) != Some(dim)) {
                    0
                } else {
                    splits.len()
                },
                sizes,
            );
        }
        let mut options: Vec<_> = splits.into_iter().map(Some).collect();
        let lanes = grains.get(recipe.tile.lanes).map_or(1, |lanes| self.model.width().min(*lanes));
        options.insert(if node.work() / (lanes as f64) < WORTH_THREADS { 0 } else { options.len() }, None);
        self.chooser.pick(self.name("threads"), options, |sizes| describe_cut(node, sizes.as_ref()))
    }
}
