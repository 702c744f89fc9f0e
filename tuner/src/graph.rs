//! What the generator knows of a payload: its structured ops, with their loops, indexing maps and uses.

use sched_backend::Element;
use sched_interpreter::ir::{Linear, Op, Structure, Value};
use serde::{Deserialize, Serialize};

/// A position in [`Graph::nodes`].
pub type NodeId = usize;

/// The structured ops of a function, in the order in which `transform.structured.match` finds them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Graph {
    pub function: String,
    pub nodes: Vec<Node>,
}

/// One structured op.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Node {
    /// A short name that no other node has, as in `matmul`.
    pub name: String,
    /// The trip count of each loop.
    pub extents: Vec<i64>,
    /// For each loop, whether it is a reduction.
    pub reductions: Vec<bool>,
    pub inputs: Vec<Access>,
    pub output: Access,
    /// How many uses the result has, of any kind.
    pub uses: usize,
    /// The number of instructions in one iteration. A multiply-add is one.
    pub cost: usize,
    pub support: Support,
    /// Whether it works on memrefs, which cannot be packed or given partial sums.
    pub on_buffers: bool,
}

/// What MLIR can soundly do with an op.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Support {
    /// Nothing: its other fields may be empty.
    None,
    Tile,
    Vectorize,
}

/// How an op reads or writes an operand.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Access {
    /// The index on each axis, in terms of the op's loops.
    pub indices: Vec<Linear>,
    /// The operand's sizes.
    pub shape: Vec<i64>,
    pub element: Element,
    /// The node whose result the operand is.
    pub producer: Option<NodeId>,
}

impl Access {
    /// Whether the access moves with this loop.
    pub fn uses(&self, dim: usize) -> bool {
        self.indices.iter().any(|index| index.factors.get(dim).is_some_and(|factor| *factor != 0))
    }

    /// How many elements the access moves in memory for one step of this loop.
    pub fn stride(&self, dim: usize) -> i64 {
        self.indices
            .iter()
            .zip(&self.shape)
            .fold(0, |stride, (index, size)| stride * size + index.factors.get(dim).unwrap_or(&0))
    }

    /// The loop of each axis, if each has just one.
    pub fn dims(&self) -> Option<Vec<usize>> {
        self.indices.iter().map(Linear::as_input).collect()
    }
}

impl Node {
    pub fn is_reduction(&self) -> bool {
        self.reductions.contains(&true)
    }

    /// The inputs, then the output.
    pub fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.inputs.iter().chain([&self.output])
    }
}

impl Graph {
    pub fn of(function: Op) -> Graph {
        let ops: Vec<_> = function.walk_inside_out().into_iter().filter_map(|op| Some((op, op.structure()?))).collect();
        let id_of = |value: Value| ops.iter().position(|(op, _)| Some(*op) == value.def());
        let mut nodes: Vec<Node> = Vec::new();
        for (op, structure) in &ops {
            let stem = stem(*op);
            let numbered = (2..).map(|number| format!("{stem}{number}"));
            let mut names = [stem.to_owned()].into_iter().chain(numbered);
            let name = names.find(|name| nodes.iter().all(|node| node.name != *name)).expect("numbers do not run out");
            let top_level = op.parent() == Some(function);
            let node = describe(*op, structure, &name, &id_of).filter(|_| top_level).unwrap_or_else(|| opaque(name));
            nodes.push(Node { uses: op.results().iter().map(|result| result.uses().len()).sum(), ..node });
        }
        Graph { function: function.text("sym_name").unwrap_or_default().to_owned(), nodes }
    }
}

/// Names a generic op after the last thing that it computes.
fn stem(op: Op) -> &'static str {
    let last = op.body().and_then(|body| body.yielded().first()?.def()).filter(|_| op.is("linalg.generic"));
    last.unwrap_or(op).name().rsplit('.').next().unwrap_or_default()
}

fn opaque(name: String) -> Node {
    let output = Access { indices: Vec::new(), shape: Vec::new(), element: Element::F32, producer: None };
    Node {
        name,
        extents: Vec::new(),
        reductions: Vec::new(),
        inputs: Vec::new(),
        output,
        uses: 0,
        cost: 0,
        support: Support::None,
        on_buffers: false,
    }
}

fn describe(op: Op, structure: &Structure, name: &str, id_of: &dyn Fn(Value) -> Option<NodeId>) -> Option<Node> {
    let access = |(operand, map): (&Value, &sched_interpreter::ir::AffineMap)| {
        let (shape, element) = (operand.ty().static_shape()?, Element::of(operand.ty())?);
        Some(Access { indices: map.linear()?, shape, element, producer: id_of(*operand) })
    };
    let mut inputs = structure.operands.iter().zip(&structure.maps).map(access).collect::<Option<Vec<_>>>()?;
    let output = inputs.pop().filter(|_| inputs.len() == structure.input_count)?;
    let extents: Vec<i64> = structure.extents().into_iter().collect::<Option<_>>()?;
    // MLIR takes the slice for a tile from the indices at its corners, which needs them to grow from zero.
    let grows = |index: &Linear| index.offset == 0 && index.factors.iter().all(|factor| *factor >= 0);
    let written = output.dims().filter(|dims| distinct(dims))?;
    let consistent = (0..extents.len()).all(|dim| structure.reductions[dim] != written.contains(&dim));
    if !consistent || extents.contains(&0) || !inputs.iter().flat_map(|input| &input.indices).all(grows) {
        return None;
    }
    let body = op.body()?.ops_before_terminator();
    let on_buffers = op.results().is_empty();
    if on_buffers && !is_whole_argument_each(structure) {
        return None;
    }
    let permutations = inputs.iter().all(|input| input.dims().is_some_and(|dims| distinct(&dims)));
    let lanewise = body.iter().all(|op| matches!(op.dialect(), "arith" | "math") || op.is("linalg.index"));
    let reduces = structure.reductions.contains(&true);
    let vectorizes = permutations && lanewise && (!reduces || sched_interpreter::body::combiner(op, 0).is_some());
    let arithmetic = body.iter().filter(|op| op.operands().len() > 1 || op.dialect() == "math").count();
    let fused = usize::from(body.iter().any(|op| op.is("arith.mulf")) && body.iter().any(|op| op.is("arith.addf")));
    Some(Node {
        name: name.to_owned(),
        extents,
        reductions: structure.reductions.clone(),
        inputs,
        output,
        uses: 0,
        on_buffers,
        cost: (arithmetic - fused).max(1),
        support: if vectorizes { Support::Vectorize } else { Support::Tile },
    })
}

fn distinct<T: PartialEq>(items: &[T]) -> bool {
    items.iter().enumerate().all(|(position, item)| !items[..position].contains(item))
}

/// Whether no input of an op on buffers can overlap its output.
fn is_whole_argument_each(structure: &Structure) -> bool {
    let is_whole = |value: &Value| !value.ty().is_memref() || value.def().is_none_or(|op| op.is("memref.alloc"));
    let (output, inputs) = structure.operands.split_last().expect("there is an output");
    structure.operands.iter().all(is_whole) && !inputs.contains(output)
}
