//! Makes the ops that view and move tensors of static shapes.

use crate::canonical::graph::Region;
use crate::shapes::shape_of;
use sched_ir::{Attr, Builder, Op, Type, Value, ops};

/// In the static lists of a slice, this stands for an operand.
const DYNAMIC: i64 = i64::MIN;

pub(super) fn without_units(shape: &[i64]) -> Vec<i64> {
    shape.iter().copied().filter(|size| *size != 1).collect()
}

fn tensor_type(element: Type, shape: &[i64]) -> Type {
    element.tensor(&Vec::from_iter(shape.iter().copied().map(Some)))
}

pub(super) fn empty(builder: Builder, element: Type, shape: &[i64]) -> Value {
    builder.value(ops::TENSOR_EMPTY, &[], tensor_type(element, shape), &[])
}

/// For each axis of `coarse`, the axes of `fine` that it is the product of, if each is such a product.
fn reassociation(coarse: &[i64], fine: &[i64]) -> Option<Attr> {
    let (mut groups, mut next) = (Vec::new(), 0);
    for (axis, size) in coarse.iter().enumerate() {
        let (first, mut product) = (next, 1);
        // The last group takes the axes of one element that are left.
        while next == first || product < *size || (axis + 1 == coarse.len() && next < fine.len()) {
            product *= fine.get(next)?;
            next += 1;
        }
        if product != *size {
            return None;
        }
        groups.push(Attr::array(&Vec::from_iter((first..next).map(|axis| Attr::int(Type::int(64), axis as i64)))));
    }
    Some(Attr::array(&groups))
}

pub(super) fn reshape(builder: Builder, tensor: Value, shape: &[i64]) -> Value {
    let (own, ty) = (shape_of(tensor), tensor_type(tensor.ty().element(), shape));
    if own == shape {
        tensor
    } else if let Some(groups) = reassociation(shape, &own) {
        builder.value(ops::TENSOR_COLLAPSE_SHAPE, &[tensor], ty, &[("reassociation", groups)])
    } else if let Some(groups) = reassociation(&own, shape) {
        let attrs = [("reassociation", groups), ("static_output_shape", Attr::i64s(shape))];
        builder.value(ops::TENSOR_EXPAND_SHAPE, &[tensor], ty, &attrs)
    } else {
        reshape(builder, reshape(builder, tensor, &[own.iter().product()]), shape)
    }
}

/// The attributes of a slice op that has `tensor_count` tensors as operands, and then any offsets that are [`DYNAMIC`].
fn slice_attrs(region: &Region, tensor_count: usize) -> [(&'static str, Attr); 4] {
    let dynamic_offsets = region.offsets.iter().filter(|offset| **offset == DYNAMIC).count();
    [
        ("static_offsets", Attr::i64s(&region.offsets)),
        ("static_sizes", Attr::i64s(&region.sizes)),
        ("static_strides", Attr::i64s(&region.steps)),
        ("operandSegmentSizes", Attr::i32s(&[vec![1; tensor_count], vec![dynamic_offsets as i32, 0, 0]].concat())),
    ]
}

/// A region of a tensor, without its axes of one element.
pub(super) fn extract(builder: Builder, tensor: Value, region: &Region) -> Value {
    let ty = tensor_type(tensor.ty().element(), &without_units(&region.sizes));
    builder.value(ops::TENSOR_EXTRACT_SLICE, &[tensor], ty, &slice_attrs(region, 1))
}

pub(super) fn insert(builder: Builder, piece: Value, whole: Value, region: &Region) -> Value {
    builder.value(ops::TENSOR_INSERT_SLICE, &[piece, whole], whole.ty(), &slice_attrs(region, 2))
}

/// One step along the first axis of `whole`, at an offset that is an operand.
fn part_region(whole: Value) -> Region {
    let mut sizes = shape_of(whole);
    let mut offsets = vec![0; sizes.len()];
    (offsets[0], sizes[0]) = (DYNAMIC, 1);
    Region::dense(offsets, sizes)
}

/// The elements of `whole` at the index `part` of its first axis.
pub(super) fn extract_part(builder: Builder, whole: Value, part: Value) -> Value {
    let ty = tensor_type(whole.ty().element(), &shape_of(whole)[1..]);
    builder.value(ops::TENSOR_EXTRACT_SLICE, &[whole, part], ty, &slice_attrs(&part_region(whole), 1))
}

/// Ends the body of the loop over parts, by putting each of `made` into the tensor that the loop carries for it.
pub(super) fn end_part(builder: Builder, made: &[Value], carried: &[Value], part: Value) {
    let put = |builder: Builder, name, results: &dyn Fn(Value) -> Vec<Type>| -> Vec<Op> {
        let put_one = |(made, whole): (&Value, &Value)| {
            builder.op(name, &[*made, *whole, part], &results(*whole), &slice_attrs(&part_region(*whole), 2))
        };
        made.iter().zip(carried).map(put_one).collect()
    };
    if builder.block().parent().is_some_and(|op| op.is(ops::SCF_FORALL)) {
        let (_, block) = builder.op_with_body(ops::SCF_FORALL_IN_PARALLEL, &[], &[], &[]);
        put(Builder::at_end(block), ops::TENSOR_PARALLEL_INSERT_SLICE, &|_| Vec::new());
    } else {
        let insertions = put(builder, ops::TENSOR_INSERT_SLICE, &|whole| vec![whole.ty()]);
        builder.op(ops::SCF_YIELD, &Vec::from_iter(insertions.iter().map(|op| op.result(0))), &[], &[]);
    }
}

/// A tensor of this shape that holds `source` from `low` on, and `background` around it.
pub(super) fn pad(builder: Builder, source: Value, background: Attr, low: &[i64], shape: &[i64]) -> Value {
    let inner = shape_of(source);
    if inner == shape {
        return source;
    }
    let high: Vec<_> = (0..shape.len()).map(|axis| shape[axis] - low[axis] - inner[axis]).collect();
    let attrs = [
        ("static_low", Attr::i64s(low)),
        ("static_high", Attr::i64s(&high)),
        ("operandSegmentSizes", Attr::i32s(&[1, 0, 0])),
    ];
    let element = builder.constant(background);
    let (op, body) = builder.op_with_body(ops::TENSOR_PAD, &[source], &[tensor_type(element.ty(), shape)], &attrs);
    for _ in shape {
        body.add_arg(Type::index());
    }
    Builder::at_end(body).op(ops::TENSOR_YIELD, &[element], &[], &[]);
    op.result(0)
}
