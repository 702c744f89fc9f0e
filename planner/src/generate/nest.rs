//! Turns a recipe into nests, following the size of every loop through tiling and peeling.

use super::Generator;
use super::choices::Chooser;
use super::clusters::Scope;
use super::groups::{Group, Side};
use super::loops::{Edges, Level, Recipe, dim_name, plain_recipe, recipe};
use super::site::{ALL_AT_ONCE, Extent, Pending, Site, masked, opaque_loop};
use super::tiles::{TileModel, ceil_div};
use crate::graph::{Length, Node, Support};
use crate::schedule::plan::{Action, Loop, LoopKind, Nest, OpId, PartialSums, Prefetch};
use sched_ir::{Linear, Technique};

/// The nests of a group. Ops that they make are added to `names`.
pub fn build(
    generator: &Generator,
    scope: &Scope,
    group: &Group,
    chooser: &mut Chooser,
    names: &mut Vec<String>,
) -> Vec<Nest> {
    let (node, root) = (&scope.nodes[group.anchor], group.root());
    let feeds_others = scope.nodes.iter().flat_map(Node::accesses).any(|access| access.producer() == Some(root));
    let isolated = Vec::from_iter(feeds_others.then_some(Nest { op: root, action: Action::Isolate(0) }));
    if node.padding.is_some() {
        return vec![Nest { op: root, action: Action::Unpad }];
    } else if node.support == Support::None || node.extents.is_empty() {
        return isolated;
    }
    let recipe = recipe(generator, scope, group, chooser);
    let pending = group.members.iter().map(|member| Pending {
        op: member.node,
        node: scope.nodes[member.node].clone().into(),
        loops: Linear::inputs(&member.dims, node.extents.len()),
        side: member.side,
    });
    let site =
        Site { ops: pending.collect(), anchor: group.anchor, extents: Extent::all_of(node), tile: recipe.tile.clone() };
    let mut nester = Nester { generator, recipe: &recipe, names };
    let mut nests = nester.descend(site.clone(), &recipe.levels);
    // Only a loop makes copies of shared ops, and only a loop or vector ops keep later loops from taking in the root.
    let is_loop = |nest: &Nest| nest.op == root && matches!(nest.action, Action::Loop(_));
    let is_loose = (group.copies && !matches!(&nests[..], [only] if is_loop(only)))
        || (feeds_others && nests.iter().any(|nest| nest.op == root && matches!(nest.action, Action::Select(_))));
    if let Some(dim) = node.dims(false).first().filter(|_| is_loose) {
        let once = Loop {
            label: dim_name(node, *dim),
            sizes: site.sizes(|other| if other == *dim { site.extents[*dim].most } else { 0 }),
            kind: LoopKind::Once,
            prefetch: Prefetch::None,
            fused: site.fused(),
            siblings: Vec::new(),
            body: nests,
            remainder: None,
        };
        nests = vec![Nest { op: root, action: Action::Loop(once) }];
    }
    let is_bare =
        !nests.iter().any(|nest| nest.op == root && !matches!(nest.action, Action::Select(_) | Action::Interchange(_)));
    nests.extend(isolated.into_iter().filter(|_| is_bare));
    nests
}

pub struct Nester<'a> {
    pub generator: &'a Generator,
    recipe: &'a Recipe,
    names: &'a mut Vec<String>,
}

impl Nester<'_> {
    pub fn new_op(&mut self, name: String) -> OpId {
        self.names.push(name);
        self.names.len() - 1
    }

    pub fn descend(&mut self, site: Site, levels: &[Level]) -> Vec<Nest> {
        let Some((level, inner)) = levels.split_first() else { return self.vectorize(&site) };
        let reduces = |dim: &usize| site.anchor().node.reductions[*dim];
        let is_loop = |level: &Level| matches!(level, Level::Tiles { dim } if site.extents[*dim].needs_loop(site.tile.sizes[*dim]));
        let has_others = site.ops.iter().any(|op| op.side != Side::Inside);
        let splits_terms =
            |sizes: &[i64]| sizes.iter().enumerate().any(|(dim, size)| reduces(&dim) && *size < site.extents[dim].most);
        match level {
            Level::Threads(sizes) if splits_terms(sizes) && has_others => self.separate(&site, levels),
            Level::Threads(sizes) => self.distribute(&site, sizes, inner),
            Level::Pack(packing) => self.pack(site, packing, inner),
            Level::Block { dim, size } if site.extents[*dim].most <= *size => self.descend(site, inner),
            Level::Tiles { dim } if reduces(dim) && !levels.iter().any(is_loop) => self.vectorize(&site),
            Level::Block { dim, .. } | Level::Tiles { dim } if reduces(dim) && has_others => {
                self.separate(&site, levels)
            }
            Level::Block { dim, size } => self.tile(&site, *dim, *size, LoopKind::Serial, inner),
            Level::Tiles { dim } if !reduces(dim) => {
                self.tile(&site, *dim, site.tile.sizes[*dim], LoopKind::Serial, inner)
            }
            Level::Tiles { dim } => {
                let (size, most) = (site.tile.sizes[*dim], site.extents[*dim].most);
                let unroll = if inner.iter().any(is_loop) { 1 } else { self.recipe.unroll.min(most / size).max(1) };
                match *dim == site.tile.lanes && size > 1 && levels.iter().any(is_loop) {
                    true => self.ready_to_peel(&site, *dim, size, LoopKind::Serial, |nester, site| {
                        nester.partial_sums(site, *dim, unroll, inner)
                    }),
                    false => self.tile(&site, *dim, size, LoopKind::Accumulate { unroll }, inner),
                }
            }
        }
    }

    fn distribute(&mut self, site: &Site, sizes: &[i64], levels: &[Level]) -> Vec<Nest> {
        let mut inner = site.clone();
        let cut: Vec<_> = (0..sizes.len()).filter(|dim| sizes[*dim] < site.extents[*dim].most).collect();
        for dim in &cut {
            inner.extents[*dim] = site.extents[*dim].share(sizes[*dim]);
        }
        let (node, op) = (&site.anchor().node, site.root().op);
        let partial = cut.iter().any(|dim| node.reductions[*dim]).then(|| self.new_op(format!("{}_share", node.name)));
        if let Some(partial) = partial {
            (inner.anchor, inner.ops.last_mut().expect("the reduction is last").op) = (partial, partial);
        }
        let tiling = Loop {
            label: cut.iter().map(|dim| dim_name(&site.anchor().node, *dim)).collect::<Vec<_>>().join(" and "),
            sizes: site.sizes(|dim| if cut.contains(&dim) { sizes[dim] } else { 0 }),
            kind: LoopKind::Threads,
            prefetch: Prefetch::None,
            fused: site.fused(),
            siblings: Vec::new(),
            body: self.descend(inner, levels),
            remainder: None,
        };
        let action = match partial {
            Some(partial) => {
                Action::PartialSums(PartialSums { over: tiling, partial, masked: vec![None; node.outputs.len()] })
            }
            None => Action::Loop(tiling),
        };
        vec![Nest { op, action }]
    }

    fn tile(&mut self, site: &Site, dim: usize, size: i64, kind: LoopKind, levels: &[Level]) -> Vec<Nest> {
        let extent = site.extents[dim];
        if !extent.needs_loop(size) {
            return self.descend(site.clone(), levels);
        }
        let size = if extent.length == Length::Known { size.min(extent.most) } else { size };
        self.ready_to_peel(site, dim, size, kind, |nester, site| {
            vec![Nest { op: site.root().op, action: Action::Loop(nester.loop_over(site, dim, size, kind, levels)) }]
        })
    }

    /// The nests that `tile` makes, inside an [`opaque_loop`] if they need one.
    fn ready_to_peel(
        &mut self,
        site: &Site,
        dim: usize,
        size: i64,
        kind: LoopKind,
        tile: impl FnOnce(&mut Self, &Site) -> Vec<Nest>,
    ) -> Vec<Nest> {
        if !site.extents[dim].is_computed || size == 1 {
            return tile(self, site);
        }
        let body = tile(self, &site.with_extent(dim, Extent { is_computed: false, ..site.extents[dim] }));
        let kind = if kind == LoopKind::Serial { LoopKind::Once } else { LoopKind::Accumulate { unroll: 1 } };
        let sizes = site.sizes(|other| if other == dim { ALL_AT_ONCE } else { 0 });
        vec![Nest {
            op: site.root().op,
            action: opaque_loop(&dim_name(&site.anchor().node, dim), sizes, kind, site.fused(), body),
        }]
    }

    /// A loop with `levels` in its full tiles, and in a peeled last one.
    fn loop_over(&mut self, site: &Site, dim: usize, size: i64, kind: LoopKind, levels: &[Level]) -> Loop {
        let extent = site.extents[dim];
        // Blocks are always peeled, so that the tiles in them have static sizes. So are unrolled terms.
        let can_mask = size <= site.tile.sizes[dim] && (kind == LoopKind::Serial || dim == site.tile.lanes);
        let masks = can_mask && self.recipe.edges == Edges::Mask && !extent.is_given();
        let body =
            self.descend(site.with_extent(dim, if masks { extent.share(size) } else { Extent::fixed(size) }), levels);
        let has_more = levels.iter().any(|level| matches!(level, Level::Tiles { dim: other } if *other == dim));
        let edge = |rest: Extent| match rest.is_given() && !has_more {
            true => self.shrink(site.with_extent(dim, rest), dim, kind, can_mask.then_some(size - 1), levels),
            false => self.descend(self.refit(site.with_extent(dim, rest), dim), levels),
        };
        let remainder = if masks { None } else { extent.remainder(size, edge) };
        Loop {
            label: dim_name(&site.anchor().node, dim),
            sizes: site.sizes(|other| if other == dim { size } else { 0 }),
            kind,
            prefetch: if levels.len() == self.recipe.prefetch.1 { self.recipe.prefetch.0 } else { Prefetch::None },
            fused: site.fused(),
            siblings: Vec::new(),
            body,
            remainder,
        }
    }

    /// Covers a last tile whose size is known only at run time with ever smaller static ones. Lanes end in a mask,
    /// if there may be one. Its size is `mask`.
    fn shrink(&mut self, site: Site, dim: usize, kind: LoopKind, mask: Option<i64>, levels: &[Level]) -> Vec<Nest> {
        let (rest, is_lanes) = (site.extents[dim], dim == site.tile.lanes);
        let grain =
            if is_lanes && mask.is_some() { TileModel::new(self.generator, &site.anchor().node).width() } else { 1 };
        let mask = mask.filter(|_| self.recipe.edges == Edges::Mask || kind != LoopKind::Serial || rest.most < grain);
        let size = match (rest.length, mask) {
            (Length::Known, _) => rest.most,
            (_, Some(most)) => {
                return self.descend(site.with_extent(dim, Extent { most, length: Length::AtMost, ..rest }), levels);
            }
            _ if self.recipe.edges == Edges::Each => rest.most / grain * grain,
            // Only products lose much in small tiles.
            _ if !site.anchor().node.multiplies => grain,
            _ => grain << (rest.most / grain).ilog2(),
        };
        let kind = if kind == LoopKind::Serial { kind } else { LoopKind::Accumulate { unroll: 1 } };
        self.tile(&site, dim, size, kind, levels)
    }

    /// At an edge that needs fewer vectors, gives the registers that come free to more rows.
    fn refit(&self, mut site: Site, dim: usize) -> Site {
        let node = site.anchor().node.clone();
        let width = TileModel::new(self.generator, &node).width();
        let factor = ceil_div(site.tile.sizes[dim], width) / ceil_div(site.extents[dim].most, width);
        let rows = node.dims(false).into_iter().find(|other| *other != dim && site.tile.sizes[*other] > 1);
        if let Some(rows) =
            rows.filter(|_| dim == site.tile.lanes && node.is_reduction() && !node.reductions[dim] && factor > 1)
        {
            site.tile.sizes[rows] *= factor.min(2);
        }
        site
    }

    /// Before a reduction loop, the ops before and after the reduction get nests of their own.
    fn separate(&mut self, site: &Site, levels: &[Level]) -> Vec<Nest> {
        let in_registers = levels.iter().all(|level| match level {
            Level::Block { .. } | Level::Threads(_) => false,
            Level::Tiles { dim } => site.anchor().node.reductions[*dim],
            _ => true,
        });
        let outside = |nester: &mut Self, side| match in_registers {
            true => nester.vectorize(&Site { ops: site.on_side(side), ..site.clone() }),
            false if side == Side::After => nester.plain(site, site.on_side(side)),
            false => site.on_side(side).into_iter().flat_map(|initial| nester.plain(site, vec![initial])).collect(),
        };
        let mut before = outside(self, Side::Before);
        // Without vectors, nothing else keeps an initial value out of the reduction's loops.
        let is_bare = |initial: &Pending| !initial.node.on_buffers && before.iter().all(|nest| nest.op != initial.op);
        let bare = site
            .on_side(Side::Before)
            .pop()
            .filter(|initial| !self.generator.may(Technique::Vectorize) && is_bare(initial));
        before.extend(bare.map(|initial| Nest { op: initial.op, action: Action::Isolate(0) }));
        let inside = self.descend(Site { ops: site.on_side(Side::Inside), ..site.clone() }, levels);
        [before, inside, outside(self, Side::After)].concat()
    }

    /// The nests of elementwise ops on their own. The last has all the loops of the others.
    pub fn plain(&mut self, site: &Site, mut ops: Vec<Pending>) -> Vec<Nest> {
        let Some(root) = ops.last().cloned() else { return Vec::new() };
        let (extents, count) = (site.extents_of(&root), root.loops.len());
        for pending in &mut ops {
            let own = |index: &Linear| {
                root.loops.iter().position(|other| other == index).expect("the last op has every loop")
            };
            let dims = if pending.op == root.op {
                (0..count).collect()
            } else {
                pending.loops.iter().map(own).collect::<Vec<_>>()
            };
            (pending.loops, pending.side) = (Linear::inputs(&dims, count), Side::After);
        }
        let recipe = plain_recipe(
            self.generator,
            &Node { extents: extents.iter().map(|extent| extent.most).collect(), ..Node::clone(&root.node) },
        );
        let site = Site { ops, anchor: root.op, extents, tile: recipe.tile.clone() };
        Nester { generator: self.generator, recipe: &recipe, names: self.names }.descend(site, &recipe.levels)
    }

    fn partial_sums(&mut self, site: &Site, dim: usize, unroll: i64, levels: &[Level]) -> Vec<Nest> {
        let (anchor, mut inner) = (site.anchor(), site.clone());
        inner.anchor = self.new_op(format!("{}_sums", anchor.node.name));
        let partial = inner.ops.last_mut().expect("the reduction is last");
        (partial.op, std::rc::Rc::make_mut(&mut partial.node).reductions[dim]) = (inner.anchor, false);
        let size = site.tile.sizes[dim].min(site.extents[dim].most);
        let bounds = |output: &crate::graph::Access| {
            let results = output.dims().unwrap_or_default().into_iter().map(|dim| site.extents[dim]);
            masked(&results.chain([Extent::fixed(size)]).collect::<Vec<_>>())
        };
        let mut over = self.loop_over(&inner, dim, size, LoopKind::Accumulate { unroll }, levels);
        over.label = dim_name(&anchor.node, dim);
        let sums =
            PartialSums { over, partial: inner.anchor, masked: anchor.node.outputs.iter().map(bounds).collect() };
        vec![Nest { op: anchor.op, action: Action::PartialSums(sums) }]
    }

    fn vectorize(&self, site: &Site) -> Vec<Nest> {
        let mut nests = Vec::new();
        for pending in site
            .ops
            .iter()
            .filter(|pending| pending.node.support >= Support::Select && self.generator.may(Technique::Vectorize))
        {
            let (op, mut extents, lanes) = (pending.op, site.extents_of(pending), site.tile.lanes);
            // The backend puts the lanes of an accumulator along its last loop that is longer than one.
            if op == site.anchor
                && pending.side == Side::Inside
                && extents[lanes].most > 1
                && extents[lanes + 1..].iter().any(|extent| extent.most > 1)
            {
                let order: Vec<_> = (0..extents.len()).filter(|dim| *dim != lanes).chain([lanes]).collect();
                extents = order.iter().map(|dim| extents[*dim]).collect();
                nests.push(Nest { op, action: Action::Interchange(order) });
            }
            let action = match pending.node.support {
                Support::Select => Action::Select(extents.iter().map(|extent| extent.most).collect()),
                _ => Action::Vectorize { masked: masked(&extents) },
            };
            nests.push(Nest { op, action });
        }
        nests
    }
}
