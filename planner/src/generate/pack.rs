//! Copies an input of a reduction into the order in which its tiles read it.

use super::groups::Side;
use super::loops::{Level, Packing};
use super::nest::Nester;
use super::site::{Extent, Pending, Site};
use crate::graph::{Access, Node, Support};
use crate::schedule::plan::{Action, Nest, OpId, Pack, PackedInput};
use sched_ir::Linear;

impl Nester<'_> {
    /// The reduction gains a last loop, over a group of terms.
    pub fn pack(&mut self, mut site: Site, packing: &Packing, levels: &[Level]) -> Vec<Nest> {
        let Packing { operand, order, dim, terms } = packing;
        let (op, mut node, added) = (site.anchor, Node::clone(&site.anchor().node), site.extents.len());
        let terms = if site.extents[*dim].most % terms == 0 && !site.extents[*dim].is_given() { *terms } else { 1 };
        let sizes = (0..added).map(|other| if other == *dim { terms } else { 0 }).collect();
        // A view from an earlier pack will be behind a reshape, where fusion cannot reach it.
        let is_view = |pending: &Pending| pending.side == Side::Inside && pending.op != op;
        let mut nests: Vec<_> = site
            .ops
            .iter()
            .filter(|pending| is_view(pending))
            .flat_map(|view| self.plain(&site, vec![view.clone()]))
            .collect();
        site.ops.retain(|pending| !is_view(pending));
        site.extents[*dim].most /= terms;
        site.extents.push(Extent::fixed(terms));
        site.tile.sizes.push(terms);
        let (mut inputs, mut copies, mut views) = (Vec::new(), Vec::new(), Vec::new());
        for (position, input) in node.inputs.iter_mut().enumerate().filter(|(_, input)| input.uses(*dim)) {
            let mut axes: Vec<_> = (0..input.indices.len()).collect();
            if position == *operand {
                let rank = |axis: &usize| order.iter().position(|dim| input.indices[*axis].as_input() == Some(*dim));
                axes.sort_by_key(|axis| rank(axis).unwrap_or(order.len()));
            }
            let reordered = !axes.is_sorted();
            let moves = reordered || input.indices.last().and_then(Linear::as_input) != Some(*dim);
            let transpose = moves.then(|| self.new_op(format!("{}_input{position}_{added}", node.name)));
            inputs.push(PackedInput { operand: position, order: reordered.then(|| axes.clone()), transpose });
            let indices: Vec<_> =
                axes.iter().map(|axis| input.indices[*axis].clone()).chain([Linear::input(added, added + 1)]).collect();
            let shape = indices.iter().map(|index| Extent::spanned(index, &site.extents).most).collect();
            let packed = Access { indices, shape, source: None, ..*input };
            let made = transpose.map(|op| transposition(op, input, &packed, &axes, *dim));
            if position == *operand { &mut copies } else { &mut views }.extend(made);
            *input = packed;
        }
        node.extents.push(terms);
        node.reductions.push(true);
        let anchor = site.ops.iter_mut().find(|pending| pending.op == op).expect("the anchor stays");
        *anchor = Pending {
            op,
            node: node.into(),
            loops: Linear::inputs(&(0..=added).collect::<Vec<_>>(), added + 1),
            side: Side::Inside,
        };
        nests.push(Nest { op, action: Action::Pack(Pack { sizes, inputs }) });
        nests.extend(copies.into_iter().flat_map(|copy| self.plain(&site, vec![copy])));
        site.ops.splice(0..0, views);
        nests.extend(self.descend(site, levels));
        nests
    }
}

/// The op that makes `packed` from `input`, whose `axes` it has in this order, and then part of the loop `dim`.
fn transposition(op: OpId, input: &Access, packed: &Access, axes: &[usize], dim: usize) -> Pending {
    let (rank, mut read, mut shape) = (packed.shape.len(), Vec::new(), Vec::new());
    for (axis, (index, size)) in input.indices.iter().zip(&input.shape).enumerate() {
        read.extend(axes.iter().position(|other| *other == axis));
        let terms = if index.as_input() == Some(dim) { packed.shape[rank - 1] } else { 0 };
        read.extend((terms > 0).then_some(rank - 1));
        shape.extend([size / terms.max(1), terms].into_iter().filter(|size| *size > 0));
    }
    let node = Node {
        extents: packed.shape.clone(),
        reductions: vec![false; rank],
        inputs: vec![Access { indices: Linear::inputs(&read, rank), shape, source: None, ..*input }],
        outputs: vec![Access { indices: Linear::inputs(&(0..rank).collect::<Vec<_>>(), rank), ..packed.clone() }],
        support: Support::Vectorize,
        ..Node::default()
    };
    Pending { op, node: node.into(), loops: packed.indices.clone(), side: Side::Inside }
}
