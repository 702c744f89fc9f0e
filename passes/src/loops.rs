//! Writes structured ops as loops, for code that checks other code.
//!
//! A large reduction would be too slow in the order of its text. So its results are computed a block at a time:
//!
//! ```text
//! for i, j { for k { c[i][j] += .. } }   =>   for block of (i, j) { for k { for i, j in block { c[i][j] += .. } } }
//! ```
//!
//! Each result still takes its terms in the original order, and so keeps every bit.

use crate::make::affine_apply;
use crate::sample::SampledLoop;
use sched_ir::memory::buffer_of;
use sched_ir::{AffineExpr, Attr, Builder, Module, Op, Structure, Value, ops};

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

/// Marks the structured ops on tensors. Call this before bufferization.
pub(crate) fn note_tensor_ops(module: &Module) {
    let on_tensors = module.op().walk().into_iter().filter(|op| op.structure().is_some() && !op.results().is_empty());
    on_tensors.for_each(|op| op.set_attr(WAS_ON_TENSORS, Attr::unit()));
}

/// Replaces each structured op on memrefs by loops.
pub(crate) fn expand_structured_ops(module: &Module) {
    for op in module.op().walk_inside_out() {
        let Some(structure) = op.structure() else { continue };
        if !op.results().is_empty() {
            continue;
        }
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

/// A structured op whose loops are being made.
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
        let is_strided = maps.iter().any(|map| map.results.iter().rev().skip(1).any(|index| index.uses(*columns)));
        let width = if is_strided { STRIDED_BLOCK_COLUMNS } else { BLOCK_COLUMNS };
        let (outer, block) = match others {
            [outer @ .., rows] => (outer, vec![(*rows, BLOCK_ROWS), (*columns, width)]),
            [] => (others, vec![(*columns, width)]),
        };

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
            let next = builder.apply(ops::ARITH_ADDI, &[index, step]);
            let block_end = builder.apply(ops::ARITH_MINSI, &[next, end]);
            self.ranges[dim] = [index, block_end];
            if let Some(sampled) = sampled {
                let is_wanted = sampled.wants(builder, index, block_end);
                builder.if_else(is_wanted, &[], |builder| {
                    self.emit(builder, inner);
                    Vec::new()
                });
            } else {
                self.emit(builder, inner);
            }
            Vec::new()
        });
    }

    /// The index that the loops have reached on each dimension.
    fn position(&self) -> Vec<Value> {
        self.ranges.iter().map(|[index, _]| *index).collect()
    }

    /// An operand and the indices of its present element, as a load or a store takes them.
    fn element(&self, builder: Builder, operand: usize) -> Vec<Value> {
        let position = self.position();
        let mut element = vec![self.structure.operands[operand]];
        for index in &self.structure.maps[operand].results {
            element.push(match index.as_input() {
                Some(dim) => position[dim],
                None => affine_apply(builder, index.clone(), &position),
            });
        }
        element
    }

    /// Moves the op's body into the innermost loop, between loads of its arguments and stores of its results.
    fn emit_body(&self, builder: Builder) {
        let body = self.op.body().expect("a structured op has a body");
        for argument in body.args().into_iter().filter(|argument| !argument.is_unused()) {
            let operand = self.structure.operands[argument.position()];
            if operand.ty().is_memref() {
                let element = self.element(builder, argument.position());
                argument.replace_uses(builder.value(ops::MEMREF_LOAD, &element, argument.ty(), &[]));
            } else {
                argument.replace_uses(operand);
            }
        }
        for index in self.op.find_all(ops::LINALG_INDEX) {
            index.replace_with(&[self.position()[index.int("dim").unwrap_or(0) as usize]]);
        }
        // An op can only be moved to before another, and the block may have none yet.
        let marker = builder.index(0).def().expect("it is a result");
        for inner in body.ops_before_terminator() {
            inner.move_before(marker);
        }
        for (output, value) in (self.structure.input_count..).zip(body.yielded()) {
            builder.op(ops::MEMREF_STORE, &[vec![value], self.element(builder, output)].concat(), &[], &[]);
        }
    }
}
