//! The inside of one loop body: the ops that have no loops of their own yet, and how long their loops still are.

use super::groups::Side;
use super::tiles::Tile;
use crate::graph::Node;
use crate::schedule::plan::{Fused, OpId};
use sched_interpreter::ir::Linear;

/// The trip count of a loop inside the current tile.
#[derive(Clone, Copy, PartialEq)]
pub struct Extent {
    pub most: i64,
    /// Whether MLIR sees it as a dynamic size, which may be less.
    pub dynamic: bool,
}

impl Extent {
    pub fn fixed(most: i64) -> Extent {
        Extent { most, dynamic: false }
    }

    /// How far an index ranges over loops of these extents.
    pub fn spanned(index: &Linear, extents: &[Extent]) -> Extent {
        let most = index.span(&extents.iter().map(|extent| extent.most).collect::<Vec<_>>());
        Extent {
            most,
            dynamic: extents.iter().enumerate().any(|(dim, extent)| extent.dynamic && index.factor(dim) != 0),
        }
    }

    /// The last tile, if tiles of this size may leave a partial one.
    pub fn rest(self, size: i64) -> Option<Extent> {
        let most = if self.dynamic { size - 1 } else { self.most % size };
        (most > 0).then_some(Extent { most, ..self })
    }
}

/// The bounds of some extents, if any is dynamic.
pub fn masked(extents: &[Extent]) -> Option<Vec<i64>> {
    extents.iter().any(|extent| extent.dynamic).then(|| extents.iter().map(|extent| extent.most).collect())
}

/// An op that has no loops of its own yet.
#[derive(Clone)]
pub struct Pending {
    pub op: OpId,
    pub node: Node,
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
        Fused::among(&self.ops.iter().map(|pending| (pending.op, &pending.node)).collect::<Vec<_>>(), self.root().op)
    }
}
