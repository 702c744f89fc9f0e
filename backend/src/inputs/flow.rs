//! How values follow from a function's arguments. One node stands for all elements of a tensor.

use super::range::{NumberType, Range};
use rustc_hash::FxHashMap;
use sched_ir::body::combiner;
use sched_ir::{Attr, ForLoop, Op, OpName, Pad, Value, ops};

/// A value this many ops away is taken to be anything, which bounds the recursion.
const DEEPEST: usize = 400;
/// A constant with more elements than this is taken to be anything.
const LONGEST_CONSTANT: i64 = 1 << 16;

/// How the range of a node follows from the ranges of its operands.
#[derive(Clone, Copy)]
pub(super) enum Rule {
    /// The range that is chosen for the argument at this position.
    Argument(usize),
    /// This range, whatever the arguments are.
    Fixed(Range),
    /// Any of the operands.
    Union,
    /// The first operand, with up to this many terms of the second added.
    Sum(f64),
    /// An op of `arith` or `math` by its short name, with its predicate.
    Apply(&'static str, i64),
    /// Anything, though it depends on the operands.
    Unknown,
}

pub(super) struct Node {
    pub rule: Rule,
    pub kind: NumberType,
    /// Earlier nodes.
    pub operands: Vec<usize>,
}

/// The graph of the values that have been asked for, back to the arguments of a function.
pub(super) struct Flow {
    pub function: Op,
    /// The nodes, starting with one for each argument.
    pub nodes: Vec<Node>,
    shapes: Vec<Vec<i64>>,
    known: FxHashMap<Value, usize>,
    depth: usize,
}

impl Flow {
    /// Takes the shape of each argument, and the values of some scalar ones by position.
    pub fn new(function: Op, shapes: Vec<Vec<i64>>, indices: &[(usize, i64)]) -> Flow {
        let mut flow = Flow { function, nodes: Vec::new(), shapes, known: FxHashMap::default(), depth: 0 };
        for argument in flow.arguments() {
            let given = indices.iter().find(|(at, _)| *at == argument.position());
            let fixed = given.map(|(_, index)| Rule::Fixed(Range::integer(*index as f64)));
            let node = flow.push(argument, fixed.unwrap_or(Rule::Argument(argument.position())), Vec::new());
            flow.known.insert(argument, node);
        }
        flow
    }

    pub fn arguments(&self) -> Vec<Value> {
        self.function.body_args()
    }

    /// The size of an axis, if it is static or an argument's.
    pub fn size(&self, shaped: Value, axis: usize) -> Option<i64> {
        if let Some(Some(size)) = shaped.ty().shape().get(axis) {
            return Some(*size);
        }
        let is_argument = shaped.def().is_none() && shaped.block().parent() == Some(self.function);
        if !is_argument {
            return None;
        }
        self.shapes.get(shaped.position())?.get(axis).copied()
    }

    /// The trip count of a loop of a structured op. The longest axis of any argument stands in for a dynamic one.
    fn extent(&self, op: Op, dim: usize) -> f64 {
        let known = op.structure().and_then(|structure| structure.extents()[dim]);
        known.or(self.shapes.iter().flatten().copied().max()).unwrap_or(1) as f64
    }

    /// The node of `value`, which is made if need be.
    pub fn node(&mut self, value: Value) -> usize {
        if let Some(node) = self.known.get(&value) {
            return *node;
        }
        // This is what a loop that comes back to the value finds.
        let unknown = self.push(value, Rule::Unknown, Vec::new());
        self.known.insert(value, unknown);
        if self.depth == DEEPEST {
            return unknown;
        }
        let (rule, sources) = match value.def() {
            Some(op) => self.of_result(op, value),
            None => self.of_block_argument(value),
        };
        self.depth += 1;
        let operands: Vec<_> = sources.into_iter().map(|source| self.node(source)).collect();
        self.depth -= 1;
        let node = match (rule, &operands[..]) {
            (Rule::Union, [only]) => *only,
            _ => self.push(value, rule, operands),
        };
        self.known.insert(value, node);
        node
    }

    fn push(&mut self, value: Value, rule: Rule, operands: Vec<usize>) -> usize {
        self.nodes.push(Node { rule, kind: NumberType::of(value.ty()), operands });
        self.nodes.len() - 1
    }

    /// What a tensor holds, or a buffer when `reader` starts.
    fn contents(&self, shaped: Value, reader: Op) -> (Rule, Vec<Value>) {
        let only_reads = |(user, position): &(Op, usize)| {
            *user == reader
                || matches!(user.name(), ops::MEMREF_LOAD | ops::MEMREF_DIM)
                || user.structure().is_some_and(|structure| *position < structure.input_count)
        };
        let is_plain = !shaped.ty().is_memref() || (shaped.def().is_none() && shaped.uses().iter().all(only_reads));
        if is_plain { (Rule::Union, vec![shaped]) } else { (Rule::Unknown, self.arguments()) }
    }

    /// The rule for a block argument, and the values that the rule takes.
    fn of_block_argument(&self, value: Value) -> (Rule, Vec<Value>) {
        let owner = value.block().parent().expect("the block stands in an op");
        let position = value.position();
        if let Some(structure) = owner.structure()
            && position < structure.operands.len()
        {
            let (rule, sources) = self.contents(structure.operands[position], owner);
            let is_accumulator = position >= structure.input_count && structure.reductions.contains(&true);
            if is_accumulator && matches!(rule, Rule::Union) {
                return self.accumulator(owner, position - structure.input_count, value);
            }
            return (rule, sources);
        }
        if let Some(for_loop) = ForLoop::of(owner)
            && value == for_loop.variable()
        {
            let rule = match (for_loop.lower().constant_int(), for_loop.upper().constant_int()) {
                (Some(lower), Some(upper)) => Rule::Fixed(Range::integers(lower as f64, upper as f64 - 1.0)),
                _ => Rule::Unknown,
            };
            return (rule, Vec::new());
        }
        if owner.is(ops::FUNC_FUNC) && value.is_argument_of(owner) {
            let mut calls = owner.parent().unwrap_or(owner).find_all(ops::FUNC_CALL);
            calls.retain(|call| call.text("callee") == owner.symbol_name());
            return (Rule::Union, calls.into_iter().map(|call| call.operand(position)).collect());
        }
        // The bounds of a loop are held small already.
        if value.ty().is_index() && !matches!(owner.name(), ops::SCF_FOR | ops::SCF_WHILE) {
            return (Rule::Unknown, Vec::new());
        }
        (Rule::Unknown, owner.captures())
    }

    /// The values that an output of a reduction has before each step.
    fn accumulator(&self, op: Op, output: usize, element: Value) -> (Rule, Vec<Value>) {
        let structure = op.structure().expect("it reduces");
        let initial = structure.operands[element.position()];
        let yielded = element.block().yielded()[output];
        let terms: f64 = structure.reduction_loops().map(|dim| self.extent(op, dim)).product();
        let picks = |name: OpName| name.starts_with("arith.max") || name.starts_with("arith.min");
        match (combiner(op, output), yielded.def_named(ops::ARITH_SELECT)) {
            (Some((add, term)), _) if add.name().starts_with("arith.add") => {
                (Rule::Sum(terms - 1.0), vec![initial, term])
            }
            (Some((pick, term)), _) if picks(pick.name()) => (Rule::Union, vec![initial, term]),
            (_, Some(select)) => {
                let others = select.operands().into_iter().skip(1).filter(|choice| *choice != element);
                (Rule::Union, others.chain([initial]).collect())
            }
            _ => (Rule::Unknown, structure.operands),
        }
    }

    /// The rule for `value`, a result of `op`, and the values that the rule takes.
    fn of_result(&self, op: Op, value: Value) -> (Rule, Vec<Value>) {
        let yielded =
            |op: Op| op.blocks().into_iter().filter_map(|block| block.yielded().get(value.position()).copied());
        let fixed = |range| (Rule::Fixed(range), Vec::new());
        match op.name() {
            ops::ARITH_CONSTANT => {
                fixed(op.attr("value").and_then(constant).unwrap_or(NumberType::of(value.ty()).whole()))
            }
            ops::LINALG_INDEX => {
                let owner = op.parent().expect("it stands in a structured op");
                let dim = op.int("dim").expect("it names a loop") as usize;
                fixed(Range::integers(0.0, self.extent(owner, dim) - 1.0))
            }
            ops::TENSOR_DIM | ops::MEMREF_DIM => {
                let size = op.operand(1).constant_int().and_then(|axis| self.size(op.operand(0), axis as usize));
                fixed(size.map_or(Range::unsigned(31), |size| Range::integer(size as f64)))
            }
            ops::TENSOR_EMPTY => fixed(Range::integer(0.0)),
            ops::TENSOR_EXTRACT
            | ops::TENSOR_EXTRACT_SLICE
            | ops::TENSOR_EXPAND_SHAPE
            | ops::TENSOR_COLLAPSE_SHAPE
            | ops::TENSOR_CAST
            | ops::TENSOR_RESHAPE
            | ops::TENSOR_GATHER
            | ops::TENSOR_SPLAT
            | ops::LINALG_UNPACK
            | ops::MEMREF_LOAD => self.contents(op.operand(0), op),
            ops::TENSOR_INSERT | ops::TENSOR_INSERT_SLICE => (Rule::Union, op.operands()[..2].to_vec()),
            ops::TENSOR_CONCAT | ops::TENSOR_FROM_ELEMENTS => (Rule::Union, op.operands()),
            ops::LINALG_PACK => (Rule::Union, [op.operand_group(0), op.operand_group(2)].concat()),
            _ if let Some(pad) = Pad::of(op) => (Rule::Union, yielded(op).chain([pad.source()]).collect()),
            ops::FUNC_CALL => {
                let callee = op.attr("callee").and_then(|callee| op.lookup(callee));
                let returns = callee.map_or_default(|callee| callee.find_all(ops::FUNC_RETURN));
                (Rule::Union, returns.into_iter().map(|end| end.operand(value.position())).collect())
            }
            name if op.structure().is_some() || matches!(name, ops::SCF_IF | ops::TENSOR_GENERATE) => {
                (Rule::Union, yielded(op).collect())
            }
            name if matches!(op.dialect(), "arith" | "math") && op.results().len() == 1 => {
                let short_name = &name.as_str()[op.dialect().len() + 1..];
                (Rule::Apply(short_name, op.int("predicate").unwrap_or(0)), op.operands())
            }
            _ => (Rule::Unknown, op.captures()),
        }
    }
}

/// The range of the elements of a constant.
fn constant(value: Attr) -> Option<Range> {
    let count: i64 = value.ty().shape().into_iter().flatten().product();
    let elements = if let Some(element) = value.as_splat() {
        vec![element]
    } else if count <= LONGEST_CONSTANT
        && let Some(elements) = value.as_list()
    {
        elements
    } else {
        vec![value]
    };
    let ranges: Option<Vec<_>> = elements.into_iter().map(scalar_constant).collect();
    ranges?.into_iter().reduce(Range::union)
}

fn scalar_constant(element: Attr) -> Option<Range> {
    if let Some(float) = element.as_float() {
        return Some(Range::floats(float, float));
    }
    let value = match element.ty().bits() {
        Some(65..) => return None,
        // Read with a sign, an `i1` that is set is -1.
        Some(1) => -(element.as_int()? & 1),
        _ => element.as_int()?,
    };
    Some(Range::integer(value as f64))
}
