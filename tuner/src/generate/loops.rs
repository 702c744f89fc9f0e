//! Decides on the loops around a register tile: threads, cache blocks, order and packing.

use super::Space;
use super::choices::Chooser;
use super::tiles::{Model, Tile, ceil_div, elementwise_tile, footprint};
use crate::graph::{Access, Node, Support};

/// Below this many instructions, starting the threads takes longer than they save.
const WORTH_THREADS: i64 = 8_000;
/// A packed input must be read this many times to pay for a copy that only improves its locality.
const WORTH_PACKING: i64 = 6;

/// One step on the way from a whole op to its register tile, outermost first.
#[derive(Clone, Debug)]
pub enum Level {
    /// A parallel loop with a tile size for each of the op's loops.
    Threads(Vec<i64>),
    /// A loop over blocks that fit a cache.
    Block { dim: usize, size: i64 },
    /// A loop over register tiles.
    Tiles { dim: usize },
    /// A copy of an input, whose axes then run over these loops.
    Pack { operand: usize, order: Vec<usize> },
}

/// All that is decided about a group.
#[derive(Clone, Debug)]
pub struct Recipe {
    pub levels: Vec<Level>,
    pub tile: Tile,
    /// Whether partial tiles are masked. Otherwise they are peeled.
    pub masked: bool,
    /// The unroll factor of the innermost reduction loop.
    pub unroll: i64,
}

/// What a loop is called in choices and handles: the parallel ones from `i`, the reductions from `r`.
pub fn dim_name(node: &Node, dim: usize) -> String {
    let reduces = node.reductions[dim];
    let rank = node.reductions[..dim].iter().filter(|other| **other == reduces).count();
    let letters = if reduces { "rstuvw" } else { "ijklmn" };
    letters.chars().nth(rank).map_or_else(|| format!("d{dim}"), String::from)
}

fn describe_sizes(node: &Node, sizes: &[i64], shown: impl Fn(usize) -> bool) -> Vec<String> {
    (0..sizes.len()).filter(|dim| shown(*dim)).map(|dim| format!("{}={}", dim_name(node, dim), sizes[dim])).collect()
}

/// The recipe for an op that gets no choices of its own, such as a copy.
pub fn plain_recipe(space: &Space, node: &Node, vectors: i64) -> Recipe {
    let tile = match node.support {
        Support::Vectorize => elementwise_tile(node, &space.target, vectors),
        _ => Tile { sizes: vec![1; node.extents.len()], lanes: 0 },
    };
    let levels = node.output.dims().unwrap_or_default().into_iter().map(|dim| Level::Tiles { dim }).collect();
    Recipe { levels, tile, masked: false, unroll: 1 }
}

pub fn recipe(space: &Space, node: &Node, chooser: &mut Chooser) -> Recipe {
    let mut decider = Decider { space, node, model: Model { node, target: &space.target }, chooser };
    let mut recipe = match node.support {
        Support::Vectorize if node.is_reduction() => decider.reduction(),
        Support::Vectorize => {
            plain_recipe(space, node, decider.chooser.pick_plain(decider.name("vectors"), [4, 2, 1, 8]))
        }
        _ => plain_recipe(space, node, 1),
    };
    let ragged = node.extents.iter().zip(&recipe.tile.sizes).any(|(extent, size)| extent % size != 0);
    recipe.masked = ragged && decider.chooser.pick_plain(decider.name("edges"), ["peel", "mask"]) == "mask";
    if let Some(sizes) = decider.threads(&recipe) {
        recipe.levels.insert(0, Level::Threads(sizes));
    }
    recipe
}

struct Decider<'a, 'c> {
    space: &'a Space,
    node: &'a Node,
    model: Model<'a>,
    chooser: &'a mut Chooser<'c>,
}

impl Decider<'_, '_> {
    fn name(&self, decision: &str) -> String {
        format!("{}.{decision}", self.node.name)
    }

    fn dims(&self, reductions: bool) -> Vec<usize> {
        (0..self.node.extents.len()).filter(|dim| self.node.reductions[*dim] == reductions).collect()
    }

    fn reduction(&mut self) -> Recipe {
        let node = self.node;
        let tile = self.chooser.pick(self.name("tile"), self.model.ranked_tiles(), |tile| {
            let rows = describe_sizes(node, &tile.sizes, |dim| dim != tile.lanes && tile.sizes[dim] > 1);
            [rows, describe_sizes(node, &tile.sizes, |dim| dim == tile.lanes)].concat().join(" ")
        });
        let order = self.order(&tile);
        let mut levels = self.blocks(&tile, &order);
        levels.extend(order.iter().map(|dim| Level::Tiles { dim: *dim }));
        let mut summed = self.dims(true);
        summed.sort_by_key(|dim| tile.sizes[*dim] > 1);
        for (operand, input) in node.inputs.iter().enumerate() {
            if let Some(position) = self.pack_position(&tile, operand, &levels) {
                let mut axes: Vec<_> = order.iter().chain(&summed).copied().filter(|dim| input.uses(*dim)).collect();
                axes.sort_by_key(|dim| *dim == tile.lanes);
                levels.insert(position, Level::Pack { operand, order: axes });
            }
        }
        levels.extend(summed.into_iter().map(|dim| Level::Tiles { dim }));
        let unroll = self.chooser.pick_plain(self.name("unroll"), [2, 1, 4, 8]);
        Recipe { levels, tile, masked: false, unroll }
    }

    /// The order of the parallel loops. Those that index one input come first, so that its panel stays in
    /// cache while the other loops pass by. The model keeps the largest panel.
    fn order(&mut self, tile: &Tile) -> Vec<usize> {
        let node = self.node;
        let mut inputs: Vec<_> = node.inputs.iter().collect();
        inputs.sort_by_key(|input| -self.model.panel_bytes(tile, input));
        let natural = node.output.dims().unwrap_or_default();
        let keeping = |kept: &Access| {
            let mut order = natural.clone();
            order.sort_by_key(|dim| (!kept.uses(*dim), !node.inputs.iter().all(|input| input.uses(*dim))));
            order
        };
        let orders: Vec<_> = inputs.into_iter().map(keeping).chain([natural.clone()]).collect();
        let is_loop = |dim: &&usize| node.extents[**dim] > tile.sizes[**dim];
        self.chooser.pick(self.name("order"), orders, |order| {
            order.iter().filter(is_loop).map(|dim| dim_name(node, *dim)).collect::<Vec<_>>().join(" ")
        })
    }

    /// Blocks of the innermost parallel loop and of the longest reduction.
    fn blocks(&mut self, tile: &Tile, order: &[usize]) -> Vec<Level> {
        let (node, cpu) = (self.node, &self.space.target.cpu);
        let (l1, l2) = (cpu.l1_bytes as i64, cpu.l2_bytes as i64);
        let loops: Vec<_> = order.iter().copied().filter(|dim| node.extents[*dim] > tile.sizes[*dim]).collect();
        let (Some(inner), Some(summed)) =
            (loops.last(), self.dims(true).into_iter().max_by_key(|dim| node.extents[*dim]))
        else {
            return Vec::new();
        };
        // The panel of the inputs that the innermost loop reuses should stay in a cache.
        let reused = node.inputs.iter().filter(|input| !input.uses(*inner));
        let panel: i64 = reused.map(|input| self.model.panel_bytes(tile, input)).sum();
        let depth = self.block(tile, summed, [l2 / 2, l2 / 4, l1 * 2 / 3, l2 / 8].map(|room| ceil_div(panel, room)));
        // What that loop streams through is read again by the next panel, from the second level if it fits.
        let mut sizes = tile.sizes.clone();
        self.dims(true).into_iter().chain([*inner]).for_each(|dim| sizes[dim] = node.extents[dim]);
        sizes[summed] = depth;
        let streamed: i64 =
            node.inputs.iter().filter(|input| input.uses(*inner)).map(|input| footprint(input, &sizes)).sum();
        let parts = [i64::MAX / 2, l2 * 8, l2 * 2, l2 / 2].map(|room| ceil_div(streamed, room));
        let length = if loops.len() > 1 { self.block(tile, *inner, parts) } else { node.extents[*inner] };
        let mut blocks = vec![(*inner, length), (summed, depth)];
        if let (true, [.., outer, _]) = (depth < node.extents[summed], &loops[..]) {
            // The results are revisited for each block of the reduction.
            sizes[*inner] = length;
            sizes[*outer] = node.extents[*outer];
            let parts = [l2 / 2, l2 * 4, i64::MAX / 2].map(|room| ceil_div(footprint(&node.output, &sizes), room));
            blocks.insert(1, (*outer, self.block(tile, *outer, parts)));
        }
        blocks
            .into_iter()
            .filter(|(dim, size)| *size < node.extents[*dim])
            .map(|(dim, size)| Level::Block { dim, size })
            .collect()
    }

    /// A block size, in whole tiles, that cuts a loop into about one of these numbers of parts.
    fn block<const N: usize>(&mut self, tile: &Tile, dim: usize, parts: [i64; N]) -> i64 {
        let extent = self.node.extents[dim];
        let sizes = parts.into_iter().chain([1]).map(|parts| even_share(extent, tile.sizes[dim], parts.max(1)));
        self.chooser.pick_plain(self.name(&format!("block.{}", dim_name(self.node, dim))), sizes)
    }

    /// Where in `levels` an input is packed, if it is: before the innermost loops that reuse it.
    fn pack_position(&mut self, tile: &Tile, operand: usize, levels: &[Level]) -> Option<usize> {
        let (node, input) = (self.node, &self.node.inputs[operand]);
        let strided = self.model.is_strided(tile, input);
        let packable =
            !node.on_buffers && input.uses(tile.lanes) && self.dims(true).into_iter().any(|dim| input.uses(dim));
        let trips = |level: &Level| match level {
            Level::Tiles { dim } if !input.uses(*dim) => ceil_div(node.extents[*dim], tile.sizes[*dim]),
            Level::Tiles { dim } if node.extents[*dim] > tile.sizes[*dim] => 0,
            Level::Tiles { .. } | Level::Pack { .. } => 1,
            Level::Threads(_) | Level::Block { .. } => 0,
        };
        let last = levels.iter().rposition(|level| trips(level) > 1);
        if !packable || (!strided && (last.is_none() || node.reductions[tile.lanes])) {
            return None;
        }
        let end = last.map_or(levels.len(), |last| last + 1);
        let position = levels[..end].iter().rposition(|level| trips(level) == 0).map_or(0, |before| before + 1);
        let reuse: i64 = levels[position..end].iter().map(trips).product();
        let scattered = tile.sizes[tile.lanes] < node.extents[tile.lanes] && position > 0;
        let wanted = strided || (scattered && reuse >= WORTH_PACKING);
        self.chooser.pick_plain(self.name(&format!("pack.{operand}")), [wanted, !wanted]).then_some(position)
    }

    /// Tile sizes that share the parallel loops among the threads, most even first.
    fn threads(&mut self, recipe: &Recipe) -> Option<Vec<i64>> {
        let (node, threads, tile) = (self.node, self.space.threads as i64, &recipe.tile);
        let parallel = self.dims(false);
        let mut splits: Vec<Vec<i64>> = Vec::new();
        for (first, second) in parallel.iter().flat_map(|first| parallel.iter().map(move |second| (*first, *second))) {
            for parts in (2..=threads).filter(|parts| threads % parts == 0 && (*parts == threads) == (first == second))
            {
                let mut sizes = node.extents.clone();
                sizes[second] = even_share(node.extents[second], tile.sizes[second], threads / parts);
                sizes[first] = even_share(node.extents[first], tile.sizes[first], parts);
                splits.extend((sizes != node.extents).then_some(sizes));
            }
        }
        // Each thread packs its own share of an input, so splitting a loop that reuses it repeats the copy.
        let packed: Vec<_> = recipe
            .levels
            .iter()
            .filter_map(
                |level| if let Level::Pack { operand, .. } = level { Some(&node.inputs[*operand]) } else { None },
            )
            .collect();
        splits.sort_by_key(|sizes| {
            let bytes: i64 = packed.iter().copied().chain(node.accesses()).map(|access| footprint(access, sizes)).sum();
            sizes.iter().product::<i64>() + bytes
        });
        let mut options: Vec<_> = splits.into_iter().take(4).map(Some).collect();
        let instructions = node.extents.iter().product::<i64>() * node.cost as i64
            / tile.sizes.get(tile.lanes).map_or(1, |lanes| self.model.width().min(*lanes));
        options.insert(if instructions < WORTH_THREADS { 0 } else { options.len() }, None);
        let label = |sizes: &Option<Vec<i64>>| match sizes {
            Some(sizes) => describe_sizes(node, sizes, |dim| sizes[dim] < node.extents[dim]).join(" "),
            None => "none".to_owned(),
        };
        self.chooser.pick(self.name("threads"), options, label)
    }
}

/// The size, in whole tiles, of the largest of `parts` nearly equal parts of a loop.
fn even_share(extent: i64, tile: i64, parts: i64) -> i64 {
    (ceil_div(ceil_div(extent, tile), parts) * tile).min(extent)
}
