//! Reads a graph from a function.

use super::layers::LAYER;
use super::winograd::CONVOLUTION;
use super::{Access, Composite, Graph, Length, Node, Producer, Support};
use sched_ir::body::combiner;
use sched_ir::memory::buffer_of;
use sched_ir::{
    ARGUMENTS_OVERLAP, AffineMap, Constants, Dimensions, Element, Linear, Op, OpName, PARTS, Structure, Value,
    is_lanewise, is_work, ops, unneeded_ops,
};
use std::collections::{HashMap, HashSet};

/// The instructions that a `math` function or a division takes, roughly.
const FUNCTION_COST: usize = 10;
/// Those that round a result to `bf16` and widen it again.
const ROUNDING_COST: usize = 5;
const BUFFER_RESHAPES: [OpName; 2] = [ops::MEMREF_EXPAND_SHAPE, ops::MEMREF_COLLAPSE_SHAPE];

/// How many reshapes stand between two structured ops of `function`.
pub fn inner_reshapes(function: Op) -> usize {
    let is_structured = |op: Op| op.structure().is_some();
    let is_inner = |op: &Op| {
        matches!(op.name(), ops::TENSOR_EXPAND_SHAPE | ops::TENSOR_COLLAPSE_SHAPE)
            && op.operand(0).def().is_some_and(is_structured)
            && op.result(0).users().into_iter().any(is_structured)
    };
    function.walk().into_iter().filter(is_inner).count()
}

/// The op of each node of a function's graph.
pub fn node_ops(function: Op) -> Vec<Op> {
    function.walk_inside_out().into_iter().filter(|op| op.is(ops::TENSOR_PAD) || op.structure().is_some()).collect()
}

impl Graph {
    /// Reads `function`, to which the steps of `composites` have been applied.
    pub fn of(function: Op, composites: Vec<Composite>, dimensions: &mut Dimensions) -> Graph {
        let (ops, constants) = (node_ops(function), Constants::of(function));
        let ids: HashMap<_, _> = ops.iter().copied().zip(0..).collect();
        let source_of = |value: Value| {
            let (whole, slice) = behind_slices(value);
            Some(Producer { node: *ids.get(&whole.def()?)?, result: whole.position(), slice })
        };
        let parts = function.body_ops().into_iter().find(|op| op.attr(PARTS).is_some());
        let is_at_top = |op: Op| op.parent().is_some_and(|parent| parent == function || Some(parent) == parts);
        let dead: HashSet<_> = unneeded_ops(function).into_iter().collect();
        let (arguments, mut seen, mut nodes) = (arguments_behind(function), HashMap::new(), Vec::new());
        for op in &ops {
            let count = seen.entry(stem(*op)).and_modify(|count| *count += 1).or_insert(1);
            let name = if *count == 1 { stem(*op).to_owned() } else { format!("{}_{count}", stem(*op)) };
            // The backend computes these at compile time.
            let is_constant = op.results().first().is_some_and(|result| constants.is_worth_keeping(*result));
            let mut described = match op.structure() {
                _ if !is_at_top(*op) || is_background(*op) || is_constant || dead.contains(op) => None,
                Some(structure) => describe(*op, &structure, &source_of, dimensions),
                None => describe_pad(*op).filter(|_| source_of(op.operand(0)).is_none()),
            };
            for (input, value) in described.iter_mut().flat_map(|node| &mut node.inputs).zip(op.operands()) {
                input.is_constant = constants.is_worth_keeping(value);
            }
            let unknown = || Node { padding: op.is(ops::TENSOR_PAD).then(Vec::new), ..Node::default() };
            let arguments = arguments.get(op).copied().unwrap_or(0);
            nodes.push(Node { name, arguments, ..described.unwrap_or_else(unknown) });
        }
        let known = ops.iter().zip(&nodes).filter(|(_, node)| node.support > Support::None);
        let known: HashSet<_> = known.map(|(op, _)| *op).collect();
        for (op, node) in ops.iter().zip(&mut nodes) {
            let others: Vec<_> = op.results().into_iter().flat_map(|result| other_users(result, &known)).collect();
            // MLIR takes a call to have effects, so it would not erase an op with one after fusing a copy.
            node.escapes = op.results().is_empty() || !others.is_empty() || has_calls(*op);
            node.is_returned = !others.is_empty()
                && others.iter().all(|user| {
                    user.is(ops::FUNC_RETURN) && user.operands().iter().any(|value| value.def() == Some(*op))
                })
                && node.support > Support::None
                && node.padding.is_none();
        }
        let is_settled = |op: &Op| {
            let is_constant = op.results().first().is_some_and(|result| constants.is_worth_keeping(*result));
            known.contains(op) || dead.contains(op) || is_constant
        };
        let blocks = [function].into_iter().chain(parts).flat_map(Op::blocks);
        let left = blocks.flat_map(|block| block.ops()).filter(|op| !is_settled(op) && Some(*op) != parts);
        Graph {
            unscheduled: left.filter_map(|op| Some((op.place()?, why_unscheduled(op)?))).collect(),
            function: function.symbol_name().unwrap_or_default().to_owned(),
            composites,
            nodes,
            convolutions: (0..ops.len()).filter(|id| ops[*id].is(CONVOLUTION)).collect(),
            reshapes_buffers: function.walk().iter().any(|op| BUFFER_RESHAPES.contains(&op.name())),
            parts: parts.and_then(Op::trip_count),
            is_layer: function.attr(LAYER).is_some(),
        }
    }
}

fn has_calls(op: Op) -> bool {
    op.walk().iter().any(|inner| inner.attr("callee").is_some())
}

/// Why an op that is no node gets no schedule, unless it has too little work to need one.
fn why_unscheduled(op: Op) -> Option<String> {
    let is_loop =
        |op: &Op| matches!(op.dialect(), "scf" | "affine") && !op.blocks().is_empty() && !op.name().ends_with(".if");
    let why = match op.structure() {
        Some(structure) if structure.reductions.is_empty() || !is_work(op) => return None,
        Some(structure) if op.results().is_empty() && !is_apart(&structure) => "its output may overlap an input",
        Some(_) => "MLIR cannot tile its indexing maps or its types soundly",
        None if op.walk().iter().any(|inner| inner.structure().is_some()) => {
            "sched does not schedule inside loops or branches"
        }
        None if op.walk().iter().any(is_loop) => "sched schedules linalg ops, not plain loops",
        None if matches!(op.name(), ops::TENSOR_GENERATE | ops::TENSOR_GATHER | ops::CF_COND_BR) => {
            "it is no structured op"
        }
        None => return None,
    };
    Some(format!("`{}`: {why}", op.name()))
}

/// [`Node::arguments`] for each op at the top of `function`.
fn arguments_behind(function: Op) -> HashMap<Op, u64> {
    let mut bits = HashMap::new();
    for op in function.body().map_or_default(|body| body.ops()) {
        let of = |value: &Value| match value.def() {
            Some(producer) => bits.get(&producer).copied().unwrap_or(0),
            None => 1 << (value.position() % 64),
        };
        let own = op.operands().iter().map(of).fold(0, |all, one| all | one);
        bits.insert(op, own);
    }
    bits
}

/// Where a slice starts, if it is static, keeps every axis and skips nothing.
fn box_start(op: Op) -> Option<Vec<i64>> {
    let same_rank =
        op.is(ops::TENSOR_EXTRACT_SLICE) && op.operand(0).ty().shape().len() == op.result(0).ty().shape().len();
    let ranges = same_rank.then(|| op.slice_ranges())?.into_iter();
    ranges.map(|[start, _, step]| start.constant().filter(|_| step.constant() == Some(1))).collect()
}

fn behind_slices(value: Value) -> (Value, Option<Vec<i64>>) {
    let Some((slice, start)) = value.def().and_then(|op| Some((op, box_start(op)?))) else { return (value, None) };
    let (whole, outer) = behind_slices(slice.operand(0));
    let moved = start.iter().enumerate().map(|(axis, at)| at + outer.as_ref().map_or(0, |outer| outer[axis]));
    (whole, Some(moved.collect()))
}

/// The users of a value and of its slices that are not among `nodes`.
fn other_users(value: Value, nodes: &HashSet<Op>) -> Vec<Op> {
    let through = |user: Op| if box_start(user).is_some() { other_users(user.result(0), nodes) } else { vec![user] };
    value.users().into_iter().filter(|user| !nodes.contains(user)).flat_map(through).collect()
}

/// Whether this is the fill of a pad. The backend fills only the border.
fn is_background(op: Op) -> bool {
    let uses = op.results().first().map_or_default(|result| result.uses());
    op.is(ops::LINALG_FILL) && matches!(uses[..], [(user, 1)] if user.is(ops::TENSOR_INSERT_SLICE))
}

/// Names a generic op after the last thing that it computes.
fn stem(op: Op) -> &'static str {
    let last = op.body().and_then(|body| body.yielded().first()?.def()).filter(|_| op.is(ops::LINALG_GENERIC));
    last.unwrap_or(op).name().as_str().rsplit('.').next().unwrap_or_default()
}

fn describe(
    op: Op,
    structure: &Structure,
    source_of: &dyn Fn(Value) -> Option<Producer>,
    dimensions: &mut Dimensions,
) -> Option<Node> {
    let dims = dimensions.sizes.clone();
    let largest: Vec<_> = dims.iter().map(|dim| dim.high).collect();
    let mut has_computed_length = false;
    let mut size = |operand: Value, axis: usize| match operand.ty().shape()[axis] {
        Some(size) => Some((size, Length::Static)),
        None => dimensions.rule(operand, axis).map(|rule| {
            has_computed_length |= rule.divisor > 1 || rule.sum.as_input().is_none();
            (rule.at(&largest), if rule.is_constant() { Length::Known } else { Length::Open(rule.multiple(&dims)) })
        }),
    };
    let access = |(operand, map): (&Value, &AffineMap)| {
        let shape = (0..operand.ty().shape().len()).map(|axis| Some(size(*operand, axis)?.0));
        let (shape, element) = (shape.collect::<Option<_>>()?, Element::of(operand.ty())?);
        Some(Access {
            indices: sched_ir::tileable_indices(map)?,
            shape,
            element,
            source: source_of(*operand),
            is_constant: false,
        })
    };
    let mut inputs = structure.operands.iter().zip(&structure.maps).map(access).collect::<Option<Vec<_>>>()?;
    let outputs = inputs.split_off(structure.input_count);
    let length = |(dim, extent): (usize, Option<i64>)| {
        let dynamic = || structure.axes_of(dim).find_map(|(operand, axis)| size(operand, axis));
        extent.map(|extent| (extent, Length::Static)).or_else(dynamic)
    };
    let (extents, lengths): (Vec<i64>, _) =
        structure.extents().into_iter().enumerate().map(length).collect::<Option<_>>()?;
    let is_consistent = |output: &Access| {
        output.dims().is_some() && (0..extents.len()).all(|dim| structure.reductions[dim] != output.uses(dim))
    };
    let on_buffers = op.results().is_empty();
    // The fill of a scalar stays known, as the start of a reduction.
    let reads_array = |operand: &Value| operand.ty().is_tensor() || operand.ty().is_memref();
    let is_scalar_arithmetic =
        extents.is_empty() && structure.operands[..structure.input_count].iter().any(reads_array);
    if outputs.is_empty()
        || !outputs.iter().all(is_consistent)
        || extents.contains(&0)
        || is_scalar_arithmetic
        || (on_buffers && !is_apart(structure))
    {
        return None;
    }
    let commutes = (0..outputs.len()).all(|output| combiner(op, output).is_some());
    let permutations = inputs.iter().all(|input| input.dims().is_some());
    let support = match () {
        () if !is_lanewise(op) => Support::Tile,
        () if permutations
            && (commutes || !structure.reductions.contains(&true))
            && !is_convolution(op)
            && !has_calls(op) =>
        {
            Support::Vectorize
        }
        () if structure.reductions.contains(&false) => Support::Select,
        () => Support::Tile,
    };
    let multiplies = inputs.len() == 2 && outputs.len() == 1 && adds_products(op);
    let (reductions, cost) = (structure.reductions.clone(), cost(op));
    Some(Node {
        extents,
        lengths,
        has_computed_length,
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

/// A pad of static sizes with one value, as a copy that shared loops can take in.
fn describe_pad(op: Op) -> Option<Node> {
    let (inner, extents) = (op.operand(0).ty().static_shape()?, op.result(0).ty().static_shape()?);
    let (rank, element) = (extents.len(), Element::of(op.result(0).ty())?);
    let indices = Linear::inputs(&Vec::from_iter(0..rank), rank);
    let access = |shape: &Vec<i64>| Access {
        indices: indices.clone(),
        shape: shape.clone(),
        element,
        source: None,
        is_constant: false,
    };
    let borders = op.ints("static_low").unwrap_or_default().into_iter().zip(op.ints("static_high").unwrap_or_default());
    let is_plain = op.body()?.yielded()[0].block() != op.body()?
        && op.attr("nofold").is_none()
        && !inner.contains(&0)
        && borders.clone().all(|(low, high)| low >= 0 && high >= 0);
    is_plain.then(|| Node {
        reductions: vec![false; rank],
        lengths: vec![Length::Static; rank],
        inputs: vec![access(&inner)],
        outputs: vec![access(&extents)],
        padding: Some(borders.map(|(low, high)| low.max(high)).collect()),
        support: Support::Tile,
        extents: extents.clone(),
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
    let body = op.body().map_or_default(|body| body.ops_before_terminator());
    let each = |inner: &Op| match inner.name() {
        ops::MATH_ABSF | ops::MATH_ABSI | ops::MATH_FMA => 1,
        name if name.starts_with("math.")
            || name.contains("div")
            || name.contains("rem")
            || name.ends_with(".call") =>
        {
            FUNCTION_COST
        }
        _ => usize::from(inner.operands().len() > 1),
    };
    let holds = |stem: &str| body.iter().any(|inner| inner.name().starts_with(stem));
    let rounds = |inner: &&Op| inner.results().iter().any(|result| Element::of(result.ty()) == Some(Element::Bf16));
    body.iter().map(each).sum::<usize>() + ROUNDING_COST * body.iter().filter(rounds).count()
        - usize::from(holds("arith.mul") && holds("arith.add"))
}

/// Whether no input of an op on buffers can overlap an output.
fn is_apart(structure: &Structure) -> bool {
    let is_constant = |value: &Value| {
        let global = value.def_named(ops::MEMREF_GET_GLOBAL).and_then(|read| read.lookup(read.attr("name")?));
        global.is_some_and(|global| global.attr("constant").is_some())
    };
    let is_shared = |buffer: Value| {
        buffer.def().is_none()
            && buffer.block().parent().is_some_and(|function| function.attr(ARGUMENTS_OVERLAP).is_some())
    };
    let may_overlap = |output: Value, other: &Value| {
        other.ty().is_memref()
            && !is_constant(other)
            && buffer_of(output).zip(buffer_of(*other)).is_none_or(|(a, b)| a == b || is_shared(a) && is_shared(b))
    };
    let operands = &structure.operands;
    (structure.input_count..operands.len())
        .all(|at| !operands[..at].iter().any(|other| may_overlap(operands[at], other)))
}
