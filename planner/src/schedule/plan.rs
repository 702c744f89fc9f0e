//! A schedule as a tree of loop nests.
//!
//! Each nest belongs to one op. A loop over that op also takes in every producer that has no nest of its
//! own yet, so the order of the nests decides what is fused: an op that already has loops stays where it is.

use crate::graph::{Composite, Node, NodeId};

/// An op that a plan refers to: a node of the graph or, numbered after those, one that the plan makes.
pub type OpId = NodeId;

/// The loops of a whole function.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Plan {
    /// A name for each op.
    pub names: Vec<String>,
    /// How many of those are nodes of the graph.
    pub node_count: usize,
    /// The function's name.
    pub function: String,
    /// What is taken apart first.
    pub composites: Vec<Composite>,
    /// Whether accumulators in memrefs are kept in registers across their loops.
    pub hoists_transfers: bool,
    /// Whether any op has a size that depends on the arguments.
    pub is_dynamic: bool,
    /// The ops that have several results.
    pub several_results: Vec<OpId>,
    /// The ops that are pads.
    pub pads: Vec<OpId>,
    /// The outermost nests, in the order in which they are made.
    pub nests: Vec<Nest>,
    /// If it was joined from layers: the nests of each, which come after the others and depend on no other layer's.
    /// Its pads then lie between layers, and have no numbers.
    pub layers: Vec<Vec<Nest>>,
}

/// What happens to one op, and to the producers that it takes in.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Nest {
    /// The op.
    pub op: OpId,
    /// What is done to it.
    pub action: Action,
}

/// One step on an op.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// Tiles the op, with a size for each of its loops: 0 leaves one whole.
    Loop(Loop),
    /// Accumulates one reduction loop in partial sums, one for each lane or thread, which are added up afterwards.
    PartialSums(PartialSums),
    /// Gives inputs a layout of their own.
    Pack(Pack),
    /// Puts the op's loops in this order.
    Interchange(Vec<usize>),
    /// Turns the op into vector ops.
    Vectorize {
        /// The bounds of its sizes, if those are dynamic.
        masked: Option<Vec<i64>>,
    },
    /// Has the backend select vector instructions for the op, whose loops are at most this long.
    Select(Vec<i64>),
    /// Keeps this result of an op out of the loops of its users.
    Isolate(usize),
    /// Turns a pad into a fill and an insertion.
    Unpad,
}

/// A loop over tiles of an op.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Loop {
    /// What the loop runs over, for the names of handles.
    pub label: String,
    /// A tile size for each of the op's loops. 0 leaves one whole.
    pub sizes: Vec<i64>,
    /// Other ops with their sizes, whose like loops are merged with this one. They are tiled first, in this order.
    pub siblings: Vec<(OpId, Vec<i64>)>,
    /// How its iterations run.
    pub kind: LoopKind,
    /// The producers that it takes in.
    pub fused: Fused,
    /// What it fetches ahead.
    pub prefetch: Prefetch,
    /// What happens in a full tile.
    pub body: Vec<Nest>,
    /// If the last, partial tile is peeled off: what happens in it.
    pub remainder: Option<Vec<Nest>>,
}

/// Which slices of the next iteration a loop fetches ahead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Prefetch {
    /// Nothing.
    None,
    /// The slices that it only reads.
    Reads,
    /// Also the slices that it writes.
    All,
}

/// The producers that a loop takes in.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fused {
    /// Producers first.
    pub ops: Vec<OpId>,
    /// Whether one is read twice, and so is copied twice.
    pub repeats: bool,
    /// Whether one is read through a slice.
    pub sliced: bool,
}

impl Fused {
    /// All of some ops but the one that is tiled.
    pub fn among(all: &[(OpId, &Node)], tiled: OpId) -> Fused {
        let ops: Vec<_> = all.iter().map(|(op, _)| *op).filter(|op| *op != tiled).collect();
        let sources = all.iter().flat_map(|(_, node)| node.accesses()).filter_map(|access| access.source.as_ref());
        let sources: Vec<_> = sources.filter(|source| all.iter().any(|(op, _)| *op == source.node)).collect();
        let repeats = ops.iter().any(|op| sources.iter().filter(|source| source.node == *op).count() > 1);
        Fused { repeats, sliced: sources.iter().any(|source| source.slice.is_some()), ops }
    }
}

/// How the iterations of a loop run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LoopKind {
    /// An `scf.forall`.
    Threads,
    /// An `scf.for`.
    Serial,
    /// A serial loop around several nests. Those that do not depend on it move out.
    Shared,
    /// A loop of one trip, whose only purpose is fusion.
    Once,
    /// A serial loop that keeps its accumulator in registers, and is then unrolled.
    Accumulate {
        /// The unroll factor.
        unroll: i64,
    },
}

/// A reduction loop whose terms go into several sums.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PartialSums {
    /// The loop over the sums. Its body treats `partial` as the op.
    pub over: Loop,
    /// The op that adds a term to each sum.
    pub partial: OpId,
    /// For each result, the bounds of the sums' sizes, if those are dynamic.
    pub masked: Vec<Option<Vec<i64>>>,
}

/// Packing a reduction loop gives each input that it indexes a transposing producer, and the op a last
/// loop over the terms of a pack. A later nest on such a producer makes it a real copy.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pack {
    /// The number of terms in a pack, for each of the op's loops. 0 leaves one as it is.
    pub sizes: Vec<i64>,
    /// The inputs that the packed loop indexes.
    pub inputs: Vec<PackedInput>,
}

/// What packing does to one input.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PackedInput {
    /// Its position among the op's operands.
    pub operand: usize,
    /// The new order of its axes, if that changes.
    pub order: Option<Vec<usize>>,
    /// The producer, unless it moves nothing and so folds away.
    pub transpose: Option<OpId>,
}
