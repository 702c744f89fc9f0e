//! Builds the small ops that many rewrites need.

use crate::spelled::map_attr;
use sched_ir::{AffineExpr, AffineMap, Attr, Builder, Op, OpName, Type, Value, ops};

/// Makes an `arith.select`.
pub(crate) fn select(builder: Builder, condition: Value, then: Value, otherwise: Value) -> Value {
    builder.value(ops::ARITH_SELECT, &[condition, then, otherwise], then.ty(), &[])
}

/// Makes a binary op on integers whose right operand is a constant.
pub(crate) fn with_constant(builder: Builder, name: OpName, left: Value, right: i64) -> Value {
    builder.apply(name, &[left, builder.int(left.ty(), right)])
}

/// Makes the op `cast`, unless `value` has the type `ty` already.
pub(crate) fn cast_if_needed(builder: Builder, cast: OpName, value: Value, ty: Type) -> Value {
    if value.ty() == ty { value } else { builder.cast(cast, value, ty) }
}

/// Makes an `affine.apply` of `expression` to these indices.
pub(crate) fn affine_apply(builder: Builder, expression: AffineExpr, indices: &[Value]) -> Value {
    let map = AffineMap { inputs: indices.len(), results: vec![expression] };
    builder.value(ops::AFFINE_APPLY, indices, Type::index(), &[("map", map_attr(&map))])
}

/// Makes a `linalg.copy` or `linalg.fill`.
pub(crate) fn assign(builder: Builder, name: OpName, source: Value, destination: Value) -> Op {
    let attrs = [("operandSegmentSizes", Attr::i32s(&[1, 1]))];
    let (op, body) = builder.op_with_body(name, &[source, destination], &updated_type(destination), &attrs);
    let element = body.add_arg(destination.ty().element());
    body.add_arg(element.ty());
    Builder::at_end(body).op(ops::LINALG_YIELD, &[element], &[], &[]);
    op
}

/// The result types of an op that writes to `destination`: it gives a new tensor, and updates a memref in place.
pub(crate) fn updated_type(destination: Value) -> Vec<Type> {
    if destination.ty().is_tensor() { vec![destination.ty()] } else { Vec::new() }
}

/// The sizes of the dynamic axes of a tensor or memref.
pub(crate) fn dynamic_sizes(builder: Builder, shaped: Value) -> Vec<Value> {
    let axes = shaped.ty().shape().into_iter().enumerate().filter(|(_, size)| size.is_none());
    axes.map(|(axis, _)| builder.size(shaped, axis).materialize(builder)).collect()
}

/// The `in_bounds` attribute of a vector transfer.
pub(crate) fn in_bounds_attr(flags: impl IntoIterator<Item = bool>) -> Attr {
    let flags: Vec<_> = flags.into_iter().map(|flag| Attr::int(Type::int(1), flag.into())).collect();
    Attr::array(&flags)
}

/// Makes each of `uses`, as [`Value::uses`] listed them earlier, refer to `value`.
pub(crate) fn redirect(uses: Vec<(Op, usize)>, value: Value) {
    for (user, position) in uses {
        user.set_operand(position, value);
    }
}
