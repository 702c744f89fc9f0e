//! The inside of one loop body: the ops that have no loops of their own yet, and how long their loops still are.

use super::groups::Side;
use super::tiles::Tile;
use crate::graph::{Length, Node};
use crate::schedule::plan::{Action, Fused, Loop, LoopKind, Nest, OpId, Prefetch};
use num_integer::Integer;
use sched_ir::Linear;
use std::rc::Rc;

/// The trip count of a loop inside the current tile.
#[derive(Clone, Copy, PartialEq)]
pub struct Extent {
    pub most: i64,
    pub length: Length,
    /// Whether it is the result of index arithmetic. See [`opaque_loop`].
    pub is_computed: bool,
}

impl Extent {
    pub fn fixed(most: i64) -> Extent {
        Extent { most, length: Length::Static, is_computed: false }
    }

    pub fn all_of(node: &Node) -> Vec<Extent> {
        node.extents
            .iter()
            .zip(&node.lengths)
            .map(|(most, length)| Extent {
                most: *most,
                length: *length,
                is_computed: node.has_computed_length && *length != Length::Static,
            })
            .collect()
    }

    /// How far an index ranges over loops of these extents.
    pub fn spanned(index: &Linear, extents: &[Extent]) -> Extent {
        let most = index.span(&extents.iter().map(|extent| extent.most).collect::<Vec<_>>());
        let moving =
            || extents.iter().enumerate().filter(|(dim, _)| index.factor(*dim) != 0).map(|(_, own)| own.length);
        let length = match index.as_input() {
            Some(dim) => extents[dim].length,
            None if moving().any(|length| matches!(length, Length::Open(_))) => Length::Open(1),
            None => [Length::AtMost, Length::Known]
                .into_iter()
                .find(|kind| moving().any(|own| own == *kind))
                .unwrap_or(Length::Static),
        };
        Extent {
            most,
            length,
            is_computed: index.as_input().map_or(length != Length::Static, |dim| extents[dim].is_computed),
        }
    }

    /// Whether it depends on the function's arguments, so that only a peeled loop gives static tiles.
    pub fn is_given(self) -> bool {
        matches!(self.length, Length::Known | Length::Open(_))
    }

    /// Whether it takes a loop to get tiles of this size.
    pub fn needs_loop(self, size: i64) -> bool {
        self.most > size || self.is_given()
    }

    /// The last tile, if tiles of this size may leave a partial one.
    pub fn rest(self, size: i64) -> Option<Extent> {
        let (most, length) = match self.length {
            Length::Static | Length::Known => (self.most % size, self.length),
            Length::AtMost => (size - 1, self.length),
            Length::Open(multiple) => (size - multiple.gcd(&size), Length::Open(multiple.gcd(&size))),
        };
        (most > 0).then_some(Extent { most, length, is_computed: length != Length::Static })
    }

    /// The nests of a peeled last tile. One that the sizes never leave is peeled all the same, and stays as it is.
    pub fn remainder(self, size: i64, nests: impl FnOnce(Extent) -> Vec<Nest>) -> Option<Vec<Nest>> {
        self.rest(size).map(nests).or_else(|| (self.is_given() && size > 1).then(Vec::new))
    }

    /// A tile of this size in a loop that is not peeled.
    pub fn share(self, size: i64) -> Extent {
        let length = match (self.length, self.rest(size)) {
            _ if size == 1 => Length::Static,
            (Length::Static, None) => Length::Static,
            (Length::Static | Length::AtMost, _) => Length::AtMost,
            (Length::Known | Length::Open(_), None) => Length::Known,
            (Length::Known, Some(rest)) => Length::Open(rest.most.gcd(&size)),
            (Length::Open(_), Some(rest)) => rest.length,
        };
        Extent { most: size, length, is_computed: false }
    }
}

/// The step of an [`opaque_loop`].
pub const ALL_AT_ONCE: i64 = i32::MAX as i64;

/// A loop of one trip, in which a computed size is an `affine.min`. MLIR would merge any other arithmetic into the
/// sizes of tiles, and peeling would then not find that those are static.
pub fn opaque_loop(label: &str, sizes: Vec<i64>, kind: LoopKind, fused: Fused, body: Vec<Nest>) -> Action {
    let (label, prefetch, siblings) = (format!("all_{label}"), Prefetch::None, Vec::new());
    Action::Loop(Loop { label, sizes, kind, prefetch, fused, siblings, body, remainder: None })
}

/// The bounds of some extents, if any is dynamic.
pub fn masked(extents: &[Extent]) -> Option<Vec<i64>> {
    let is_dynamic = extents.iter().any(|extent| extent.length != Length::Static);
    is_dynamic.then(|| extents.iter().map(|extent| extent.most).collect())
}

/// An op that has no loops of its own yet.
#[derive(Clone)]
pub struct Pending {
    pub op: OpId,
    pub node: Rc<Node>,
    /// Each of its loops, in terms of those of the [`Site`].
    pub loops: Vec<Linear>,
    pub side: Side,
}

#[derive(Clone)]
pub struct Site {
    /// Producers first. Loops are made from the last.
    pub ops: Vec<Pending>,
    /// The op whose loops the recipe speaks of.
    pub anchor: OpId,
    pub extents: Vec<Extent>,
    pub tile: Tile,
}

impl Site {
    pub fn root(&self) -> &Pending {
        self.ops.last().expect("a site has ops")
    }

    pub fn anchor(&self) -> &Pending {
        self.ops.iter().find(|pending| pending.op == self.anchor).expect("the anchor is in the site")
    }

    pub fn extents_of(&self, op: &Pending) -> Vec<Extent> {
        op.loops.iter().map(|index| Extent::spanned(index, &self.extents)).collect()
    }

    pub fn with_extent(&self, dim: usize, extent: Extent) -> Site {
        let mut inner = self.clone();
        inner.extents[dim] = extent;
        inner
    }

    pub fn on_side(&self, side: Side) -> Vec<Pending> {
        self.ops.iter().filter(|pending| pending.side == side).cloned().collect()
    }

    /// Tile sizes for the root, from one for each of the site's loops.
    pub fn sizes(&self, size: impl Fn(usize) -> i64) -> Vec<i64> {
        self.root().loops.iter().map(|index| index.as_input().map_or(0, &size)).collect()
    }

    pub fn fused(&self) -> Fused {
        Fused::among(&self.ops.iter().map(|pending| (pending.op, &*pending.node)).collect::<Vec<_>>(), self.root().op)
    }
}
