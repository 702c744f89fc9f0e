//! Writes vector reads and writes as loops over single elements, which holds for any layout and any mask.
//!
//! ```text
//! %v = vector.maskedload %a[%i], %mask, %rest   =>   %v = scf.for %lane = 0 to 8 iter_args(%so_far = %rest) {
//!                                                      if %mask[%lane] { %so_far[%lane] = %a[%i + %lane] }
//!                                                    }
//! ```

use crate::compare::{Predicate, compare};
use crate::shapes::{element_count, flat_type, with_element};
use sched_ir::{Attr, Builder, Op, Type, Value, VectorAccess, ops};

/// How MLIR marks a position that is an operand.
const DYNAMIC_POSITION: i64 = i64::MIN;

/// A move between the lanes of a vector and the elements of an array.
struct Move {
    /// The op to replace.
    op: Op,
    array: Value,
    /// The vector that is written. For a read, it gives the lanes that are not read.
    vector: Value,
    writes: bool,
}

/// Where one lane lies in the array, and the conditions under which it is moved.
struct Location {
    indices: Vec<Value>,
    conditions: Vec<Value>,
}

/// Replaces a transfer, a load or a store.
pub(crate) fn expand_access(access: &VectorAccess) {
    let (op, ty) = (access.outermost(), access.vector.ty());
    if !is_of_scalars(access.array, ty) {
        return;
    }
    let shape = ty.static_shape().expect("a vector has static sizes");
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
        Location { indices, conditions }
    });
}

/// The array of a gather, a scatter, an expanding load or a compressing store.
pub(crate) fn irregular_array(op: Op) -> Option<Value> {
    let is_irregular = matches!(
        op.name(),
        ops::VECTOR_GATHER | ops::VECTOR_SCATTER | ops::VECTOR_EXPANDLOAD | ops::VECTOR_COMPRESSSTORE
    );
    is_irregular.then(|| op.operand(0))
}

/// Replaces an op that has an [`irregular_array`]. Its offsets count elements in row-major order, whatever the strides.
pub(crate) fn expand_irregular(op: Op) {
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
    let mut start = builder.index(0);
    for (index, size) in operands[1..=rank].iter().zip(&sizes) {
        let scaled = builder.apply(ops::ARITH_MULI, &[start, *size]);
        start = builder.apply(ops::ARITH_ADDI, &[scaled, *index]);
    }
    let writes = matches!(op.name(), ops::VECTOR_SCATTER | ops::VECTOR_COMPRESSSTORE);
    Move { op: around.unwrap_or(op), array, vector, writes }.expand(|builder, lane, moved_before| {
        let offset = match offsets.map(|offsets| extract(builder, offsets, lane)) {
            Some(offset) if offset.ty().is_index() => offset,
            Some(offset) => builder.cast(ops::ARITH_INDEX_CAST, offset, Type::index()),
            None => moved_before,
        };
        let indices = coordinates(builder, builder.apply(ops::ARITH_ADDI, &[start, offset]), &sizes);
        Location { indices, conditions: vec![is_set(builder, mask, lane)] }
    });
}

fn is_of_scalars(array: Value, vector: Type) -> bool {
    array.ty().element() == vector.element() && !vector.is_scalable()
}

impl Move {
    /// Replaces the op by a loop over its lanes. `locate` gets the number of a lane, and how many have been moved before it.
    fn expand(self, locate: impl FnOnce(Builder, Value, Value) -> Location) {
        let builder = Builder::before(self.op);
        let lanes = flat(builder, self.vector);
        let [zero, lane_count, one] = [0, element_count(lanes), 1].map(|bound| builder.index(bound));
        // The loop carries the number of lanes moved so far, and then the op's result, if it has one.
        let mut initial = vec![zero];
        if !self.writes {
            initial.push(lanes);
        } else if self.array.ty().is_tensor() {
            initial.push(self.array);
        }
        let each_lane = builder.for_loop([zero, lane_count, one], &initial, |builder, lane, carried| {
            let Location { indices, conditions } = locate(builder, lane, carried[0]);
            let mut is_moved = builder.int(Type::int(1), 1);
            for condition in conditions {
                is_moved = builder.apply(ops::ARITH_ANDI, &[is_moved, condition]);
            }
            let branch = builder.if_else(is_moved, carried, |builder| {
                let mut next = vec![builder.apply(ops::ARITH_ADDI, &[carried[0], one])];
                if self.writes {
                    let array = carried.get(1).copied().unwrap_or(self.array);
                    next.extend(store(builder, extract(builder, lanes, lane), array, &indices));
                } else {
                    next.push(insert(builder, load(builder, self.array, &indices), carried[1], lane));
                }
                next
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

/// Writes one element. Returns the new tensor, if the array is one.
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
    if !sizes.is_empty() {
        position.push(rest);
    }
    position.reverse();
    position
}

fn flat(builder: Builder, vector: Value) -> Value {
    builder.cast(ops::VECTOR_SHAPE_CAST, vector, flat_type(vector))
}

/// A mask as a row of bytes, of which LLVM can take any one.
fn mask_bytes(builder: Builder, mask: Value) -> Value {
    let row = flat(builder, mask);
    builder.cast(ops::ARITH_EXTUI, row, with_element(row.ty(), Type::int(8)))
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
