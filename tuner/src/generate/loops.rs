//! Decides on the loops around a register tile: threads, cache blocks, order and packing.

use super::Generator;
use super::choices::Chooser;
use super::clusters::Scope;
use super::groups::Group;
use super::threads::{WORTH_THREADS, even_share, splits};
use super::tiles::{Model, Tile, ceil_div};
use crate::graph::{Access, Node, Support};
use crate::schedule::plan::Prefetch;
use sched_interpreter::Technique;

/// A packed input must be read this many times to pay for a copy that only improves its locality.
const WORTH_PACKING: i64 = 6;
/// The vectors in a tile of a copy, a fill or an epilogue that has loops of its own.
const PLAIN_VECTORS: i64 = 8;
/// The most terms of a window that are unrolled.
const LARGEST_WINDOW: i64 = 49;
/// Partial sums along a loop up to this long stay apart through the other reduction loops.
pub const SHORT_ROW: i64 = 256;
/// Up to this many results, each thread may keep partial sums of all.
const FEW_RESULTS: i64 = 1024;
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

/// All that is decided about a group.
#[derive(Clone, Debug)]
pub struct Recipe {
    pub levels: Vec<Level>,
    pub tile: Tile,
    /// Whether partial tiles are masked. Otherwise they are peeled.
    pub masked: bool,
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

pub fn describe_sizes(node: &Node, sizes: &[i64], shown: impl Fn(usize) -> bool) -> Vec<String> {
    (0..sizes.len()).filter(|dim| shown(*dim)).map(|dim| format!("{}={}", dim_name(node, dim), sizes[dim])).collect()
}

fn describe_tile(node: &Node, tile: &Tile) -> String {
    let rows = describe_sizes(node, &tile.sizes, |dim| dim != tile.lanes && tile.sizes[dim] > 1);
    [rows, describe_sizes(node, &tile.sizes, |dim| dim == tile.lanes)].concat().join(" ")
}

fn tile_loops(dims: impl IntoIterator<Item = usize>) -> Vec<Level> {
    dims.into_iter().map(|dim| Level::Tiles { dim }).collect()
}

/// The recipe for an op that gets no choices of its own, such as a copy.
pub fn plain_recipe(generator: &Generator, node: &Node) -> Recipe {
    let tile = match node.support >= Support::Select {
        true => Model::new(generator, node).elementwise_tile(PLAIN_VECTORS),
        false => Tile { sizes: node.extents.clone(), lanes: 0 },
    };
    Recipe {
        levels: tile_loops(node.output().dims().unwrap_or_default()),
        tile,
        masked: false,
        prefetch: (Prefetch::None, 0),
        unroll: 1,
    }
}

pub fn recipe(generator: &Generator, scope: &Scope, group: &Group, chooser: &mut Chooser) -> Recipe {
    let node = &group.as_one_op(&scope.nodes);
    let mut decider = Decider { generator, scope, group, node, model: Model::new(generator, node), chooser };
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
    recipe.masked = ragged && decider.chooser.pick_plain(decider.name("edges"), ["peel", "mask"]) == "mask";
    recipe.prefetch = decider.prefetch(&recipe);
    if let Some(sizes) = decider.threads(&recipe) {
        recipe.levels.insert(0, Level::Threads(sizes));
    }
    recipe
}

struct Decider<'a, 'c> {
    generator: &'a Generator,
    scope: &'a Scope,
    group: &'a Group,
    node: &'a Node,
    model: Model<'a>,
    chooser: &'a mut Chooser<'c>,
}

impl Decider<'_, '_> {
    fn name(&self, decision: &str) -> String {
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
        Recipe { levels, tile, masked: false, prefetch: (Prefetch::None, 0), unroll: 1 }
    }

    fn reduction(&mut self) -> Recipe {
        let (node, window) = (self.node, self.window());
        let tile = self
            .chooser
            .pick(self.name("tile"), self.generator.ranked_tiles(node, &window), |tile| describe_tile(node, tile));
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
        let factors = if is_unrolled { vec![1, 2] } else { vec![2, 1, 4, 8] };
        let unroll = if has_loop { self.chooser.pick_plain(self.name("unroll"), factors) } else { 1 };
        Recipe { levels, tile, masked: false, prefetch: (Prefetch::None, 0), unroll }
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
        let mut options = vec![all, Vec::new(), last.clone(), sliding];
        if last.len() == 1 && summed.iter().all(|dim| slides(dim) || node.extents[*dim] <= 4) {
            options.swap(1, 2);
        }
        options.retain(|dims| {
            dims.iter().map(|dim| node.extents[*dim]).product::<i64>() <= LARGEST_WINDOW
                && (!self.model.in_order() || summed.ends_with(dims))
        });
        let labelled: Vec<_> = options.into_iter().map(|dims| (self.list(dims.iter().copied()), dims)).collect();
        self.chooser.pick(self.name("window"), labelled, |(label, _)| label.clone()).1
    }

    /// The reduction loop that packing `input` cuts. Cutting one that the other inputs end in leaves those as they are.
    fn packed_loop(&self, input: &Access) -> Option<usize> {
        let node = self.node;
        let can_cut = |dim: &usize| input.uses(*dim) && node.inputs.iter().all(|other| other.is_plain_in(*dim));
        let disturbed =
            |dim: &usize| node.inputs.iter().filter(|other| other.uses(*dim) && other.stride(*dim) > 1).count();
        let can_pack = !node.on_buffers && !self.group.has_prologue() && input.dims().is_some();
        node.dims(true)
            .into_iter()
            .filter(can_cut)
            .min_by_key(|dim| (node.extents[*dim] == 1, disturbed(dim)))
            .filter(|_| can_pack)
    }

    /// The loop whose terms a dot-product instruction takes, and how many at a time.
    fn dots(&mut self, tile: &Tile) -> Option<(usize, i64)> {
        let (node, terms) = (self.node, self.model.products_per_lane());
        if self.model.has_dots_along(tile) {
            return self.chooser.pick_plain(self.name("dots"), [true, false]).then_some((tile.lanes, terms));
        }
        let input = node.inputs.iter().find(|input| input.uses(tile.lanes) && node.reuse(input) > 1)?;
        let fits = |dim: &usize| {
            node.extents[*dim] >= terms && tile.sizes[*dim] == 1 && node.inputs.iter().all(|input| input.uses(*dim))
        };
        let dim = self.packed_loop(input).filter(fits).filter(|_| terms > 1 && !node.reductions[tile.lanes])?;
        self.chooser.pick_plain(self.name("dots"), [true, false]).then_some((dim, terms))
    }

    /// The order of the parallel loops. Those that index one input come first, so that its panel stays in
    /// cache while the other loops pass by. The model keeps the largest panel that is read many times.
    fn order(&mut self, tile: &Tile) -> Vec<usize> {
        let node = self.node;
        let mut inputs: Vec<_> = node.inputs.iter().filter(|input| node.reuse(input) > 1).collect();
        inputs.sort_by_key(|input| -self.model.panel_bytes(tile, input));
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
            let parts = [i64::MAX / 2, l2 * 8, l2 * 2, l2 / 2].map(|room| ceil_div(streamed, room));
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

    /// Where in `levels` an input is packed, if it is: before the innermost loops that reuse it.
    fn pack_position(&mut self, tile: &Tile, operand: usize, levels: &[Level], for_dots: bool) -> Option<usize> {
        let (node, input) = (self.node, &self.node.inputs[operand]);
        let needed =
            for_dots || (self.model.is_strided(tile, input) && self.model.transposed_in_registers(tile).is_none());
        let trips = |level: &Level| match level {
            Level::Tiles { dim } if !input.uses(*dim) => ceil_div(node.extents[*dim], tile.sizes[*dim]),
            Level::Tiles { dim } if node.extents[*dim] > tile.sizes[*dim] => 0,
            Level::Tiles { .. } | Level::Pack(_) => 1,
            Level::Threads(_) | Level::Block { .. } => 0,
        };
        let last = levels.iter().rposition(|level| trips(level) > 1);
        if !input.uses(tile.lanes) || node.reductions[tile.lanes] || (!needed && last.is_none()) {
            return None;
        }
        let end = last.map_or(levels.len(), |last| last + 1);
        let position = levels[..end].iter().rposition(|level| trips(level) == 0).map_or(0, |before| before + 1);
        let reuse: i64 = levels[position..end].iter().map(trips).product();
        // A copy of all of an input moves out of a shared loop that does not change it.
        let moving = &self.scope.moving[self.group.anchor];
        let is_steady = !moving.is_empty() && !moving.iter().any(|dim| input.uses(*dim));
        let panel: Vec<_> = (0..tile.sizes.len())
            .map(|dim| if node.reductions[dim] { node.extents[dim] } else { tile.sizes[dim] })
            .collect();
        let reach: i64 = panel.iter().enumerate().map(|(dim, size)| (size - 1) * input.stride(dim)).sum();
        let scattered = (reach + 1) * input.element.bytes() as i64 > input.footprint(&panel) && position > 0;
        let wanted = needed || (scattered && reuse >= WORTH_PACKING && !is_steady);
        let packs = for_dots || self.chooser.pick_plain(self.name(&format!("pack.{operand}")), [wanted, !wanted]);
        let is_whole = needed && is_steady && !levels.iter().any(|level| matches!(level, Level::Block { .. }));
        packs.then_some(if is_whole { 0 } else { position })
    }

    /// The loop around a copy prefetches what it copies. Without one, the loop around the two innermost does.
    fn prefetch(&mut self, recipe: &Recipe) -> (Prefetch, usize) {
        let (node, levels) = (self.node, &recipe.levels);
        let is_loop = |at: &usize| match &levels[*at] {
            Level::Tiles { dim } => node.extents[*dim] > recipe.tile.sizes[*dim],
            Level::Block { dim, size } => node.extents[*dim] > *size,
            Level::Threads(_) | Level::Pack(_) => false,
        };
        let copy = levels.iter().rposition(|level| matches!(level, Level::Pack(_)));
        let mut loops = (0..copy.unwrap_or(levels.len())).rev().filter(is_loop);
        let outer = loops
            .clone()
            .take(if copy.is_some() { 1 } else { 3 })
            .last()
            .filter(|_| copy.is_some() || loops.nth(1).is_some());
        let streams = outer.is_some()
            && self.scope.moving[self.group.anchor].is_empty()
            && self.generator.overflows_cache(self.group.members.iter().map(|member| member.node));
        let is_far = |level: &Level| matches!(level, Level::Pack(packing) if node.inputs[packing.operand].footprint(&node.extents) as u64 > self.generator.target.cpu.l2_bytes);
        let pays = levels.iter().any(is_far);
        (self.chooser.pick_prefetch(self.name("prefetch"), streams, pays), levels.len() - outer.map_or(0, |at| at + 1))
    }

    /// Tile sizes that share the parallel loops among the threads, most even first.
    fn threads(&mut self, recipe: &Recipe) -> Option<Vec<i64>> {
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
            whole_tiles.product::<i64>() + bytes * if shares_rows { 4 } else { 1 }
        });
        splits.truncate(5);
        // A few results of long sums leave too little to share, so each thread takes some of the terms.
        let (results, parts) =
            (node.dims(false).iter().map(|dim| node.extents[*dim]).product::<i64>(), self.scope.threads as i64);
        let can_split = parts > 1
            && results <= FEW_RESULTS
            && node.support == Support::Vectorize
            && !node.on_buffers
            && !self.model.in_order()
            && !self.scope.dynamic[self.group.anchor].contains(&true)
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
        let label = |sizes: &Option<Vec<i64>>| match sizes {
            Some(sizes) => describe_sizes(node, sizes, |dim| sizes[dim] < node.extents[dim]).join(" "),
            None => "none".to_owned(),
        };
        self.chooser.pick(self.name("threads"), options, label)
    }
}
