//! A schedule as a tree of loop nests.
//!
//! Each nest belongs to one op. A loop over that op also takes in every producer that has no nest of its
//! own yet, so the order of the nests decides what is fused: an op that already has loops stays where it is.

use crate::graph::NodeId;

/// An op that a plan refers to: a node of the graph or, numbered after those, one that the plan makes.
pub type OpId = NodeId;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Plan {
    /// A name for each op.
    pub names: Vec<String>,
    /// How many of those are nodes of the graph.
    pub node_count: usize,
    pub function: String,
    /// Whether any op works on memrefs.
    pub on_buffers: bool,
    pub nests: Vec<Nest>,
}

/// What happens to one op, and to the producers that it takes in.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Nest {
    pub op: OpId,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// Tiles the op, with a size for each of its loops: 0 leaves one whole.
    Loop(Loop),
    /// Accumulates one reduction loop in `lanes` partial sums, which are added up afterwards.
    PartialSums(PartialSums),
    /// Gives inputs a layout of their own.
    Pack(Pack),
    /// Puts the op's loops in this order.
    Interchange(Vec<usize>),
    /// Turns the op into vector ops. If its sizes are dynamic, these are their bounds.
    Vectorize { masked: Option<Vec<i64>> },
    /// Keeps an op that cannot be tiled out of the loops of its users.
    Isolate,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Loop {
    /// What the loop runs over, for the names of handles.
    pub label: String,
    pub sizes: Vec<i64>,
    pub kind: LoopKind,
    /// The producers that it takes in.
    pub fused: Vec<OpId>,
    pub body: Vec<Nest>,
    /// If the last, partial tile is peeled off: what happens in it.
    pub remainder: Option<Vec<Nest>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LoopKind {
    /// An `scf.forall`.
    Threads,
    Serial,
    /// A serial loop that keeps its accumulator in registers, and is then unrolled.
    Accumulate {
        unroll: i64,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PartialSums {
    /// The loop over the sums. Its body treats `partial` as the op.
    pub over: Loop,
    /// The op that adds a term to each sum.
    pub partial: OpId,
    /// The bounds of the sums' sizes, if those are dynamic.
    pub masked: Option<Vec<i64>>,
}

/// Packing a reduction loop in tiles of one gives each input that it indexes a transposing producer, and
/// the op a last loop of one trip. A later nest on such a producer makes it a real copy.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pack {
    pub sizes: Vec<i64>,
    pub inputs: Vec<PackedInput>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PackedInput {
    pub operand: usize,
    /// The new order of its axes, if that changes.
    pub order: Option<Vec<usize>>,
    /// The producer, unless it moves nothing and so folds away.
    pub transpose: Option<OpId>,
}
