//! Decides on the loops around a register tile: the tile itself, cache blocks, and their order.

use super::Generator;
use super::choices::Chooser;
use super::clusters::Scope;
use super::groups::Group;
use super::site::Extent;
use super::threads::even_share;
use super::tiles::{Tile, TileModel, ceil_div};
use crate::graph::{Access, Length, Node, Support};
use crate::schedule::plan::Prefetch;
use sched_ir::Technique;
use std::fmt::Write;

/// The vectors in a tile of a copy, a fill or an epilogue that has loops of its own.
const PLAIN_VECTORS: i64 = 8;
/// The most terms of a window that are unrolled.
const LARGEST_WINDOW: i64 = 49;
/// Partial sums along a loop up to this long stay apart through the other reduction loops.
pub const SHORT_ROW: i64 = 256;
/// How many rows of a large operand may be streamed side by side, best first.
const STREAMS: [i64; 3] = [8, 16, 32];

/// One step on the way from a whole op to its register tile, outermost first.
#[derive(Clone, Debug)]
pub enum Level {
    /// A parallel loop with a tile size for each of the op's loops.
    Threads(Vec<i64>),
    /// A loop over blocks that fit a cache.
    Block {
        dim: usize,
        size: i64,
    },
    /// A loop over register tiles.
    Tiles {
        dim: usize,
    },
    Pack(Packing),
}

/// A copy of an input.
#[derive(Clone, Debug)]
pub struct Packing {
    pub operand: usize,
    /// The loops that its axes then run over.
    pub order: Vec<usize>,
    /// A reduction loop, of which `terms` terms end up side by side.
    pub dim: usize,
    pub terms: i64,
}

/// What becomes of a partial tile.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Edges {
    /// It is peeled. One of unknown size is covered by tiles of half the size, a quarter, and so on.
    Peel,
    Mask,
    /// One of unknown size gets a tile of each size that it may have.
    Each,
}

/// All that is decided about a group.
#[derive(Clone, Debug)]
pub struct Recipe {
    pub levels: Vec<Level>,
    pub tile: Tile,
    pub edges: Edges,
    /// The unroll factor of the innermost reduction loop.
    pub unroll: i64,
    /// What one loop prefetches, and how many levels follow it.
    pub prefetch: (Prefetch, usize),
}

/// What a loop is called in choices and handles: the parallel ones from `i`, the reductions from `r`.
pub fn dim_name(node: &Node, dim: usize) -> String {
    let reduces = node.reductions[dim];
    let rank = node.reductions[..dim].iter().filter(|other| **other == reduces).count();
    let letters = if reduces { "rstuvw" } else { "ijklmn" };
    letters.chars().nth(rank).map_or_else(|| format!("d{dim}"), String::from)
}

fn describe_sizes(node: &Node, sizes: &[i64], dims: impl Iterator<Item = usize>) -> String {
    let mut text = String::with_capacity(32);
    for dim in dims {
        let _ = write!(text, "{}={} ", dim_name(node, dim), sizes[dim]);
    }
    text.pop();
    text
}

/// The loops that pieces of these sizes cut, if there are pieces.
pub fn describe_cut(node: &Node, sizes: Option<&Vec<i64>>) -> String {
    let Some(sizes) = sizes else { return "none".to_owned() };
    describe_sizes(node, sizes, (0..sizes.len()).filter(|dim| sizes[*dim] < node.extents[*dim]))
}

pub fn describe_tile(node: &Node, tile: &Tile) -> String {
    let rows = (0..tile.sizes.len()).filter(|dim| *dim != tile.lanes && tile.sizes[*dim] > 1);
    describe_sizes(node, &tile.sizes, rows.chain((tile.lanes < tile.sizes.len()).then_some(tile.lanes)))
}

fn tile_loops(dims: impl IntoIterator<Item = usize>) -> Vec<Level> {
    dims.into_iter().map(|dim| Level::Tiles { dim }).collect()
}

/// The recipe for an op that gets no choices of its own, such as a copy.
pub fn plain_recipe(generator: &Generator, node: &Node) -> Recipe {
    let tile = match node.support >= Support::Select {
        true => TileModel::new(generator, node).elementwise_tile(PLAIN_VECTORS),
        false => Tile { sizes: node.extents.clone(), lanes: 0 },
    };
    Recipe {
        levels: tile_loops(node.output().dims().unwrap_or_default()),
        tile,
        edges: Edges::Peel,
        prefetch: (Prefetch::None, 0),
        unroll: 1,
    }
}

pub fn recipe(generator: &Generator, scope: &Scope, group: &Group, chooser: &mut Chooser) -> Recipe {
    let node = &group.as_one_op(&scope.nodes);
    let mut decider = Decider { generator, scope, group, node, model: TileModel::new(generator, node), chooser };
    let mut recipe = match node.support {
        Support::None | Support::Tile => plain_recipe(generator, node),
        _ if node.is_reduction() => decider.reduction(),
        _ => decider.elementwise(),
    };
    recipe.levels.retain(|level| match level {
        Level::Pack(_) => generator.may(Technique::Pack),
        Level::Block { .. } => generator.may(Technique::Tile),
        Level::Threads(_) | Level::Tiles { .. } => true,
    });
    if !generator.may(Technique::Tile) && node.support >= Support::Select {
        let (width, lanes) = (decider.model.width(), recipe.tile.lanes);
        recipe
            .tile
            .sizes
            .iter_mut()
            .enumerate()
            .for_each(|(dim, size)| *size = if dim == lanes { width.min(*size) } else { 1 });
    }
    let ragged = node.extents.iter().zip(&recipe.tile.sizes).any(|(extent, size)| extent % size != 0);
    let is_open =
        |(extent, size): (Extent, &i64)| matches!(extent.length, Length::Open(_)) && extent.rest(*size).is_some();
    let open = Extent::all_of(node).into_iter().zip(&recipe.tile.sizes).any(is_open);
    let options =
        [Edges::Peel, Edges::Mask, Edges::Each].into_iter().take(if open { 3 } else { 1 + usize::from(ragged) });
    recipe.edges = decider.chooser.pick(decider.name("edges"), options, |edges| format!("{edges:?}").to_lowercase());
    recipe.prefetch = decider.prefetch(&recipe);
    if let Some(sizes) = decider.threads(&recipe) {
        recipe.levels.insert(0, Level::Threads(sizes));
    }
    recipe
}

/// Makes the decisions of one group. `layout` and `threads` have more of them.
pub struct Decider<'a, 'c> {
    pub generator: &'a Generator,
    pub scope: &'a Scope,
    pub group: &'a Group,
    pub node: &'a Node,
    pub model: TileModel<'a>,
    pub chooser: &'a mut Chooser<'c>,
}

impl Decider<'_, '_> {
    pub fn name(&self, decision: &str) -> String {
        format!("{}.{decision}", self.node.name)
    }

    fn list(&self, dims: impl IntoIterator<Item = usize>) -> String {
        let names: Vec<_> = dims.into_iter().map(|dim| dim_name(self.node, dim)).collect();
        if names.is_empty() { "none".to_owned() } else { names.join(" ") }
    }

    fn elementwise(&mut self) -> Recipe {
        let (node, order) = (self.node, self.node.output().dims().unwrap_or_default());
        let mut tiles = [4, 2, 8, 1].map(|vectors| self.model.elementwise_tile(vectors)).to_vec();
        // In a tile of several rows, the instances of an op that slices shift against each other share most of theirs.
        let is_shifted = |dim: &usize| {
            let mut members = self
                .group
                .members
                .iter()
                .filter_map(|member| Some((member, member.dims.iter().position(|own| own == dim)?)));
            members.any(|(member, own)| {
                member.shifts.iter().any(|shift| shift[own] != member.shifts.first().map_or(0, |first| first[own]))
            })
        };
        let (lanes, shifted) = (tiles[0].lanes, order.iter().copied().filter(is_shifted).collect::<Vec<_>>());
        let rows = shifted.iter().copied().rfind(|dim| *dim != lanes);
        if let Some(dim) =
            rows.or_else(|| order.iter().copied().rfind(|dim| tiles[0].sizes[*dim] == 1 && node.extents[*dim] > 1))
        {
            let taller = [(4, 2), (2, 4), (8, 1), (4, 1), (8, 2), (2, 2)].map(|(rows, vectors)| {
                let mut tile = self.model.elementwise_tile(vectors);
                tile.sizes[dim] = rows.clamp(tile.sizes[dim], node.extents[dim]);
                tile
            });
            let at = if rows.is_some() { 0 } else { tiles.len() };
            tiles.splice(at..at, taller);
        }
        let tile = self.chooser.pick(self.name("tile"), tiles, |tile| describe_tile(node, tile));
        // A transposition visits many pages for each row of tiles, so it may want square blocks.
        let across = node
            .inputs
            .iter()
            .filter(|input| self.model.is_strided(&tile, input))
            .find_map(|input| node.contiguous(input));
        let is_large = node.output().footprint(&node.extents) as u64 > self.generator.target.cpu.l2_bytes / 4;
        let mut levels = Vec::new();
        if let Some(across) = across.filter(|_| is_large) {
            for dim in [across, lanes] {
                let sizes =
                    [4, i64::MAX, 8, 2, 16].map(|tiles| tile.sizes[dim].saturating_mul(tiles).min(node.extents[dim]));
                let size = self.chooser.pick_plain(self.name(&format!("block.{}", dim_name(node, dim))), sizes);
                levels.push(Level::Block { dim, size });
            }
        }
        levels.extend(tile_loops(order));
        Recipe { levels, tile, edges: Edges::Peel, prefetch: (Prefetch::None, 0), unroll: 1 }
    }

    fn reduction(&mut self) -> Recipe {
        let (node, window) = (self.node, self.window());
        let tiles = self.generator.ranked_tiles(node, &window);
        let tile = self.chooser.pick(self.name("tile"), &*tiles, |(label, _)| label.clone()).1.clone();
        let order = self.order(&tile);
        let summed = self.term_order(&tile);
        let dots = self.dots(&tile);
        let mut levels = self.blocks(&tile, &order, dots);
        levels.extend(tile_loops(order.iter().copied()));
        if let Some((dim, terms)) = dots.filter(|(dim, _)| *dim == tile.lanes) {
            // The terms lie side by side already, so this copies nothing.
            let packing = Packing { operand: 0, order: node.inputs[0].dims().unwrap_or_default(), dim, terms };
            levels.insert(levels.len() - order.len(), Level::Pack(packing));
        }
        for (operand, input) in node.inputs.iter().enumerate() {
            let Some(dim) = self.packed_loop(input) else { continue };
            let dots =
                dots.filter(|_| input.uses(tile.lanes) && !levels.iter().any(|level| matches!(level, Level::Pack(_))));
            if let Some(position) = self.pack_position(&tile, operand, &levels, dots.is_some()) {
                let mut axes: Vec<_> = order.iter().chain(&summed).copied().filter(|dim| input.uses(*dim)).collect();
                axes.sort_by_key(|dim| (*dim == tile.lanes, tile.sizes[*dim] > 1));
                let (dim, terms) = dots.unwrap_or((dim, 1));
                levels.insert(position, Level::Pack(Packing { operand, order: axes, dim, terms }));
            }
        }
        let is_unrolled = summed.iter().any(|dim| *dim != tile.lanes && tile.sizes[*dim] > 1);
        let has_loop = summed.iter().any(|dim| node.extents[*dim] > tile.sizes[*dim]);
        levels.extend(tile_loops(summed));
        let factors = if is_unrolled {
            vec![1, 2]
        } else if self.model.has_room_to_unroll(&tile) {
            vec![2, 1, 4, 8]
        } else {
            vec![1, 2, 4, 8]
        };
        let unroll = if has_loop { self.chooser.pick_plain(self.name("unroll"), factors) } else { 1 };
        Recipe { levels, tile, edges: Edges::Peel, prefetch: (Prefetch::None, 0), unroll }
    }

    /// The order of the reduction loops: as an input lies, first one that is not packed, or the longest innermost.
    fn term_order(&mut self, tile: &Tile) -> Vec<usize> {
        let node = self.node;
        let sorted = |key: &dyn Fn(usize) -> i64| {
            let mut order = node.dims(true);
            order.sort_by_key(|dim| ((*dim == tile.lanes) != (node.extents[tile.lanes] <= SHORT_ROW), key(*dim)));
            order
        };
        let mut inputs: Vec<_> = node.inputs.iter().collect();
        inputs.sort_by_key(|input| (input.uses(tile.lanes) && node.reuse(input) > 1, -input.footprint(&node.extents)));
        let as_it_lies = inputs.into_iter().map(|input| sorted(&|dim| -input.stride(dim)));
        let mut orders: Vec<_> = as_it_lies.collect();
        // A loop of a few trips costs more to enter than it saves in strides.
        let is_brief = |order: &Vec<usize>| {
            order.iter().rfind(|dim| node.extents[**dim] > tile.sizes[**dim]).is_some_and(|dim| node.extents[*dim] < 8)
        };
        orders.insert(
            if orders.first().is_none_or(is_brief) { 0 } else { orders.len() },
            sorted(&|dim| node.extents[dim]),
        );
        self.pick_order("terms", tile, if self.model.in_order() { vec![node.dims(true)] } else { orders })
    }

    /// One of some orders of loops. Those that are the same but for loops of one tile count once.
    fn pick_order(&mut self, decision: &str, tile: &Tile, orders: Vec<Vec<usize>>) -> Vec<usize> {
        let is_loop = |dim: &usize| self.node.extents[*dim] > tile.sizes[*dim];
        let labelled: Vec<_> =
            orders.into_iter().map(|order| (self.list(order.iter().copied().filter(is_loop)), order)).collect();
        self.chooser.pick(self.name(decision), labelled, |(label, _)| label.clone()).1
    }

    /// The short reduction loops that a tile holds whole, so that the terms of neighbouring results share their loads.
    fn window(&mut self) -> Vec<usize> {
        let node = self.node;
        let summed: Vec<_> = node.dims(true).into_iter().filter(|dim| node.extents[*dim] > 1).collect();
        let slides = |dim: &usize| node.inputs.iter().any(|input| !input.is_plain_in(*dim));
        let sliding: Vec<_> = summed.iter().copied().filter(slides).collect();
        let last = Vec::from_iter(sliding.last().copied());
        let all = if sliding.is_empty() { Vec::new() } else { summed.clone() };
        let mut options = vec![all, Vec::new(), last.clone(), sliding.clone()];
        if last.len() == 1 && summed.iter().all(|dim| slides(dim) || node.extents[*dim] <= 4) {
            options.swap(1, 2);
        }
        // With no loop over terms left, LLVM would load a window that several results share ahead of them all, and spill it.
        let is_shared = |input: &Access| {
            sliding.iter().any(|dim| !input.is_plain_in(*dim))
                && node.dims(false).iter().any(|dim| node.extents[*dim] > 1 && !input.uses(*dim))
        };
        if node.inputs.iter().any(is_shared) {
            options.swap(0, 1);
        }
        options.retain(|dims| {
            dims.iter().map(|dim| node.extents[*dim]).product::<i64>() <= LARGEST_WINDOW
                && (!self.model.in_order() || summed.ends_with(dims))
        });
        let labelled: Vec<_> = options.into_iter().map(|dims| (self.list(dims.iter().copied()), dims)).collect();
        self.chooser.pick(self.name("window"), labelled, |(label, _)| label.clone()).1
    }

    /// The order of the parallel loops. Those that index one input come first, so that its panel stays in
    /// cache while the other loops pass by. The model keeps the largest panel that is read many times.
    fn order(&mut self, tile: &Tile) -> Vec<usize> {
        let node = self.node;
        let mut inputs: Vec<_> = node.inputs.iter().filter(|input| node.reuse(input) > 1).collect();
        // Weights lie in the order in which they are read, so they pass by more cheaply than an input that no cache holds.
        let is_large = |input: &Access| input.footprint(&node.extents) as u64 > 2 * self.generator.target.cpu.l2_bytes;
        let has_large = inputs.iter().any(|input| !input.is_constant && is_large(input));
        inputs.sort_by_key(|input| (input.is_constant && has_large, -self.model.panel_bytes(tile, input)));
        let natural = node.output().dims().unwrap_or_default();
        let keeping = |kept: &Access| {
            let mut order = natural.clone();
            order.sort_by_key(|dim| (!kept.uses(*dim), !node.inputs.iter().all(|input| input.uses(*dim))));
            order
        };
        let mut orders: Vec<_> = inputs.iter().copied().map(keeping).collect();
        let mut swapped = natural.clone();
        swapped[natural.len().saturating_sub(2)..].reverse();
        orders.insert(if inputs.len() < 2 { 0 } else { orders.len() }, natural);
        orders.push(swapped);
        self.pick_order("order", tile, orders)
    }

    /// Blocks of the innermost parallel loop and of the longest reduction.
    fn blocks(&mut self, tile: &Tile, order: &[usize], dots: Option<(usize, i64)>) -> Vec<Level> {
        let (node, cpu) = (self.node, &self.generator.target.cpu);
        let (l1, l2, mut grains) = (cpu.l1_bytes as i64, cpu.l2_bytes as i64, tile.sizes.clone());
        // The terms that do not fill a group are left to a block of their own.
        let mut blocks = Vec::from_iter(dots.map(|(dim, terms)| (dim, node.extents[dim] / terms * terms)));
        dots.into_iter().for_each(|(dim, terms)| grains[dim] *= terms);
        let loops: Vec<_> = order.iter().copied().filter(|dim| node.extents[*dim] > tile.sizes[*dim]).collect();
        let mut long = node.dims(true).into_iter().filter(|dim| node.extents[*dim] > 1);
        let summed = if self.model.in_order() { long.next() } else { long.max_by_key(|dim| node.extents[*dim]) };
        if let (Some(inner), Some(summed)) = (loops.last(), summed) {
            // The panel of the inputs that the innermost loop reuses should stay in a cache.
            let reused = node.inputs.iter().filter(|input| !input.uses(*inner));
            let panel: i64 = reused.map(|input| self.model.panel_bytes(tile, input)).sum();
            let mut parts = [l2 / 2, l2 / 4, l1 * 2 / 3, l2 / 8].map(|room| ceil_div(panel, room)).to_vec();
            // A large input that is read once is read best along its rows, a few at a time.
            let is_streamed = |input: &Access| {
                node.reuse(input) <= 8
                    && input.stride(summed) > tile.sizes[tile.lanes]
                    && input.footprint(&node.extents) > l2 / 2
            };
            if *inner == tile.lanes && node.inputs.iter().any(is_streamed) {
                parts.splice(0..0, STREAMS.map(|rows| ceil_div(node.extents[summed], rows)));
            }
            let depth = self.block(&grains, summed, parts);
            // What that loop streams through is read again by the next panel, from the second level if it fits.
            let mut sizes = tile.sizes.clone();
            node.dims(true).into_iter().chain([*inner]).for_each(|dim| sizes[dim] = node.extents[dim]);
            sizes[summed] = depth;
            let streamed: i64 =
                node.inputs.iter().filter(|input| input.uses(*inner)).map(|input| input.footprint(&sizes)).sum();
            let mut parts = [i64::MAX / 2, l2 * 8, l2 * 2, l2 / 2].map(|room| ceil_div(streamed, room));
            // No block makes another copy of weights.
            parts.rotate_left(usize::from(node.inputs.iter().any(|input| input.is_constant && input.uses(*inner))));
            sizes[*inner] = if loops.len() > 1 { self.block(&grains, *inner, parts) } else { node.extents[*inner] };
            blocks.push((*inner, sizes[*inner]));
            if let (true, [.., outer, _]) = (depth < node.extents[summed], &loops[..]) {
                // The results are revisited for each block of the reduction.
                sizes[*outer] = node.extents[*outer];
                let parts = [l2 / 2, l2 * 4, i64::MAX / 2].map(|room| ceil_div(node.output().footprint(&sizes), room));
                blocks.push((*outer, self.block(&grains, *outer, parts)));
            }
            blocks.push((summed, depth));
        }
        blocks
            .into_iter()
            .filter(|(dim, size)| *size < node.extents[*dim])
            .map(|(dim, size)| Level::Block { dim, size })
            .collect()
    }

    /// A block size, in whole grains, that cuts a loop into about one of these numbers of parts.
    fn block(&mut self, grains: &[i64], dim: usize, parts: impl IntoIterator<Item = i64>) -> i64 {
        let extent = self.node.extents[dim];
        let sizes = parts.into_iter().chain([1]).map(|parts| even_share(extent, grains[dim], parts.max(1)));
        self.chooser.pick_plain(self.name(&format!("block.{}", dim_name(self.node, dim))), sizes)
    }
}
