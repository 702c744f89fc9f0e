//! Decides how the inputs of a group reach its tiles: packed, grouped for dot products, or prefetched.

use super::loops::{Decider, Level, Recipe};
use super::tiles::{Tile, ceil_div};
use crate::graph::Access;
use crate::schedule::plan::Prefetch;

/// A packed input must be read this many times to pay for a copy that only improves its locality.
const WORTH_PACKING: i64 = 6;

impl Decider<'_, '_> {
    /// The reduction loop that packing `input` cuts. Cutting one that the other inputs end in leaves those as they are.
    pub fn packed_loop(&self, input: &Access) -> Option<usize> {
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
    pub fn dots(&mut self, tile: &Tile) -> Option<(usize, i64)> {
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

    /// Where in `levels` an input is packed, if it is: before the innermost loops that reuse it.
    pub fn pack_position(&mut self, tile: &Tile, operand: usize, levels: &[Level], for_dots: bool) -> Option<usize> {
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
        if !input.uses(tile.lanes) || node.reductions[tile.lanes] || (!needed && last.is_none() && !input.is_constant) {
            return None;
        }
        // A copy of weights costs nothing, so each tile gets a panel of its own.
        let end = last.filter(|_| !input.is_constant).map_or(levels.len(), |last| last + 1);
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
        let wanted = needed || (scattered && (input.is_constant || (reuse >= WORTH_PACKING && !is_steady)));
        let packs = for_dots || self.chooser.pick_plain(self.name(&format!("pack.{operand}")), [wanted, !wanted]);
        let is_whole = needed
            && !input.is_constant
            && is_steady
            && !levels.iter().any(|level| matches!(level, Level::Block { .. }));
        packs.then_some(if is_whole { 0 } else { position })
    }

    /// The loop around a copy prefetches what it copies. Without one, the loop around the two innermost does.
    pub fn prefetch(&mut self, recipe: &Recipe) -> (Prefetch, usize) {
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
        // Other layers push a layer's weights out of the caches.
        let has_weights = self.generator.graph.is_layer
            && node.is_reduction()
            && node.inputs.iter().any(|input| input.is_constant && input.uses(recipe.tile.lanes));
        let streams = outer.is_some()
            && self.scope.moving[self.group.anchor].is_empty()
            && (has_weights || self.generator.overflows_cache(self.group.members.iter().map(|member| member.node)));
        let is_far = |level: &Level| matches!(level, Level::Pack(packing) if node.inputs[packing.operand].footprint(&node.extents) as u64 > self.generator.target.cpu.l2_bytes);
        let pays = has_weights || levels.iter().any(is_far);
        (self.chooser.pick_prefetch(self.name("prefetch"), streams, pays), levels.len() - outer.map_or(0, |at| at + 1))
    }
}
