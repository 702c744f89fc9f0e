//! Register tiles, ranked by a model of one core.

use crate::graph::{Access, Node};
use sched_backend::{Numerics, Target};

/// Vector instructions and loads that a core starts in each cycle, and the cycles that an addition takes.
/// These hold, nearly enough to rank tiles, for x86 and Arm servers of the last decade.
const ISSUE_WIDTH: f64 = 2.0;
const LATENCY: f64 = 4.0;
/// What the second-level cache delivers in a cycle, in a sustained stream.
const L2_BYTES_PER_CYCLE: f64 = 32.0;
/// The cycles to add up the lanes of a register, or to transpose one.
const SHUFFLE_CYCLES: f64 = 4.0;
/// The cycles to enter and leave a tile.
const TILE_OVERHEAD: f64 = 20.0;
/// The most vectors along the lanes' loop.
const MOST_VECTORS: i64 = 8;
/// How many tiles the search may choose from.
const KEPT: usize = 32;

/// The part of an op's iterations that is held in registers at once.
#[derive(Clone, Debug, PartialEq)]
pub struct Tile {
    /// A size for each loop.
    pub sizes: Vec<i64>,
    /// The loop along which the lanes of a vector run.
    pub lanes: usize,
}

/// An op on a machine.
pub struct Model<'a> {
    pub node: &'a Node,
    pub target: &'a Target,
}

impl Model<'_> {
    /// The number of lanes in a register of results.
    pub fn width(&self) -> i64 {
        (self.target.cpu.vector_bytes() / self.node.output.element.bytes()) as i64
    }

    /// The tiles of a reduction that fit the registers, fastest first.
    pub fn ranked_tiles(&self) -> Vec<Tile> {
        let node = self.node;
        let in_order = self.target.numerics == Numerics::Strict && node.output.element.epsilon().is_some();
        let long = |dim: &usize| node.extents[*dim] > 1;
        let parallel: Vec<_> = (0..node.extents.len()).filter(|dim| !node.reductions[*dim]).filter(long).collect();
        let summed =
            (0..node.extents.len()).filter(|dim| node.reductions[*dim] && !in_order && !node.on_buffers).filter(long);
        let mut tiles = Vec::new();
        for lanes in parallel.iter().copied().chain(summed) {
            let rows: Vec<_> = parallel.iter().copied().filter(|dim| *dim != lanes).collect();
            for vectors in 1..=MOST_VECTORS.min(ceil_div(node.extents[lanes], self.width())) {
                let mut tile = Tile { sizes: vec![1; node.extents.len()], lanes };
                tile.sizes[lanes] = (vectors * self.width()).min(node.extents[lanes]);
                // Partial sums have a lane loop of their own, so two more can be tiled.
                self.widen(tile, &rows, if node.reductions[lanes] { 2 } else { 1 }, &mut tiles);
            }
        }
        let mut costed: Vec<_> = tiles.into_iter().map(|tile| (self.cycles(&tile), tile)).collect();
        costed.sort_by(|a, b| a.0.total_cmp(&b.0));
        // Keep the best tile of each lane loop, however the model rates it: there it is most often wrong.
        let mut seen = std::collections::BTreeSet::new();
        let kept = costed.into_iter().enumerate().filter(|(rank, (_, tile))| seen.insert(tile.lanes) || *rank < KEPT);
        let single = Tile { sizes: vec![1; node.extents.len()], lanes: 0 };
        kept.map(|(_, (_, tile))| tile).chain(parallel.is_empty().then_some(single)).collect()
    }

    /// Collects `tile`, and all that grow from it along at most `count` of the loops `rows`.
    fn widen(&self, tile: Tile, rows: &[usize], count: usize, tiles: &mut Vec<Tile>) {
        for (position, dim) in rows.iter().enumerate().filter(|_| count > 0) {
            let mut wider = tile.clone();
            while wider.sizes[*dim] < self.node.extents[*dim] {
                wider.sizes[*dim] += 1;
                if !self.fits(&wider) {
                    break;
                }
                self.widen(wider.clone(), &rows[position + 1..], count - 1, tiles);
            }
        }
        tiles.push(tile);
    }

    /// The registers that hold one step's share of an operand, which is indexed by the loops that `uses` accepts.
    fn registers(&self, tile: &Tile, uses: impl Fn(usize) -> bool) -> i64 {
        let along =
            |dim: usize| if dim == tile.lanes { ceil_div(tile.sizes[dim], self.width()) } else { tile.sizes[dim] };
        (0..tile.sizes.len()).filter(|dim| uses(*dim)).map(along).product()
    }

    fn accumulators(&self, tile: &Tile) -> i64 {
        self.registers(tile, |_| true)
    }

    fn loads(&self, tile: &Tile, input: &Access) -> i64 {
        self.registers(tile, |dim| input.uses(dim))
    }

    /// Whether the accumulators fit beside the input that is kept while the others stream past.
    pub fn fits(&self, tile: &Tile) -> bool {
        let kept = self.node.inputs.iter().map(|input| self.loads(tile, input)).min().unwrap_or(0);
        self.accumulators(tile) + kept + self.node.cost as i64 <= self.target.cpu.vector_registers() as i64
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
        let steps: f64 = parts.iter().map(|(count, part)| count * self.step_cycles(part)).sum();
        let results = (0..node.extents.len()).filter(|dim| !node.reductions[*dim]);
        let tiles: f64 = results.map(|dim| ceil_div(node.extents[dim], tile.sizes[dim]) as f64).product();
        let per_register = if node.output.stride(tile.lanes) == 1 { 1.0 } else { SHUFFLE_CYCLES };
        let strided = node.inputs.iter().filter(|input| self.is_strided(tile, input));
        let transposed: f64 =
            strided.map(|input| input.shape.iter().product::<i64>() as f64 / self.width() as f64).sum();
        steps + tiles * (TILE_OVERHEAD + per_register * self.accumulators(tile) as f64) + transposed * SHUFFLE_CYCLES
    }

    /// The cycles for one step of the reduction: arithmetic, loads or latency, whichever binds.
    fn step_cycles(&self, tile: &Tile) -> f64 {
        let node = self.node;
        let arithmetic = (self.accumulators(tile) * node.cost as i64) as f64 / ISSUE_WIDTH;
        let loads = node.inputs.iter().map(|input| self.loads(tile, input)).sum::<i64>() as f64 / ISSUE_WIDTH;
        let beyond_l1 =
            node.inputs.iter().filter(|input| self.panel_bytes(tile, input) > self.target.cpu.l1_bytes as i64 / 2);
        let streamed: i64 = beyond_l1.map(|input| footprint(input, &tile.sizes)).sum();
        let streaming = streamed as f64 / L2_BYTES_PER_CYCLE;
        // No bound is ever quite hidden behind another, so of two tiles with one bound prefer the lighter.
        arithmetic.max(loads).max(streaming).max(LATENCY) + 0.05 * (loads + streaming)
    }

    /// The bytes of `input` that one tile reads in the whole of its reduction.
    pub fn panel_bytes(&self, tile: &Tile, input: &Access) -> i64 {
        let size = |dim: usize| if self.node.reductions[dim] { self.node.extents[dim] } else { tile.sizes[dim] };
        footprint(input, &(0..tile.sizes.len()).map(size).collect::<Vec<_>>())
    }
}

/// The bytes of an operand that a block of iterations of these sizes touches.
pub fn footprint(access: &Access, sizes: &[i64]) -> i64 {
    let span = |index: &sched_interpreter::ir::Linear| {
        1 + index.factors.iter().zip(sizes).map(|(factor, size)| factor * (size - 1)).sum::<i64>()
    };
    access.indices.iter().map(span).product::<i64>() * access.element.bytes() as i64
}

pub fn ceil_div(count: i64, size: i64) -> i64 {
    (count + size - 1) / size
}

/// The tile of an elementwise op: a few vectors along the output's rows, and a square if an input lies the other way.
pub fn elementwise_tile(node: &Node, target: &Target, vectors: i64) -> Tile {
    let width = Model { node, target }.width();
    let contiguous =
        |access: &Access| (0..node.extents.len()).find(|dim| node.extents[*dim] > 1 && access.stride(*dim) == 1);
    let lanes = contiguous(&node.output).unwrap_or(0);
    let mut sizes = vec![1; node.extents.len()];
    let across = node.inputs.iter().filter(|input| input.stride(lanes) > 1).find_map(contiguous);
    for (dim, size) in
        [(across, width), (contiguous(&node.output), if across.is_some() { width } else { width * vectors })]
    {
        if let Some(dim) = dim {
            sizes[dim] = size.min(node.extents[dim]);
        }
    }
    Tile { sizes, lanes }
}
