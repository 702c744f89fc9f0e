//! Turns a recipe into nests, following the size of every loop through tiling and peeling.

use super::Space;
use super::choices::Chooser;
use super::groups::Group;
use super::loops::{Level, Recipe, dim_name, plain_recipe, recipe};
use super::tiles::{Model, Tile, ceil_div};
use crate::graph::{Access, Node, Support};
use crate::schedule::plan::{Action, Loop, LoopKind, Nest, OpId, Pack, PackedInput, PartialSums};
use sched_interpreter::ir::Linear;

/// The vectors in a tile of a copy, a fill or an epilogue that has loops of its own.
const PLAIN_VECTORS: i64 = 8;

/// The trip count of a loop inside the current tile.
#[derive(Clone, Copy, PartialEq)]
struct Extent {
    most: i64,
    /// Whether MLIR sees it as a dynamic size, which may be less.
    dynamic: bool,
}

impl Extent {
    fn fixed(most: i64) -> Extent {
        Extent { most, dynamic: false }
    }
}

/// An op that has no loops of its own yet.
#[derive(Clone)]
struct Pending {
    op: OpId,
    node: Node,
    /// For each of its loops, the loop of the [`Site`] that it is.
    dims: Vec<usize>,
    /// Whether it only presents an input of the reduction, and so moves on into the reduction's loops.
    is_view: bool,
}

/// The inside of one loop body.
#[derive(Clone)]
struct Site {
    /// Producers first. Loops are made from the last.
    ops: Vec<Pending>,
    /// The position of the op whose loops the recipe speaks of.
    anchor: usize,
    extents: Vec<Extent>,
    tile: Tile,
}

impl Site {
    fn root(&self) -> &Pending {
        self.ops.last().expect("a site has ops")
    }

    fn anchor(&self) -> &Pending {
        &self.ops[self.anchor]
    }

    fn extents_of(&self, op: &Pending) -> Vec<Extent> {
        op.dims.iter().map(|dim| self.extents[*dim]).collect()
    }

    fn with_extent(&self, dim: usize, extent: Extent) -> Site {
        let mut inner = self.clone();
        inner.extents[dim] = extent;
        inner
    }

    /// Tile sizes for the root that cut just one of the site's loops.
    fn sizes(&self, dim: usize, size: i64) -> Vec<i64> {
        self.root().dims.iter().map(|own| if *own == dim { size } else { 0 }).collect()
    }

    fn fused(&self) -> Vec<OpId> {
        self.ops[..self.ops.len() - 1].iter().map(|pending| pending.op).collect()
    }
}

fn masked(extents: &[Extent]) -> Option<Vec<i64>> {
    extents.iter().any(|extent| extent.dynamic).then(|| extents.iter().map(|extent| extent.most).collect())
}

/// The nests of a group. Ops that they make are added to `names`.
pub fn build(space: &Space, group: &Group, chooser: &mut Chooser, names: &mut Vec<String>) -> Vec<Nest> {
    let node = &space.graph.nodes[group.anchor];
    let feeds_others =
        space.graph.nodes.iter().flat_map(Node::accesses).any(|access| access.producer == Some(group.anchor));
    let isolated = Vec::from_iter(feeds_others.then_some(Nest { op: group.anchor, action: Action::Isolate }));
    if node.support == Support::None {
        return isolated;
    }
    let recipe = recipe(space, node, chooser);
    let pending = group.members.iter().map(|member| Pending {
        op: member.node,
        node: space.graph.nodes[member.node].clone(),
        dims: member.dims.clone(),
        is_view: false,
    });
    let site = Site {
        ops: pending.collect(),
        anchor: group.members.iter().position(|member| member.node == group.anchor).expect("the anchor is a member"),
        extents: node.extents.iter().copied().map(Extent::fixed).collect(),
        tile: recipe.tile.clone(),
    };
    let nests = Nester { space, recipe: &recipe, names }.descend(site, &recipe.levels);
    if nests.is_empty() { isolated } else { nests }
}

struct Nester<'a> {
    space: &'a Space,
    recipe: &'a Recipe,
    names: &'a mut Vec<String>,
}

impl Nester<'_> {
    fn new_op(&mut self, name: String) -> OpId {
        self.names.push(name);
        self.names.len() - 1
    }

    fn descend(&mut self, site: Site, levels: &[Level]) -> Vec<Nest> {
        let Some((level, inner)) = levels.split_first() else { return self.vectorize(&site) };
        match level {
            Level::Threads(sizes) => self.distribute(&site, sizes, inner),
            Level::Pack { operand, order } => self.pack(site, *operand, order, inner),
            Level::Block { dim, .. } | Level::Tiles { dim }
                if site.anchor().node.reductions[*dim] && !is_alone(&site) =>
            {
                self.separate(&site, levels)
            }
            Level::Block { dim, size } => self.tile(&site, *dim, *size, LoopKind::Serial, inner),
            Level::Tiles { dim } if !site.anchor().node.reductions[*dim] => {
                self.tile(&site, *dim, site.tile.sizes[*dim], LoopKind::Serial, inner)
            }
            Level::Tiles { dim } => {
                let (size, most) = (site.tile.sizes[*dim], site.extents[*dim].most);
                let is_loop = |level: &Level| matches!(level, Level::Tiles { dim } if site.extents[*dim].most > site.tile.sizes[*dim]);
                let unroll = if inner.iter().any(is_loop) { 1 } else { self.recipe.unroll.min(most / size).max(1) };
                match size > 1 && most > size {
                    true => self.partial_sums(&site, *dim, unroll),
                    false => self.tile(&site, *dim, size, LoopKind::Accumulate { unroll }, inner),
                }
            }
        }
    }

    fn distribute(&mut self, site: &Site, sizes: &[i64], levels: &[Level]) -> Vec<Nest> {
        let mut inner = site.clone();
        let cut: Vec<_> = (0..sizes.len()).filter(|dim| sizes[*dim] < site.extents[*dim].most).collect();
        for dim in &cut {
            inner.extents[*dim] = Extent { most: sizes[*dim], dynamic: site.extents[*dim].most % sizes[*dim] != 0 };
        }
        let tiling = Loop {
            label: cut.iter().map(|dim| dim_name(&site.anchor().node, *dim)).collect::<Vec<_>>().join(" and "),
            sizes: site.root().dims.iter().map(|dim| if cut.contains(dim) { sizes[*dim] } else { 0 }).collect(),
            kind: LoopKind::Threads,
            fused: site.fused(),
            body: self.descend(inner, levels),
            remainder: None,
        };
        vec![Nest { op: site.root().op, action: Action::Loop(tiling) }]
    }

    fn tile(&mut self, site: &Site, dim: usize, size: i64, kind: LoopKind, levels: &[Level]) -> Vec<Nest> {
        if site.extents[dim].most <= size {
            return self.descend(site.clone(), levels);
        }
        let tiling = self.loop_over(site, dim, size, kind, |nester, inner| nester.descend(inner, levels));
        vec![Nest { op: site.root().op, action: Action::Loop(tiling) }]
    }

    /// A loop whose bodies, for the full tiles and for a peeled last one, come from `inside`.
    fn loop_over(
        &mut self,
        site: &Site,
        dim: usize,
        size: i64,
        kind: LoopKind,
        inside: impl Fn(&mut Self, Site) -> Vec<Nest>,
    ) -> Loop {
        let extent = site.extents[dim];
        let ragged = size > 1 && (extent.dynamic || extent.most % size != 0);
        // Blocks are always peeled, so that the tiles in them have static sizes.
        let peeled = ragged && (!self.recipe.masked || size > site.tile.sizes[dim]);
        let rest =
            if extent.dynamic { Extent { most: size - 1, dynamic: true } } else { Extent::fixed(extent.most % size) };
        Loop {
            label: dim_name(&site.anchor().node, dim),
            sizes: site.sizes(dim, size),
            kind,
            fused: site.fused(),
            body: inside(self, site.with_extent(dim, Extent { most: size, dynamic: ragged && !peeled })),
            remainder: peeled.then(|| {
                let edge = self.refit(site.with_extent(dim, rest), dim);
                inside(self, edge)
            }),
        }
    }

    /// At an edge that needs fewer vectors, gives the registers that come free to more rows.
    fn refit(&self, mut site: Site, dim: usize) -> Site {
        let node = &site.ops[site.anchor].node;
        let model = Model { node, target: &self.space.target };
        let vectors = |size: i64| ceil_div(size, model.width());
        let factor = vectors(site.tile.sizes[dim]) / vectors(site.extents[dim].most);
        let rows = (0..site.tile.sizes.len()).find(|other| *other != dim && site.tile.sizes[*other] > 1);
        if let Some(rows) =
            rows.filter(|_| dim == site.tile.lanes && node.is_reduction() && !node.reductions[dim] && factor > 1)
        {
            site.tile.sizes[rows] *= factor.min(2);
        }
        site
    }

    /// Before a reduction loop, the ops around the reduction get nests of their own.
    fn separate(&mut self, site: &Site, levels: &[Level]) -> Vec<Nest> {
        let in_registers = !levels.iter().any(|level| {
            matches!(level, Level::Block { .. })
                || matches!(level, Level::Tiles { dim } if !site.anchor().node.reductions[*dim])
        });
        let mut nests = Vec::new();
        for (position, pending) in site.ops.iter().enumerate().filter(|(_, pending)| !pending.is_view) {
            nests.extend(if position == site.anchor {
                let ops: Vec<_> = site.ops.iter().filter(|other| other.is_view).chain([pending]).cloned().collect();
                self.descend(Site { anchor: ops.len() - 1, ops, ..site.clone() }, levels)
            } else if in_registers {
                vec![Nest { op: pending.op, action: Action::Vectorize { masked: masked(&site.extents_of(pending)) } }]
            } else {
                self.plain(site, pending)
            });
        }
        nests
    }

    /// The nests of an elementwise op on its own.
    fn plain(&mut self, site: &Site, pending: &Pending) -> Vec<Nest> {
        let extents = site.extents_of(pending);
        let node = Node { extents: extents.iter().map(|extent| extent.most).collect(), ..pending.node.clone() };
        let recipe = plain_recipe(self.space, &node, PLAIN_VECTORS);
        let alone = Pending { dims: (0..extents.len()).collect(), is_view: false, node, ..*pending };
        let site = Site { ops: vec![alone], anchor: 0, extents, tile: recipe.tile.clone() };
        Nester { space: self.space, recipe: &recipe, names: self.names }.descend(site, &recipe.levels)
    }

    fn partial_sums(&mut self, site: &Site, dim: usize, unroll: i64) -> Vec<Nest> {
        let (anchor, size) = (site.anchor(), site.tile.sizes[dim]);
        let mut nests: Vec<_> =
            site.ops.iter().filter(|pending| pending.is_view).flat_map(|view| self.plain(site, view)).collect();
        let partial = Pending { op: self.new_op(format!("{}_sums", anchor.node.name)), ..anchor.clone() };
        let results = anchor.node.output.dims().unwrap_or_default().into_iter().map(|dim| site.extents[dim]);
        let masked = masked(&results.chain([Extent::fixed(size)]).collect::<Vec<_>>());
        let inner = Site { ops: vec![partial.clone()], anchor: 0, ..site.clone() };
        let over = self
            .loop_over(&inner, dim, size, LoopKind::Accumulate { unroll }, |nester, inner| nester.vectorize(&inner));
        nests.push(Nest {
            op: anchor.op,
            action: Action::PartialSums(PartialSums { over, partial: partial.op, masked }),
        });
        nests
    }

    fn pack(&mut self, mut site: Site, operand: usize, order: &[usize], levels: &[Level]) -> Vec<Nest> {
        let (op, mut node, unit) = (site.anchor().op, site.anchor().node.clone(), site.extents.len());
        // Packing a loop that the other inputs end in leaves those as they are.
        let disturbed =
            |dim: &usize| node.inputs.iter().filter(|input| input.uses(*dim) && input.stride(*dim) > 1).count();
        let summed = (0..unit).filter(|dim| node.reductions[*dim] && node.inputs[operand].uses(*dim));
        let packed = summed.min_by_key(disturbed).expect("only inputs of a reduction loop are packed");
        let sizes = (0..unit).map(|dim| i64::from(dim == packed)).collect();
        site.extents.push(Extent::fixed(1));
        site.tile.sizes.push(1);
        let (mut inputs, mut transposes) = (Vec::new(), Vec::new());
        for (position, input) in node.inputs.iter_mut().enumerate().filter(|(_, input)| input.uses(packed)) {
            let before = input.dims().expect("a vectorized op has plain indices");
            let after = if position == operand {
                order.iter().copied().chain(before.iter().copied().filter(|dim| !order.contains(dim))).collect()
            } else {
                before.clone()
            };
            let axes = after.iter().filter_map(|dim| before.iter().position(|other| other == dim));
            let moves = after != before || before.last() != Some(&packed);
            let transpose = moves.then(|| self.new_op(format!("{}_input{position}_{unit}", node.name)));
            inputs.push(PackedInput { operand: position, order: (after != before).then(|| axes.collect()), transpose });
            let dims = [after, vec![unit]].concat();
            transposes.extend(transpose.map(|op| transposition(op, input, &dims, &site, position != operand)));
            *input = Access {
                indices: plain_indices(&dims, unit + 1),
                shape: dims.iter().map(|dim| site.extents[*dim].most).collect(),
                ..*input
            };
        }
        node.extents.push(1);
        node.reductions.push(true);
        site.ops[site.anchor] = Pending { op, node, dims: (0..=unit).collect(), is_view: false };
        let mut nests = vec![Nest { op, action: Action::Pack(Pack { sizes, inputs }) }];
        // A view from an earlier pack is now behind a reshape, where fusion cannot reach it.
        let stranded = site.ops.iter().filter(|pending| pending.is_view);
        for copy in stranded.chain(transposes.iter().filter(|transpose| !transpose.is_view)) {
            nests.extend(self.plain(&site, copy));
        }
        site.ops.retain(|pending| !pending.is_view);
        site.ops.splice(0..0, transposes.into_iter().filter(|transpose| transpose.is_view));
        site.anchor = site.ops.iter().position(|pending| pending.op == op).expect("the anchor stays");
        nests.extend(self.descend(site, levels));
        nests
    }

    fn vectorize(&mut self, site: &Site) -> Vec<Nest> {
        let mut nests = Vec::new();
        for (position, pending) in
            site.ops.iter().enumerate().filter(|(_, pending)| pending.node.support == Support::Vectorize)
        {
            let mut extents = site.extents_of(pending);
            // The backend puts the lanes of an accumulator along its last loop that is longer than one.
            let lanes = site.tile.lanes;
            if position == site.anchor
                && pending.node.is_reduction()
                && extents[lanes].most > 1
                && extents[lanes + 1..].iter().any(|extent| extent.most > 1)
            {
                let order: Vec<_> = (0..extents.len()).filter(|dim| *dim != lanes).chain([lanes]).collect();
                extents = order.iter().map(|dim| extents[*dim]).collect();
                nests.push(Nest { op: pending.op, action: Action::Interchange(order) });
            }
            nests.push(Nest { op: pending.op, action: Action::Vectorize { masked: masked(&extents) } });
        }
        nests
    }
}

/// Whether the reduction has no initial value or epilogue left with it.
fn is_alone(site: &Site) -> bool {
    site.ops.iter().filter(|pending| !pending.is_view).count() == 1
}

fn plain_indices(dims: &[usize], count: usize) -> Vec<Linear> {
    dims.iter()
        .map(|dim| Linear { factors: (0..count).map(|other| i64::from(other == *dim)).collect(), offset: 0 })
        .collect()
}

/// The op that copies `input` to a tensor whose axes run over the site's loops `dims`.
fn transposition(op: OpId, input: &Access, dims: &[usize], site: &Site, is_view: bool) -> Pending {
    let extents: Vec<_> = dims.iter().map(|dim| site.extents[*dim].most).collect();
    let own = |dim: usize| dims.iter().position(|other| *other == dim).expect("the copy has every axis");
    let read: Vec<_> = input.dims().unwrap_or_default().into_iter().map(own).collect();
    let source =
        Access { indices: plain_indices(&read, dims.len()), shape: input.shape.clone(), producer: None, ..*input };
    let output = Access {
        indices: plain_indices(&(0..dims.len()).collect::<Vec<_>>(), dims.len()),
        shape: extents.clone(),
        ..source
    };
    let reductions = vec![false; dims.len()];
    let node = Node {
        name: String::new(),
        extents,
        reductions,
        inputs: vec![source],
        output,
        uses: 1,
        cost: 1,
        support: Support::Vectorize,
        on_buffers: false,
    };
    Pending { op, node, dims: dims.to_vec(), is_view }
}
