//! What the generator knows of a payload: its structured ops, with their loops, indexing maps and uses.

use sched_backend::{Element, is_lanewise};
use sched_interpreter::body::combiner;
use sched_interpreter::ir::{AffineMap, Linear, Op, Structure, Value};
use serde::{Deserialize, Serialize};

/// A position in [`Graph::nodes`].
pub type NodeId = usize;

/// The instructions that a `math` function or a division takes, roughly.
const FUNCTION_COST: usize = 10;

/// The structured ops of a function, in the order in which `transform.structured.match` finds them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Graph {
    pub function: String,
    /// What had to be taken apart to give these nodes.
    pub composites: Vec<Composite>,
    pub nodes: Vec<Node>,
}

/// An op that stands for several structured ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Composite {
    Softmax,
    Pack,
    Unpack,
}

impl Composite {
    pub fn name(self) -> &'static str {
        match self {
            Composite::Softmax => "linalg.softmax",
            Composite::Pack => "linalg.pack",
            Composite::Unpack => "linalg.unpack",
        }
    }

    /// The kinds that `function` holds.
    pub fn all_in(function: Op) -> Vec<Composite> {
        [Composite::Softmax, Composite::Pack, Composite::Unpack]
            .into_iter()
            .filter(|kind| !function.find_all(kind.name()).is_empty())
            .collect()
    }
}

/// One structured op.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Node {
    /// A short name that no other node has, as in `matmul`.
    pub name: String,
    /// The trip count of each loop.
    pub extents: Vec<i64>,
    /// For each loop, whether it is a reduction.
    pub reductions: Vec<bool>,
    pub inputs: Vec<Access>,
    /// Each is indexed by all of the parallel loops.
    pub outputs: Vec<Access>,
    /// Whether anything but a node uses a result.
    pub escapes: bool,
    /// The number of instructions in one iteration. A multiply-add is one, and a copy none.
    pub cost: usize,
    /// Whether the order of a reduction's terms matters only for rounding.
    pub commutes: bool,
    /// Whether it adds up the products of its two inputs.
    pub multiplies: bool,
    pub support: Support,
    /// Whether it works on memrefs, which cannot be packed or given partial sums.
    pub on_buffers: bool,
}

/// What can soundly be done with an op.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Support {
    /// Nothing: its other fields may be empty.
    #[default]
    None,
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
    pub element: Element,
    pub source: Option<Source>,
}

/// The node's result that an operand is, or is a slice of.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Source {
    pub node: NodeId,
    pub result: usize,
    /// Where a slice starts on each axis.
    pub slice: Option<Vec<i64>>,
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

    pub fn producer(&self) -> Option<NodeId> {
        self.source.as_ref().map(|source| source.node)
    }
}

impl Node {
    pub fn is_reduction(&self) -> bool {
        self.reductions.contains(&true)
    }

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

impl Graph {
    pub fn of(function: Op, composites: Vec<Composite>) -> Graph {
        let ops: Vec<_> = function.walk_inside_out().into_iter().filter_map(|op| Some((op, op.structure()?))).collect();
        let source_of = |value: Value| {
            let (whole, slice) = behind_slices(value);
            let node = ops.iter().position(|(op, _)| Some(*op) == whole.def())?;
            Some(Source { node, result: whole.position(), slice })
        };
        let mut nodes: Vec<Node> = Vec::new();
        for (op, structure) in &ops {
            let stem = stem(*op);
            let numbered = (2..).map(|number| format!("{stem}{number}"));
            let mut names = [stem.to_owned()].into_iter().chain(numbered);
            let name = names.find(|name| nodes.iter().all(|node| node.name != *name)).expect("numbers do not run out");
            let scheduled = op.parent() == Some(function) && !is_background(*op);
            nodes.push(Node { name, ..describe(*op, structure, &source_of).filter(|_| scheduled).unwrap_or_default() });
        }
        let known: Vec<_> =
            ops.iter().zip(&nodes).filter(|(_, node)| node.support > Support::None).map(|(op, _)| op.0).collect();
        for ((op, _), node) in ops.iter().zip(&mut nodes) {
            node.escapes = op.results().is_empty() || op.results().into_iter().any(|result| escapes(result, &known));
        }
        Graph { function: function.text("sym_name").unwrap_or_default().to_owned(), composites, nodes }
    }
}

/// Where a slice starts, if it is static, keeps every axis and skips nothing.
fn box_start(op: Op) -> Option<Vec<i64>> {
    let same_rank =
        op.is("tensor.extract_slice") && op.operand(0).ty().shape().len() == op.result(0).ty().shape().len();
    let ranges = same_rank.then(|| op.slice_ranges())?.into_iter();
    ranges.map(|[start, _, step]| start.constant().filter(|_| step.constant() == Some(1))).collect()
}

fn behind_slices(value: Value) -> (Value, Option<Vec<i64>>) {
    let Some((slice, start)) = value.def().and_then(|op| Some((op, box_start(op)?))) else { return (value, None) };
    let (whole, outer) = behind_slices(slice.operand(0));
    let moved = start.iter().enumerate().map(|(axis, at)| at + outer.as_ref().map_or(0, |outer| outer[axis]));
    (whole, Some(moved.collect()))
}

fn escapes(value: Value, nodes: &[Op]) -> bool {
    let leaves =
        |user: Op| if box_start(user).is_some() { escapes(user.result(0), nodes) } else { !nodes.contains(&user) };
    value.users().into_iter().any(leaves)
}

/// Whether this is the fill of a pad. The backend fills only the border.
fn is_background(op: Op) -> bool {
    let uses = op.results().first().map(|result| result.uses()).unwrap_or_default();
    op.is("linalg.fill") && matches!(uses[..], [(user, 1)] if user.is("tensor.insert_slice"))
}

/// Names a generic op after the last thing that it computes.
fn stem(op: Op) -> &'static str {
    let last = op.body().and_then(|body| body.yielded().first()?.def()).filter(|_| op.is("linalg.generic"));
    last.unwrap_or(op).name().rsplit('.').next().unwrap_or_default()
}

fn describe(op: Op, structure: &Structure, source_of: &dyn Fn(Value) -> Option<Source>) -> Option<Node> {
    let access = |(operand, map): (&Value, &AffineMap)| {
        let (shape, element) = (operand.ty().static_shape()?, Element::of(operand.ty())?);
        Some(Access { indices: map.linear()?, shape, element, source: source_of(*operand) })
    };
    let mut inputs = structure.operands.iter().zip(&structure.maps).map(access).collect::<Option<Vec<_>>>()?;
    let outputs = inputs.split_off(structure.input_count);
    let extents: Vec<i64> = structure.extents().into_iter().collect::<Option<_>>()?;
    // MLIR takes the slice for a tile from the indices at its corners, which needs them to grow from zero.
    let grows = |index: &Linear| index.offset == 0 && index.factors.iter().all(|factor| *factor >= 0);
    let is_consistent = |output: &Access| {
        output.dims().is_some() && (0..extents.len()).all(|dim| structure.reductions[dim] != output.uses(dim))
    };
    let on_buffers = op.results().is_empty();
    if outputs.is_empty()
        || !outputs.iter().all(is_consistent)
        || extents.contains(&0)
        || !inputs.iter().flat_map(|input| &input.indices).all(grows)
        || (on_buffers && !is_whole_argument_each(structure))
    {
        return None;
    }
    let commutes = (0..outputs.len()).all(|output| combiner(op, output).is_some());
    let permutations = inputs.iter().all(|input| input.dims().is_some());
    let support = match () {
        () if !is_lanewise(op) => Support::Tile,
        () if permutations && (commutes || !structure.reductions.contains(&true)) && !is_convolution(op) => {
            Support::Vectorize
        }
        () if structure.reductions.contains(&false) => Support::Select,
        () => Support::Tile,
    };
    let multiplies = inputs.len() == 2 && outputs.len() == 1 && adds_products(op);
    let (reductions, cost) = (structure.reductions.clone(), cost(op));
    Some(Node {
        extents,
        reductions,
        inputs,
        outputs,
        on_buffers,
        commutes,
        multiplies,
        cost,
        support,
        ..Node::default()
    })
}

/// MLIR's vectorizer knows these by their name, even where a window of one has left plain indices.
fn is_convolution(op: Op) -> bool {
    op.attr("strides").is_some() || op.name().contains("conv")
}

fn adds_products(op: Op) -> bool {
    let product =
        combiner(op, 0).filter(|(add, _)| add.name().starts_with("arith.add")).and_then(|(_, term)| term.def());
    let is_input = |factor: &Value| {
        factor.def().is_none_or(|op| op.name().starts_with("arith.ext") && op.operand(0).def().is_none())
    };
    product.is_some_and(|product| product.name().starts_with("arith.mul") && product.operands().iter().all(is_input))
}

fn cost(op: Op) -> usize {
    let body = op.body().map(|body| body.ops_before_terminator()).unwrap_or_default();
    let each = |inner: &Op| match inner.name() {
        "math.absf" | "math.absi" | "math.fma" => 1,
        name if name.starts_with("math.") || name.contains("div") || name.contains("rem") => FUNCTION_COST,
        _ => usize::from(inner.operands().len() > 1),
    };
    let holds = |stem: &str| body.iter().any(|inner| inner.name().starts_with(stem));
    body.iter().map(each).sum::<usize>() - usize::from(holds("arith.mul") && holds("arith.add"))
}

/// Whether no input of an op on buffers can overlap an output.
fn is_whole_argument_each(structure: &Structure) -> bool {
    let is_whole = |value: &Value| !value.ty().is_memref() || value.def().is_none_or(|op| op.is("memref.alloc"));
    let operands = &structure.operands;
    operands.iter().all(is_whole)
        && (structure.input_count..operands.len()).all(|at| !operands[..at].contains(&operands[at]))
}
