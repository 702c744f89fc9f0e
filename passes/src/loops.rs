//! Writes structured ops as loops, for code that checks other code.
//!
//! A large reduction would be too slow in the order of its text. So its results are computed a block at a time:
//!
//! ```text
//! for i, j { for k { c[i][j] += .. } }   =>   for block of (i, j) { for k { for i, j in block { c[i][j] += .. } } }
//! ```
//!
//! Each result still takes its terms in the original order, and so keeps every bit.

use crate::sample::SampledLoop;
use sched_ir::memory::buffer_of;
use sched_ir::{AffineExpr, AffineMap, Attr, Builder, Module, Op, Structure, Type, Value, ops};

/// Marks an op that was on tensors. Bufferization has then seen to it that the order of its results does not matter.
const WAS_ON_TENSORS: &str = "sched.was_on_tensors";
/// Below this many iterations, the order of an op's loops costs less time than compiling a better one.
const REORDER_FROM: i64 = 1 << 18;
/// A block of results of this many rows stays in the first-level cache while the reduction runs.
const BLOCK_ROWS: i64 = 16;
const BLOCK_COLUMNS: i64 = 256;
/// The columns of a block if an input is not contiguous along them: each is then a stream of its own.
const STRIDED_BLOCK_COLUMNS: i64 = 8;

/// One loop of a nest.
#[derive(Clone, Copy)]
enum Level {
    /// Over the blocks of this size along a dimension of the op.
    Blocks(usize, i64),
    /// Over the elements of a dimension, within its present block if it has any.
    Elements(usize),
}

/// Call this before bufferization.
pub(super) fn note_tensor_ops(module: &Module) {
    let on_tensors = module.op().walk().into_iter().filter(|op| op.structure().is_some() && !op.results().is_empty());
    on_tensors.for_each(|op| op.set_attr(WAS_ON_TENSORS, Attr::unit()));
}

pub(super) fn expand_structured_ops(module: &Module) {
    for op in module.op().walk_inside_out() {
        let Some(structure) = op.structure().filter(|_| op.results().is_empty()) else { continue };
        let builder = Builder::before(op);
        let dims = 0..structure.reductions.len();
        let whole_range = |dim| {
            let (operand, axis) = structure.axes_of(dim).next().expect("each loop spans an axis of an operand");
            [builder.index(0), builder.size(operand, axis).materialize(builder)]
        };
        let mut nest = Nest { op, ranges: dims.clone().map(whole_range).collect(), structure };
        let levels = nest.blocked_order().unwrap_or_else(|| dims.map(Level::Elements).collect());
        nest.emit(builder, &levels);
        op.erase();
    }
}

struct Nest {
    op: Op,
    structure: Structure,
    /// For each dimension, the start and the end that the loops so far leave. Inside its loop, the start is its index.
    ranges: Vec<[Value; 2]>,
}

impl Nest {
    /// The loops for a block of results at a time, if that is worth it and changes nothing.
    fn blocked_order(&self) -> Option<Vec<Level>> {
        let Structure { reductions, maps, .. } = &self.structure;
        let extents = self.structure.extents();
        let iterations = extents.iter().fold(1_i64, |count, extent| count.saturating_mul(extent.unwrap_or(i64::MAX)));
        let is_repeated = self.op.parent().is_some_and(|parent| !parent.is(ops::FUNC_FUNC));
        if !reductions.contains(&true) || (iterations < REORDER_FROM && !is_repeated) {
            return None;
        }
        let result_dims = self.independent_dims()?;
        let (columns, others) = result_dims.split_last()?;
        let (rows, outer) = others.split_last().map_or((None, others), |(rows, outer)| (Some(*rows), outer));
        let is_strided = maps.iter().any(|map| map.results.iter().rev().skip(1).any(|index| index.uses(*columns)));
        let width = if is_strided { STRIDED_BLOCK_COLUMNS } else { BLOCK_COLUMNS };
        let block: Vec<_> = rows.map(|rows| (rows, BLOCK_ROWS)).into_iter().chain([(*columns, width)]).collect();

        let mut levels: Vec<_> = outer.iter().copied().map(Level::Elements).collect();
        let needs_blocks = block.iter().filter(|(dim, size)| extents[*dim].is_none_or(|extent| extent > *size));
        levels.extend(needs_blocks.map(|(dim, size)| Level::Blocks(*dim, *size)));
        levels.extend((0..reductions.len()).filter(|dim| reductions[*dim]).map(Level::Elements));
        levels.extend(block.iter().map(|(dim, _)| Level::Elements(*dim)));
        Some(levels)
    }

    /// The loops that index the op's one output, if no element of it depends on another.
    fn independent_dims(&self) -> Option<Vec<usize>> {
        let Structure { reductions, maps, operands, input_count } = &self.structure;
        let (inputs, &[output]) = operands.split_at(*input_count) else { return None };
        let is_apart = |input: &Value| {
            let buffers = buffer_of(*input).zip(buffer_of(output));
            !input.ty().is_memref() || buffers.is_some_and(|(read, written)| read != written)
        };
        let has_own_buffer = self.op.attr(WAS_ON_TENSORS).is_some() || inputs.iter().all(is_apart);
        let touches_memory = self.op.walk().iter().any(|inner| inner.dialect() == "memref" || inner.is(ops::FUNC_CALL));
        let dims: Vec<_> = maps.last()?.results.iter().map(AffineExpr::as_input).collect::<Option<_>>()?;
        let occurrences = |dim: usize| dims.iter().filter(|other| **other == dim).count();
        let has_each_parallel_dim = (0..reductions.len()).all(|dim| occurrences(dim) == usize::from(!reductions[dim]));
        (has_own_buffer && !touches_memory && has_each_parallel_dim).then_some(dims)
    }

    fn emit(&mut self, builder: Builder, levels: &[Level]) {
        let Some((level, inner)) = levels.split_first() else { return self.emit_body(builder) };
        let (dim, step) = match *level {
            Level::Blocks(dim, size) => (dim, size),
            Level::Elements(dim) => (dim, 1),
        };
        let ([start, end], step) = (self.ranges[dim], builder.index(step));
        let sampled = SampledLoop::of(self.op).filter(|sampled| sampled.dim == dim);
        builder.for_loop([start, end, step], &[], |builder, index, _| {
            let block_end = builder.apply(ops::ARITH_MINSI, &[builder.apply(ops::ARITH_ADDI, &[index, step]), end]);
            self.ranges[dim] = [index, block_end];
            let mut emit_inner = |builder| {
                self.emit(builder, inner);
                Vec::new()
            };
            match sampled {
                Some(sampled) => {
                    builder.if_else(sampled.rows.meet(builder, index, block_end), &[], emit_inner).results()
                }
                None => emit_inner(builder),
            }
        });
    }

    fn emit_body(&self, builder: Builder) {
        let Structure { maps, operands, input_count, .. } = &self.structure;
        let position: Vec<_> = self.ranges.iter().map(|[index, _]| *index).collect();
        let evaluate = |index: &AffineExpr| match index.as_input() {
            Some(dim) => position[dim],
            None => {
                let map = AffineMap { inputs: position.len(), results: vec![index.clone()] };
                builder.value(ops::AFFINE_APPLY, &position, Type::index(), &[("map", Attr::parse(&map.to_string()))])
            }
        };
        let element = |operand: usize| {
            let indices = maps[operand].results.iter().map(evaluate);
            Vec::from_iter([operands[operand]].into_iter().chain(indices))
        };
        let body = self.op.body().expect("a structured op has a body");
        for argument in body.args().into_iter().filter(|argument| !argument.is_unused()) {
            let operand = operands[argument.position()];
            argument.replace_uses(match operand.ty().is_memref() {
                true => builder.value(ops::MEMREF_LOAD, &element(argument.position()), argument.ty(), &[]),
                false => operand,
            });
        }
        for index in self.op.find_all(ops::LINALG_INDEX) {
            index.replace_with(&[position[index.int("dim").unwrap_or(0) as usize]]);
        }
        let marker = builder.index(0).def().expect("it is a result");
        body.ops_before_terminator().into_iter().for_each(|inner| inner.move_before(marker));
        for (output, value) in (*input_count..).zip(body.yielded()) {
            builder.op(ops::MEMREF_STORE, &[vec![value], element(output)].concat(), &[], &[]);
        }
    }
}
