//! Reads a function as a graph. A reshape leaves no node, since its result is the same tensor.

use super::body::{Access, Application, Body, TensorId, Term, TermId, View};
use super::graph::{Assembly, Graph, Node, Region, Tensor, Work};
use super::nest::Nest;
use rustc_hash::FxHashMap;
use sched_ir::{Attr, Linear, Mixed, Op, Pad, Structure, Trait, Value, ops};

/// The graph of a function that is one block, and touches no memref.
pub(super) fn read(function: Op) -> Option<Graph> {
    let [block] = function.blocks()[..] else { return None };
    let touches_buffer = |op: &Op| op.operands().iter().any(|value| value.ty().is_buffer());
    if function.walk().iter().any(touches_buffer) {
        return None;
    }
    let mut reader = Reader::default();
    for argument in block.args() {
        reader.define(argument, Some(argument), false);
    }
    for op in block.ops() {
        reader.read_op(op);
    }
    reader.graph.drop_unused();
    Some(reader.graph)
}

#[derive(Default)]
struct Reader {
    graph: Graph,
    ids: FxHashMap<Value, TensorId>,
}

/// The shape of a tensor of numbers, if it is static and has elements.
fn shape_of(value: Value) -> Option<Vec<i64>> {
    let (ty, element) = (value.ty(), value.ty().element());
    let shape = ty.static_shape()?;
    let is_plain = ty.is_tensor() && ty == element.tensor(&ty.shape()) && (element.is_float() || element.is_int());
    (is_plain && !shape.contains(&0)).then_some(shape)
}

fn all_constant(list: impl IntoIterator<Item = Mixed>) -> Option<Vec<i64>> {
    list.into_iter().map(Mixed::constant).collect()
}

/// The part of a tensor that a slice op takes or replaces.
fn region_of(op: Op) -> Option<Region> {
    let ranges = op.slice_ranges();
    let [offsets, sizes, steps] = [0, 1, 2].map(|part| all_constant(ranges.iter().map(|range| range[part])));
    let region = Region { offsets: offsets?, sizes: sizes?, steps: steps? };
    region.steps.iter().all(|step| *step > 0).then_some(region)
}

/// The one constant that all elements of a tensor are.
fn repeated_element(tensor: Value) -> Option<Attr> {
    match tensor.def_named(ops::LINALG_FILL) {
        Some(fill) => fill.operand(0).constant().filter(|element| element.ty() == tensor.ty().element()),
        None => tensor.constant()?.as_splat(),
    }
}

impl Reader {
    fn define(&mut self, result: Value, value: Option<Value>, is_constant: bool) -> TensorId {
        let count = shape_of(result).map_or(1, |shape| shape.iter().product());
        self.graph.tensors.push(Tensor { element: result.ty().element(), count, value, is_constant });
        self.ids.insert(result, self.graph.tensors.len() - 1);
        self.graph.tensors.len() - 1
    }

    fn view(&self, value: Value) -> Option<View> {
        Some(View { tensor: self.ids[&value], shape: shape_of(value)? })
    }

    fn read_op(&mut self, op: Op) {
        let uses: Vec<_> = op.captures().into_iter().map(|value| (value, self.ids[&value])).collect();
        let is_reshape = matches!(op.name(), ops::TENSOR_EXPAND_SHAPE | ops::TENSOR_COLLAPSE_SHAPE);
        if is_reshape && shape_of(op.operand(0)).is_some() && shape_of(op.result(0)).is_some() {
            self.ids.insert(op.result(0), self.ids[&op.operand(0)]);
            return;
        }
        let is_constant = op.has(Trait::Pure) && uses.iter().all(|(_, tensor)| self.graph.tensors[*tensor].is_constant);
        let results: Vec<_> = op.results().into_iter().map(|result| self.define(result, None, is_constant)).collect();
        let work = self.understand(op).unwrap_or_else(|| {
            for (tensor, value) in results.iter().zip(op.results()) {
                self.graph.tensors[*tensor].value = Some(value);
            }
            Work::Foreign { uses, results }
        });
        self.graph.nodes.push(Node { work, op });
    }

    fn understand(&self, op: Op) -> Option<Work> {
        let result = self.view(*op.results().first()?)?;
        if let Some(structure) = op.structure() {
            return self.nest(op, &structure).map(Work::Nest);
        }
        if let Some(pad) = Pad::of(op) {
            return self.pad(pad, result).map(Work::Assembly);
        }
        match op.name() {
            ops::ARITH_CONSTANT => {
                Some(Work::Nest(Nest::of_term(Term::Constant(repeated_element(op.result(0))?), result)))
            }
            ops::TENSOR_EXTRACT_SLICE => {
                Some(Work::Slice { source: self.view(op.operand(0))?, region: region_of(op)?, result: result.tensor })
            }
            ops::TENSOR_INSERT_SLICE => {
                let pieces = vec![(self.view(op.operand(0))?.tensor, region_of(op)?)];
                Some(Work::Assembly(Assembly { background: Some(repeated_element(op.operand(1))?), pieces, result }))
            }
            ops::TENSOR_CONCAT => self.concatenation(op, result).map(Work::Assembly),
            _ => None,
        }
    }

    fn pad(&self, pad: Pad, result: View) -> Option<Assembly> {
        let (low, high, source) = (all_constant(pad.low())?, all_constant(pad.high())?, self.view(pad.source())?);
        if low.iter().chain(&high).any(|border| *border < 0) {
            return None;
        }
        let background = pad.op().body()?.yielded()[0].constant()?;
        Some(Assembly {
            background: Some(background),
            pieces: vec![(source.tensor, Region::dense(low, source.shape))],
            result,
        })
    }

    fn concatenation(&self, op: Op, result: View) -> Option<Assembly> {
        let (axis, mut offsets, mut pieces) = (op.int("dim")? as usize, vec![0; result.shape.len()], Vec::new());
        for part in op.operands() {
            let View { tensor, shape } = self.view(part)?;
            let length = shape[axis];
            pieces.push((tensor, Region::dense(offsets.clone(), shape)));
            offsets[axis] += length;
        }
        Some(Assembly { background: None, pieces, result })
    }

    fn nest(&self, op: Op, structure: &Structure) -> Option<Nest> {
        let extents: Vec<_> = structure.extents().into_iter().collect::<Option<_>>()?;
        let (block, first_output) = (op.body()?, structure.input_count);
        let (mut body, mut term_ids) = (Body::default(), FxHashMap::default());
        let mut outputs = Vec::new();
        for (position, argument) in block.args().into_iter().enumerate() {
            let (operand, indices) = (structure.operands[position], structure.maps[position].linear()?);
            if indices.iter().any(|index| index.offset < 0 || index.factors.iter().any(|factor| *factor < 0)) {
                return None;
            }
            let element = match self.view(operand) {
                Some(view) => Term::Read(Access { view, indices: indices.clone() }),
                None if operand.ty() == argument.ty() => self.captured(operand)?,
                None => return None,
            };
            let mut id = body.push(element);
            if position >= first_output {
                body.starts.push((!argument.is_unused()).then_some(id));
                id = body.push(Term::Accumulator(outputs.len()));
                outputs.push(Access { view: self.view(*op.results().get(outputs.len())?)?, indices });
            }
            term_ids.insert(argument, id);
        }
        for inner in block.ops_before_terminator() {
            let operands = inner.operands().into_iter().map(|value| self.term_for(value, &mut body, &term_ids));
            let operands = operands.collect::<Option<_>>()?;
            let id = body.push(term_of(inner, operands, extents.len())?);
            term_ids.insert(inner.result(0), id);
        }
        for value in block.yielded() {
            let id = self.term_for(value, &mut body, &term_ids)?;
            body.yields.push(id);
        }
        let mut nest = Nest { extents, reductions: structure.reductions.clone(), outputs, body };
        nest.simplify();
        let parallel_count = nest.reductions.iter().filter(|is_reduction| !**is_reduction).count();
        let is_whole = |output: &Access| {
            let loops = output.loops(&nest.extents);
            loops.is_some_and(|dims| dims.len() == parallel_count && dims.iter().all(|dim| !nest.reductions[*dim]))
        };
        nest.outputs.iter().all(is_whole).then_some(nest)
    }

    /// The term for a value that a body uses. It is added if the value comes from outside.
    fn term_for(&self, value: Value, body: &mut Body, term_ids: &FxHashMap<Value, TermId>) -> Option<TermId> {
        term_ids.get(&value).copied().or_else(|| Some(body.push(self.captured(value)?)))
    }

    fn captured(&self, value: Value) -> Option<Term> {
        if value.ty() != value.ty().element() {
            return self.view(value).map(Term::Captured);
        }
        let scalar = View { tensor: self.ids[&value], shape: Vec::new() };
        Some(value.constant().map_or(Term::Captured(scalar), Term::Constant))
    }
}

/// The term for an op of a body, if it has one result and no effects.
fn term_of(op: Op, operands: Vec<TermId>, loop_count: usize) -> Option<Term> {
    let [result] = op.results()[..] else { return None };
    let is_arithmetic = matches!(op.dialect(), "arith" | "math");
    match op.name() {
        ops::LINALG_INDEX => Some(Term::Index(Linear::input(op.int("dim")? as usize, loop_count))),
        ops::ARITH_CONSTANT => op.attr("value").map(Term::Constant),
        name if is_arithmetic || matches!(name, ops::TENSOR_EXTRACT | ops::AFFINE_APPLY) => {
            Some(Term::Apply(Application { name, attrs: op.attrs(), ty: result.ty(), operands }))
        }
        _ => None,
    }
}
