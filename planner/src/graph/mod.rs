//! What the generator knows of a payload: its structured ops, with their loops, indexing maps and uses.

pub mod canonical;
pub mod layers;
mod read;
pub mod winograd;

pub use read::{inner_reshapes, node_ops};

use sched_ir::{Element, Linear, MadeInput, Place};
use serde::{Deserialize, Serialize};

/// A position in [`Graph::nodes`].
pub type NodeId = usize;

/// The structured ops and the pads of a function, in the order in which `transform.structured.match` finds them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Graph {
    /// The function's name.
    pub function: String,
    /// What had to be taken apart to give these nodes.
    pub composites: Vec<Composite>,
    /// Producers come before their users.
    pub nodes: Vec<Node>,
    /// Those that are a [`winograd::CONVOLUTION`].
    pub convolutions: Vec<NodeId>,
    /// Whether it is one of the [`layers`] of a larger function.
    pub is_layer: bool,
    /// How many parts the loop of the canonical form takes it through, if it has one.
    pub parts: Option<i64>,
    /// Whether it expands or collapses the shape of a memref.
    pub reshapes_buffers: bool,
    /// The live work that no schedule will touch: its place, and why.
    pub unscheduled: Vec<(Place, String)>,
}

/// A kind of op that is first rewritten into structured ones. Stored trials hold hashes of these, so new ones go last.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Composite {
    /// Calls of other functions, which are inlined.
    Calls,
    /// For each [`winograd::CONVOLUTION`]: how it is computed, unless that is directly.
    Winograd(Vec<Option<winograd::Convolution>>),
    /// `linalg.softmax`.
    Softmax,
    /// `linalg.pack`.
    Pack,
    /// `linalg.unpack`.
    Unpack,
    /// Arithmetic on whole tensors.
    Arithmetic,
    /// Reshapes between structured ops, which then take on the finer shape.
    Reshapes,
    /// Like [`Composite::Calls`], but these functions of the harness stay as they are.
    CallsBesides(Vec<String>),
    /// Constants that stand for inputs, which must not be folded.
    Inputs(Vec<MadeInput>),
    /// Ops of the TOSA dialect.
    Tosa,
    /// All that the canonical form sees through.
    Canonical(canonical::Canonical),
}

/// One structured op, or a pad.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Node {
    /// A short name that no other node has, as in `matmul`.
    pub name: String,
    /// The trip count of each loop, at the largest sizes.
    pub extents: Vec<i64>,
    /// What is known of each.
    pub lengths: Vec<Length>,
    /// Whether a dynamic one is the result of arithmetic.
    pub has_computed_length: bool,
    /// For each loop, whether it is a reduction.
    pub reductions: Vec<bool>,
    /// The operands that are only read.
    pub inputs: Vec<Access>,
    /// Each is indexed by all of the parallel loops.
    pub outputs: Vec<Access>,
    /// Whether anything but a node uses a result.
    pub escapes: bool,
    /// Whether that is only the function's `return`.
    pub is_returned: bool,
    /// A bit for each argument of the function that the results depend on, modulo 64.
    pub arguments: u64,
    /// For a pad, the wider of its two borders on each axis.
    pub padding: Option<Vec<i64>>,
    /// The number of instructions in one iteration. A multiply-add is one, and a copy none.
    pub cost: usize,
    /// Whether the order of a reduction's terms matters only for rounding.
    pub commutes: bool,
    /// Whether it adds up the products of its two inputs.
    pub multiplies: bool,
    /// What can soundly be done with it.
    pub support: Support,
    /// Whether it works on memrefs, which cannot be packed or given partial sums.
    pub on_buffers: bool,
}

/// What is known of a loop's trip count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Length {
    /// MLIR sees a static size.
    Static,
    /// MLIR sees a dynamic size, but the user has fixed it.
    Known,
    /// MLIR sees a dynamic size, which a loop around it bounds.
    AtMost,
    /// It is some multiple of this. The extent is only a hint: the schedule must be right for longer loops too.
    Open(i64),
}

/// What can soundly be done with an op.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Support {
    /// Nothing: its other fields may be empty.
    #[default]
    None,
    /// It can be tiled and fused, but not vectorized.
    Tile,
    /// The backend can select vector instructions for a tile.
    Select,
    /// MLIR can vectorize a tile.
    Vectorize,
}

/// How an op reads or writes an operand.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Access {
    /// The index on each axis, in terms of the op's loops.
    pub indices: Vec<Linear>,
    /// The operand's sizes.
    pub shape: Vec<i64>,
    /// The type of its elements.
    pub element: Element,
    /// The node that makes it, if one does.
    pub source: Option<Producer>,
    /// Whether it follows from weights alone. The backend then makes any copy of it at compile time.
    pub is_constant: bool,
}

/// The node's result that an operand is, or is a slice of.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Producer {
    /// The node.
    pub node: NodeId,
    /// Which of its results it is.
    pub result: usize,
    /// Where a slice starts on each axis.
    pub slice: Option<Vec<i64>>,
}

impl Composite {
    /// How it computes each convolution, if it is about those.
    pub fn convolutions(&self) -> &[Option<winograd::Convolution>] {
        if let Composite::Winograd(all) = self { all } else { &[] }
    }
}

impl Graph {
    fn transformed(&self) -> impl Iterator<Item = &winograd::Convolution> {
        self.composites.iter().flat_map(Composite::convolutions).flatten()
    }

    /// How its convolutions are computed.
    pub fn algorithm(&self) -> String {
        self.transformed().next().map_or("direct".to_owned(), |first| format!("winograd {}", first.tile))
    }

    /// The form that it is in, as the option of a choice.
    pub fn form(&self) -> String {
        match self.parts {
            Some(parts) => format!("canonical in {parts} parts"),
            None if self.is_canonical() => "canonical".to_owned(),
            None => canonical::AS_WRITTEN.to_owned(),
        }
    }

    /// Whether the function has been brought into the canonical form.
    pub fn is_canonical(&self) -> bool {
        self.composites.iter().any(|composite| matches!(composite, Composite::Canonical(_)))
    }

    /// Its instructions on single elements, roughly.
    pub fn cost(&self) -> f64 {
        self.nodes.iter().map(Node::work).chain(self.transformed().map(winograd::Convolution::cost)).sum()
    }
}

impl Access {
    /// Whether the access moves with this loop.
    pub fn uses(&self, dim: usize) -> bool {
        self.indices.iter().any(|index| index.factor(dim) != 0)
    }

    /// Whether this loop is in no index with another, or with a stride.
    pub fn is_plain_in(&self, dim: usize) -> bool {
        let mut moving = self.indices.iter().filter(|index| index.factor(dim) != 0);
        moving.next().is_none_or(|index| index.as_input().is_some()) && moving.next().is_none()
    }

    /// How many elements the access moves in memory for one step of this loop.
    pub fn stride(&self, dim: usize) -> i64 {
        self.indices.iter().zip(&self.shape).fold(0, |stride, (index, size)| stride * size + index.factor(dim))
    }

    /// The loop of each axis, if each has one of its own.
    pub fn dims(&self) -> Option<Vec<usize>> {
        self.indices.iter().map(|index| index.as_input().filter(|dim| self.is_plain_in(*dim))).collect()
    }

    /// The bytes that a block of iterations of these sizes touches.
    pub fn footprint(&self, sizes: &[i64]) -> i64 {
        self.indices.iter().map(|index| index.span(sizes)).product::<i64>() * self.element.bytes() as i64
    }

    /// The node that makes the operand, if one does.
    pub fn producer(&self) -> Option<NodeId> {
        self.source.as_ref().map(|source| source.node)
    }
}

impl Node {
    /// Whether any loop is a reduction.
    pub fn is_reduction(&self) -> bool {
        self.reductions.contains(&true)
    }

    /// The first output.
    pub fn output(&self) -> &Access {
        &self.outputs[0]
    }

    /// The inputs, then the outputs.
    pub fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.inputs.iter().chain(&self.outputs)
    }

    /// The reduction loops, or the parallel ones.
    pub fn dims(&self, reductions: bool) -> Vec<usize> {
        (0..self.extents.len()).filter(|dim| self.reductions[*dim] == reductions).collect()
    }

    /// How many iterations read each element of an operand.
    pub fn reuse(&self, access: &Access) -> i64 {
        (0..self.extents.len()).filter(|dim| !access.uses(*dim)).map(|dim| self.extents[dim]).product()
    }

    /// The loop of more than one trip along which an operand is contiguous.
    pub fn contiguous(&self, access: &Access) -> Option<usize> {
        (0..self.extents.len()).find(|dim| self.extents[*dim] > 1 && access.stride(*dim) == 1)
    }

    /// The instructions on single elements in all iterations, with a move counted as one.
    pub fn work(&self) -> f64 {
        self.extents.iter().map(|extent| *extent as f64).product::<f64>() * self.cost.max(1) as f64
    }
}
