//! Writes vector reads and writes as loops over single elements, which holds for any layout and any mask.
//!
//! ```mlir
//! %v = vector.maskedload %a[%i], %mask, %rest   =>   %v = scf.for %lane = 0 to 8 iter_args(%so_far = %rest) {
//!                                                      if %mask[%lane] { %so_far[%lane] = %a[%i + %lane] }
//!                                                    }
//! ```

use crate::compare::{Predicate, compare};
use crate::math::like;
use sched_ir::{Attr, Builder, Op, Type, Value, VectorAccess, ops};

/// How MLIR marks a position that is an operand.
const DYNAMIC_POSITION: i64 = i64::MIN;

/// A move between the lanes of a vector and the elements of an array.
struct Move {
    /// The op to replace.
    op: Op,
    array: Value,
    /// What is written. For a read, what the lanes that are not read hold.
    vector: Value,
    writes: bool,
}

/// Where one lane lies in the array, and the conditions under which it is moved.
struct Element {
    indices: Vec<Value>,
    conditions: Vec<Value>,
}

/// Replaces a transfer, a load or a store.
pub(super) fn expand_access(access: &VectorAccess) {
    let (op, ty) = (access.outermost(), access.vector.ty());
    let Some(shape) = ty.static_shape().filter(|_| is_of_scalars(access.array, ty)) else { return };
    let builder = Builder::before(op);
    let vector = match access.padding {
        _ if access.writes() => access.vector,
        Some(padding) => builder.cast(ops::VECTOR_BROADCAST, padding, ty),
        None => builder.poison(ty),
    };
    let mask = access.mask.map(|mask| mask_bytes(builder, mask));
    let shape_values: Vec<_> = shape.iter().map(|size| builder.index(*size)).collect();
    Move { op, array: access.array, vector, writes: access.writes() }.expand(|builder, lane, _| {
        let position = coordinates(builder, lane, &shape_values);
        let (mut indices, mut conditions) = (access.indices.clone(), Vec::new());
        let mut lane_of_mask = builder.index(0);
        for (own, along) in access.mask_axes() {
            indices[along] = builder.apply(ops::ARITH_ADDI, &[indices[along], position[own]]);
            let scaled = builder.apply(ops::ARITH_MULI, &[lane_of_mask, shape_values[own]]);
            lane_of_mask = builder.apply(ops::ARITH_ADDI, &[scaled, position[own]]);
            if !access.in_bounds[own] {
                let size = builder.size(access.array, along).materialize(builder);
                conditions.push(compare(builder, indices[along], Predicate::Less, size));
            }
        }
        conditions.extend(mask.map(|mask| is_set(builder, mask, lane_of_mask)));
        Element { indices, conditions }
    });
}

/// The array of a gather, a scatter, an expanding load or a compressing store.
pub(super) fn irregular_array(op: Op) -> Option<Value> {
    let is_irregular = matches!(
        op.name(),
        ops::VECTOR_GATHER | ops::VECTOR_SCATTER | ops::VECTOR_EXPANDLOAD | ops::VECTOR_COMPRESSSTORE
    );
    is_irregular.then(|| op.operand(0))
}

/// Replaces an op that has an [`irregular_array`]. Its offsets count elements in row-major order, whatever the strides.
pub(super) fn expand_irregular(op: Op) {
    let (array, operands) = (op.operand(0), op.operands());
    let rank = array.ty().shape().len();
    let (offsets, mask, vector) = match operands[1 + rank..] {
        [offsets, mask, vector] => (Some(offsets), mask, vector),
        [mask, vector] => (None, mask, vector),
        _ => return,
    };
    if !is_of_scalars(array, vector.ty()) {
        return;
    }
    let around = op.parent().filter(|parent| parent.is(ops::VECTOR_MASK));
    let builder = Builder::before(around.unwrap_or(op));
    let mask = around.map_or(mask, |around| builder.apply(ops::ARITH_ANDI, &[mask, around.operand(0)]));
    let (mask, offsets) = (mask_bytes(builder, mask), offsets.map(|offsets| flat(builder, offsets)));
    let sizes: Vec<_> = (0..rank).map(|axis| builder.size(array, axis).materialize(builder)).collect();
    let start = operands[1..=rank].iter().zip(&sizes).fold(builder.index(0), |before, (index, size)| {
        builder.apply(ops::ARITH_ADDI, &[builder.apply(ops::ARITH_MULI, &[before, *size]), *index])
    });
    let writes = matches!(op.name(), ops::VECTOR_SCATTER | ops::VECTOR_COMPRESSSTORE);
    Move { op: around.unwrap_or(op), array, vector, writes }.expand(|builder, lane, moved_before| {
        let offset = match offsets.map(|offsets| extract(builder, offsets, lane)) {
            Some(offset) if offset.ty().is_index() => offset,
            Some(offset) => builder.cast(ops::ARITH_INDEX_CAST, offset, Type::index()),
            None => moved_before,
        };
        let indices = coordinates(builder, builder.apply(ops::ARITH_ADDI, &[start, offset]), &sizes);
        Element { indices, conditions: vec![is_set(builder, mask, lane)] }
    });
}

fn is_of_scalars(array: Value, vector: Type) -> bool {
    array.ty().element() == vector.element() && !vector.is_scalable()
}

impl Move {
    /// `locate` gets the number of a lane, and how many lanes have been moved before it.
    fn expand(self, locate: impl FnOnce(Builder, Value, Value) -> Element) {
        let builder = Builder::before(self.op);
        let lanes = flat(builder, self.vector);
        let is_tensor = self.array.ty().is_tensor();
        let result = if self.writes { is_tensor.then_some(self.array) } else { Some(lanes) };
        let range = [0, lanes.ty().shape()[0].unwrap_or(0), 1].map(|bound| builder.index(bound));
        let start: Vec<_> = [range[0]].into_iter().chain(result).collect();
        let each_lane = builder.for_loop(range, &start, |builder, lane, carried| {
            let Element { indices, conditions } = locate(builder, lane, carried[0]);
            let both = |a, b| builder.apply(ops::ARITH_ANDI, &[a, b]);
            let is_moved = conditions.into_iter().fold(builder.int(Type::int(1), 1), both);
            let branch = builder.if_else(is_moved, carried, |builder| {
                let count = builder.apply(ops::ARITH_ADDI, &[carried[0], range[2]]);
                let result = match self.writes {
                    true => {
                        store(builder, extract(builder, lanes, lane), *carried.get(1).unwrap_or(&self.array), &indices)
                    }
                    false => Some(insert(builder, load(builder, self.array, &indices), carried[1], lane)),
                };
                [count].into_iter().chain(result).collect()
            });
            branch.results()
        });
        let mut results = each_lane.results().split_off(1);
        if !self.writes {
            results[0] = builder.cast(ops::VECTOR_SHAPE_CAST, results[0], self.vector.ty());
        }
        self.op.replace_with(&results);
    }
}

fn load(builder: Builder, array: Value, indices: &[Value]) -> Value {
    let name = if array.ty().is_tensor() { ops::TENSOR_EXTRACT } else { ops::MEMREF_LOAD };
    builder.value(name, &[&[array], indices].concat(), array.ty().element(), &[])
}

/// Returns the new tensor, if the array is one.
fn store(builder: Builder, element: Value, array: Value, indices: &[Value]) -> Option<Value> {
    let operands = [&[element, array], indices].concat();
    if array.ty().is_tensor() {
        return Some(builder.value(ops::TENSOR_INSERT, &operands, array.ty(), &[]));
    }
    builder.op(ops::MEMREF_STORE, &operands, &[], &[]);
    None
}

/// The position of the element with this number, in row-major order.
fn coordinates(builder: Builder, number: Value, sizes: &[Value]) -> Vec<Value> {
    let (mut rest, mut position) = (number, Vec::new());
    for size in sizes.iter().skip(1).rev() {
        position.push(builder.apply(ops::ARITH_REMUI, &[rest, *size]));
        rest = builder.apply(ops::ARITH_DIVUI, &[rest, *size]);
    }
    position.extend(sizes.first().map(|_| rest));
    position.reverse();
    position
}

fn flat(builder: Builder, vector: Value) -> Value {
    let count = vector.ty().shape().into_iter().flatten().product();
    builder.cast(ops::VECTOR_SHAPE_CAST, vector, vector.ty().element().vector(&[count]))
}

/// A mask as a row of bytes, of which LLVM can take any one.
fn mask_bytes(builder: Builder, mask: Value) -> Value {
    let row = flat(builder, mask);
    builder.cast(ops::ARITH_EXTUI, row, like(row.ty(), Type::int(8)))
}

fn is_set(builder: Builder, mask_bytes: Value, lane: Value) -> Value {
    builder.cast(ops::ARITH_TRUNCI, extract(builder, mask_bytes, lane), Type::int(1))
}

fn extract(builder: Builder, row: Value, lane: Value) -> Value {
    let position = [("static_position", Attr::i64s(&[DYNAMIC_POSITION]))];
    builder.value(ops::VECTOR_EXTRACT, &[row, lane], row.ty().element(), &position)
}

fn insert(builder: Builder, element: Value, row: Value, lane: Value) -> Value {
    let position = [("static_position", Attr::i64s(&[DYNAMIC_POSITION]))];
    builder.value(ops::VECTOR_INSERT, &[element, row, lane], row.ty(), &position)
}
