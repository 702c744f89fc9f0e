//! The ways to share parallel loops among threads.

use super::tiles::ceil_div;
use crate::graph::Node;

/// Below this many instructions, starting the threads takes longer than they save.
pub const WORTH_THREADS: f64 = 8_000.0;

/// Tile sizes, in whole `grains`, that cut one or two parallel loops into at most `threads` parts.
pub fn splits(node: &Node, grains: &[i64], threads: usize) -> Vec<Vec<i64>> {
    let (parallel, threads, mut splits) = (node.output().dims().unwrap_or_default(), threads as i64, Vec::new());
    for (first, second) in parallel.iter().flat_map(|first| parallel.iter().map(move |second| (*first, *second))) {
        for parts in (2..=threads).filter(|parts| threads % parts == 0 && (*parts == threads) == (first == second)) {
            let mut sizes = node.extents.clone();
            sizes[second] = even_share(node.extents[second], grains[second], threads / parts);
            // Equal parts have static sizes, which is worth more than whole tiles.
            let equal = (node.extents[first] % parts == 0).then(|| node.extents[first] / parts);
            for size in equal.filter(|size| *size >= 4 * grains[first]).into_iter().chain([even_share(
                node.extents[first],
                grains[first],
                parts,
            )]) {
                sizes[first] = size;
                if sizes != node.extents && !splits.contains(&sizes) {
                    splits.push(sizes.clone());
                }
            }
        }
    }
    splits
}

/// The size, in whole grains, of the largest of `parts` nearly equal parts of a loop.
pub fn even_share(extent: i64, grain: i64, parts: i64) -> i64 {
    (ceil_div(ceil_div(extent, grain), parts) * grain).min(extent)
}
