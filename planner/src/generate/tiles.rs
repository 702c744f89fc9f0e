//! Register tiles, ranked by a model of one core.

use super::Generator;
use crate::graph::{Access, Node, Support};
use sched_machine::Numerics;
use std::collections::BTreeMap;

/// Vector instructions and loads that a core starts in each cycle, and the cycles that an addition takes.
/// These hold, nearly enough to rank tiles, for x86 and Arm servers of the last decade.
const ISSUE_WIDTH: f64 = 2.0;
const LATENCY: f64 = 4.0;
/// What the second-level cache delivers in a cycle, in a sustained stream.
const L2_BYTES_PER_CYCLE: f64 = 32.0;
/// How many rows its prefetcher follows at once.
const STREAMS: f64 = 6.0;
/// The cycles to add up the lanes of a register, or to transpose one.
const SHUFFLE_CYCLES: f64 = 3.0;
/// The cycles to enter and leave a tile.
const TILE_OVERHEAD: f64 = 20.0;
/// The most vectors along the lanes' loop.
const MOST_VECTORS: i64 = 8;
/// The most instructions in a tile whose terms are unrolled.
const MOST_INSTRUCTIONS: f64 = 300.0;
/// How many tiles the search may choose from.
const KEPT: usize = 32;

/// The part of an op's iterations that is held in registers at once.
#[derive(Clone, Debug, PartialEq)]
pub struct Tile {
    /// A size for each loop.
    pub sizes: Vec<i64>,
    /// The loop along which the lanes of a vector run. On a reduction, they hold partial sums.
    pub lanes: usize,
}

/// An op on a machine.
pub struct TileModel<'a> {
    node: &'a Node,
    generator: &'a Generator,
}

impl<'a> TileModel<'a> {
    pub fn new(generator: &'a Generator, node: &'a Node) -> Self {
        TileModel { node, generator }
    }

    /// The number of lanes in a register of results. A reduction's are as wide as its widest operand.
    pub fn width(&self) -> i64 {
        let computed = self.node.accesses().filter(|access| self.node.is_reduction() && !access.shape.is_empty());
        computed.chain([self.node.output()]).map(|access| self.generator.lanes(access)).min().unwrap_or(1)
    }

    /// Whether the terms must be added in the payload's order.
    pub fn in_order(&self) -> bool {
        let rounds = self.node.outputs.iter().any(|output| output.element.epsilon().is_some());
        !self.node.commutes || (rounds && self.generator.target.numerics == Numerics::Strict)
    }

    /// How many terms one instruction can add to a lane, once they lie side by side.
    pub fn products_per_lane(&self) -> i64 {
        let node = self.node;
        let widens =
            node.multiplies && node.inputs[0].element == node.inputs[1].element && node.output().element.bytes() == 4;
        if widens && !self.in_order() && !node.on_buffers {
            self.generator.target.cpu.products_per_lane(node.inputs[0].element)
        } else {
            1
        }
    }

    /// Whether the lanes run along a reduction whose terms lie side by side, ready for such an instruction.
    pub fn has_dots_along(&self, tile: &Tile) -> bool {
        let (node, terms) = (self.node, self.products_per_lane());
        let ends_in_lanes = |input: &Access| input.dims().is_some_and(|dims| dims.last() == Some(&tile.lanes));
        terms > 1
            && node.reductions[tile.lanes]
            && node.extents[tile.lanes] >= terms * tile.sizes[tile.lanes]
            && node.inputs.iter().all(ends_in_lanes)
    }

    /// The tiles of a reduction that fit the registers, fastest first. All terms of the loops `unrolled` are in each.
    pub fn ranked_tiles(&self, unrolled: &[usize]) -> Vec<Tile> {
        let node = self.node;
        let long = |dim: &usize| node.extents[*dim] > 1;
        let parallel: Vec<_> = node.dims(false).into_iter().filter(long).collect();
        let splits = node.support == Support::Vectorize && !self.in_order() && !node.on_buffers;
        let summed = node.dims(true).into_iter().filter(long).filter(|_| splits);
        let least: Vec<_> =
            (0..node.extents.len()).map(|dim| if unrolled.contains(&dim) { node.extents[dim] } else { 1 }).collect();
        let mut tiles = Vec::new();
        for lanes in parallel.iter().copied().chain(summed) {
            let rows: Vec<_> = parallel.iter().copied().filter(|dim| *dim != lanes).collect();
            for vectors in 1..=MOST_VECTORS.min(ceil_div(node.extents[lanes], self.width())) {
                let mut tile = Tile { sizes: least.clone(), lanes };
                tile.sizes[lanes] = (vectors * self.width()).min(node.extents[lanes]);
                if let Some(dim) = self.transposed_in_registers(&tile) {
                    tile.sizes[dim] = self.width().min(node.extents[dim]);
                }
                if vectors == 1 || self.fits(&tile) {
                    self.widen(tile, &rows, 2, &mut tiles);
                }
            }
        }
        let mut costed: Vec<_> = tiles.into_iter().map(|tile| (self.cycles(&tile), tile)).collect();
        costed.sort_by(|a, b| a.0.total_cmp(&b.0));
        // Of tiles that differ only in the loops of their rows, two will do.
        let mut alike = BTreeMap::new();
        costed.retain(|(_, tile)| {
            let count =
                alike.entry((tile.lanes, tile.sizes[tile.lanes], tile.sizes.iter().product::<i64>())).or_insert(0);
            *count += 1;
            *count <= 2
        });
        // Keep the best tile of each lane loop, however the model rates it: there it is most often wrong.
        let mut seen = std::collections::BTreeSet::new();
        let kept = costed.into_iter().enumerate().filter(|(rank, (_, tile))| seen.insert(tile.lanes) || *rank < KEPT);
        let single = Tile { sizes: least, lanes: 0 };
        kept.map(|(_, (_, tile))| tile).chain(parallel.is_empty().then_some(single)).collect()
    }

    /// The reduction loop along which an input is loaded, if it is read once and lies across the lanes.
    pub fn transposed_in_registers(&self, tile: &Tile) -> Option<usize> {
        let node = self.node;
        let last = node.dims(true).into_iter().rfind(|dim| node.extents[*dim] > 1)?;
        let mut across = node
            .inputs
            .iter()
            .filter(|input| self.is_strided(tile, input) && node.reuse(input) == 1 && !input.is_constant);
        (!node.reductions[tile.lanes] && across.any(|input| input.stride(last) == 1 && input.is_plain_in(last)))
            .then_some(last)
    }

    /// Collects `tile`, and all that grow from it along at most `count` of the loops `rows`.
    fn widen(&self, tile: Tile, rows: &[usize], count: usize, tiles: &mut Vec<Tile>) {
        for (position, dim) in rows.iter().enumerate().filter(|_| count > 0) {
            let mut wider = tile.clone();
            while wider.sizes[*dim] < self.node.extents[*dim] {
                wider.sizes[*dim] += 1;
                if self.fits(&wider) {
                    self.widen(wider.clone(), &rows[position + 1..], count - 1, tiles);
                } else if wider.sizes[*dim] % 2 == 0 {
                    break;
                }
            }
        }
        tiles.push(tile);
    }

    /// The registers in a row of the tile. The backend lets two rows share one that each would half fill.
    fn vectors(&self, tile: &Tile) -> f64 {
        let (size, width) = (tile.sizes[tile.lanes], self.width());
        let rows = (0..tile.sizes.len())
            .rfind(|dim| *dim != tile.lanes && tile.sizes[*dim] > 1 && !self.node.reductions[*dim]);
        let paired = 2 * (size % width) == width && rows.is_some_and(|rows| tile.sizes[rows] % 2 == 0);
        if paired { size as f64 / width as f64 } else { ceil_div(size, width) as f64 }
    }

    /// The product of the tile's sizes on the reduction loops or the parallel ones, but for that of the lanes.
    fn beside_lanes(&self, tile: &Tile, reductions: bool) -> f64 {
        let dims = (0..tile.sizes.len()).filter(|dim| *dim != tile.lanes && self.node.reductions[*dim] == reductions);
        dims.map(|dim| tile.sizes[dim] as f64).product()
    }

    fn accumulators(&self, tile: &Tile) -> f64 {
        self.vectors(tile) * self.beside_lanes(tile, false)
    }

    /// The registers that hold one step's share of an input.
    fn loads(&self, tile: &Tile, input: &Access) -> f64 {
        let along = |index: &sched_ir::Linear| {
            let moving = (0..tile.sizes.len()).filter(|dim| index.factor(*dim) != 0 && *dim != tile.lanes);
            let points: i64 = moving.map(|dim| tile.sizes[dim]).product();
            if index.factor(tile.lanes) != 0 { points } else { points.min(index.span(&tile.sizes)) }
        };
        let rows = input.indices.iter().map(along).product::<i64>() as f64;
        if input.uses(tile.lanes) { (rows * self.vectors(tile)).ceil() } else { rows }
    }

    /// The registers that are left beside the accumulators and the input that is kept while the others stream past.
    fn spare_registers(&self, tile: &Tile) -> f64 {
        let (node, terms) = (self.node, self.beside_lanes(tile, true));
        let kept = node.inputs.iter().map(|input| self.loads(tile, input) / terms).reduce(f64::min).unwrap_or(0.0);
        let kept = match () {
            () if self.transposed_in_registers(tile).is_some() => self.width() as f64 * self.accumulators(tile),
            () if node.inputs.len() > 1 => kept.ceil(),
            () => 1.0,
        };
        let needed = self.accumulators(tile) * node.outputs.len() as f64 + kept + node.cost.clamp(1, 8) as f64;
        self.generator.target.cpu.vector_registers() as f64 - needed
    }

    /// Whether a tile leaves hardly a register to spare.
    fn is_tight(&self, tile: &Tile) -> bool {
        self.spare_registers(tile) < (self.generator.target.cpu.vector_registers() / 10) as f64
            || !self.has_room_to_unroll(tile)
    }

    /// Whether there are registers for the loads of a second term, which LLVM starts before the first is done.
    pub fn has_room_to_unroll(&self, tile: &Tile) -> bool {
        self.spare_registers(tile) >= 2.0
    }

    /// The cycles to load and store the results that one accumulator holds.
    fn cycles_to_store(&self, tile: &Tile) -> f64 {
        let (node, width) = (self.node, self.width());
        match node.contiguous(node.output()) {
            Some(dim) if dim == tile.lanes => 1.0,
            // The tile is transposed, and then has a row for each lane, however short.
            Some(dim) if !node.reductions[tile.lanes] => {
                SHUFFLE_CYCLES * (width as f64 / tile.sizes[dim] as f64).max(1.0) * 2.0
            }
            _ => SHUFFLE_CYCLES,
        }
    }

    fn fits(&self, tile: &Tile) -> bool {
        let instructions = self.accumulators(tile) * self.beside_lanes(tile, true) * self.node.cost as f64;
        self.spare_registers(tile) >= 0.0 && instructions <= MOST_INSTRUCTIONS
    }

    /// Whether the lanes of `tile` cannot be loaded from `input` as it lies.
    pub fn is_strided(&self, tile: &Tile, input: &Access) -> bool {
        tile.sizes[tile.lanes] > 1 && input.stride(tile.lanes) > 1
    }

    /// The cycles for the whole op, with the partial tiles at its edges.
    fn cycles(&self, tile: &Tile) -> f64 {
        let node = self.node;
        let mut parts = vec![(1.0, tile.clone())];
        for (dim, (extent, size)) in node.extents.iter().zip(&tile.sizes).enumerate() {
            let mut edges: Vec<_> = parts.iter().filter(|_| extent % size != 0).cloned().collect();
            edges.iter_mut().for_each(|(_, edge)| edge.sizes[dim] = extent % size);
            parts.iter_mut().for_each(|(count, _)| *count *= (extent / size) as f64);
            parts.extend(edges);
        }
        let dots = if node.reductions[tile.lanes] && !self.has_dots_along(tile) { 1 } else { self.products_per_lane() };
        let steps: f64 = parts.iter().map(|(count, part)| count * self.step_cycles(part)).sum::<f64>() / dots as f64;
        let results = node.dims(false);
        let tiles: f64 = results.iter().map(|dim| ceil_div(node.extents[*dim], tile.sizes[*dim]) as f64).product();
        let per_register = self.cycles_to_store(tile);
        let strided = node.inputs.iter().filter(|input| self.is_strided(tile, input) && !input.is_constant);
        let transposed: f64 =
            strided.map(|input| input.shape.iter().product::<i64>() as f64 / self.width() as f64).sum();
        // With hardly a register to spare, LLVM now and then spills them all. It does so as a rule if terms are unrolled.
        let risk = match (self.is_tight(tile), self.beside_lanes(tile, true) > 1.0) {
            (false, _) => 0.0,
            (true, false) => 0.03,
            (true, true) => 0.3,
        };
        // Rows on several loops, or on an outer one, are further apart in memory and make more edges.
        let spread: f64 = results
            .iter()
            .rev()
            .enumerate()
            .filter(|(_, dim)| tile.sizes[**dim] > 1)
            .map(|(depth, _)| 1.0 + depth as f64)
            .sum();
        (steps + tiles * (TILE_OVERHEAD + per_register * self.accumulators(tile)) + transposed * SHUFFLE_CYCLES)
            * (1.0 + 0.002 * spread + risk)
    }

    /// The cycles for one step of the reduction: arithmetic, loads or latency, whichever binds.
    fn step_cycles(&self, tile: &Tile) -> f64 {
        let (node, terms) = (self.node, self.beside_lanes(tile, true));
        let arithmetic = self.accumulators(tile) * terms * node.cost.max(1) as f64 / ISSUE_WIDTH;
        let each = |input: &Access| match input.is_plain_in(tile.lanes) {
            true => self.loads(tile, input),
            // Lanes in a window are not aligned, and cannot be packed.
            false => self.loads(tile, input) * (input.stride(tile.lanes) as f64 + 0.5).min(2.0 * self.width() as f64),
        };
        let loads = node.inputs.iter().map(each).sum::<f64>() / ISSUE_WIDTH;
        let l1_bytes = self.generator.target.cpu.l1_bytes as i64;
        let is_passing = |input: &Access| node.reuse(input) == 1 && input.footprint(&node.extents) > l1_bytes;
        let beyond_l1 =
            node.inputs.iter().filter(|input| self.panel_bytes(tile, input) > l1_bytes / 2 || is_passing(input));
        let crowded = |input: &Access| {
            let rows = self.loads(tile, input) / self.vectors(tile);
            if is_passing(input) && node.reductions[tile.lanes] && node.extents[tile.lanes] > tile.sizes[tile.lanes] {
                (rows / STREAMS).max(1.0)
            } else {
                1.0
            }
        };
        let streaming = beyond_l1.map(|input| input.footprint(&tile.sizes) as f64 * crowded(input)).sum::<f64>()
            / L2_BYTES_PER_CYCLE;
        // No bound is ever quite hidden behind another, so of two tiles with one bound prefer the lighter.
        arithmetic.max(loads).max(streaming).max(LATENCY * terms) + 0.05 * (loads + streaming)
    }

    /// The bytes of `input` that one tile reads in the whole of its reduction.
    pub fn panel_bytes(&self, tile: &Tile, input: &Access) -> i64 {
        let size = |dim: usize| if self.node.reductions[dim] { self.node.extents[dim] } else { tile.sizes[dim] };
        input.footprint(&(0..tile.sizes.len()).map(size).collect::<Vec<_>>())
    }

    /// The tile of an elementwise op: this many vectors of the output, and whole vectors of each input that
    /// lies another way.
    pub fn elementwise_tile(&self, vectors: i64) -> Tile {
        let (node, mut sizes) = (self.node, vec![1; self.node.extents.len()]);
        let mut cover = |access: &Access, mut count: i64| {
            for dim in
                access.indices.iter().rev().filter_map(|index| index.factors.iter().position(|factor| *factor != 0))
            {
                sizes[dim] = count.clamp(sizes[dim], node.extents[dim]);
                // Short rows fill registers together if there are a power of two of them.
                count = if count <= node.extents[dim] {
                    1
                } else {
                    (count / node.extents[dim]).cast_unsigned().next_power_of_two() as i64
                };
            }
        };
        let (lanes, width) = (node.contiguous(node.output()).unwrap_or(0), self.width());
        let across: Vec<_> = node
            .accesses()
            .filter(|access| !access.shape.is_empty() && access.stride(lanes) > 1 && access.is_plain_in(lanes))
            .collect();
        across.iter().for_each(|access| cover(access, self.generator.lanes(access).min(width)));
        let is_square =
            across.iter().any(|access| node.contiguous(access).is_some_and(|dim| node.extents[dim] >= width / 2));
        cover(node.output(), if is_square { width } else { width * vectors });
        Tile { sizes, lanes }
    }
}

pub fn ceil_div(count: i64, size: i64) -> i64 {
    (count + size - 1) / size
}
