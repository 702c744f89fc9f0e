//! The copies and fills that pads, concatenations and bufferization leave.

use super::prepare::assign;
use crate::target::Target;
use sched_interpreter::ir::{Attr, Builder, Mixed, Module, Op, Type, Value};

/// Where a tensor is inserted into a filled one, as a pad is, fills only the border around it.
pub(super) fn fill_borders(module: &Module) {
    for insertion in module.op().find_all("tensor.insert_slice") {
        let (builder, source, ty) = (Builder::before(insertion), insertion.operand(0), insertion.result(0).ty());
        let Some(fill) = insertion.operand(1).def_named("linalg.fill") else { continue };
        let (Some(shape), Some(inner)) = (ty.static_shape(), source.ty().static_shape()) else { continue };
        let (value, low) = (fill.operand(0), insertion.ints("static_offsets"));
        let is_box = inner.len() == shape.len()
            && low.iter().all(|start| *start >= 0)
            && insertion.ints("static_strides").iter().all(|step| *step == 1);
        if !is_box || value.ty() != ty.element() {
            continue;
        }
        let slice = |name: &str, tensors: &[Value], offsets: &[i64], sizes: &[i64], ty: Type| {
            let attrs = [
                ("static_offsets", Attr::i64s(offsets)),
                ("static_sizes", Attr::i64s(sizes)),
                ("static_strides", Attr::i64s(&vec![1; sizes.len()])),
                ("operandSegmentSizes", Attr::i32s(&[vec![1; tensors.len()], vec![0; 3]].concat())),
            ];
            builder.value(name, tensors, ty, &attrs)
        };
        let empty = builder.value("tensor.empty", &[], ty, &[]);
        let mut padded = slice("tensor.insert_slice", &[source, empty], &low, &inner, ty);
        for axis in 0..shape.len() {
            let end = low[axis] + inner[axis];
            for (start, size) in [(0, low[axis]), (end, shape[axis] - end)].into_iter().filter(|(_, size)| *size > 0) {
                let offsets = [&low[..axis], &[start], &vec![0; shape.len() - axis - 1]].concat();
                let sizes = [&inner[..axis], &[size], &shape[axis + 1..]].concat();
                let part = ty.element().tensor(&sizes.iter().copied().map(Some).collect::<Vec<_>>());
                let border = slice("tensor.extract_slice", &[padded], &offsets, &sizes, part);
                let filled = assign(builder, "linalg.fill", value, border).result(0);
                padded = slice("tensor.insert_slice", &[filled, padded], &offsets, &sizes, ty);
            }
        }
        insertion.replace_with(&[padded]);
        if fill.result(0).is_unused() {
            fill.erase();
        }
    }
}

/// Turns copies between strided buffers into loops: MLIR would call into its own runtime, which a kernel does
/// not have. Beside vector code, they and the fills move a register at a time.
pub(super) fn lower_copies(module: &Module, target: &Target) {
    let ops = module.op().walk();
    let has_vectors = ops.iter().any(|op| op.dialect() == "vector");
    let is_dense = |ty: Type| ty == ty.element().memref(&ty.shape());
    for op in ops.into_iter().filter(|op| op.is("memref.copy") || op.is("linalg.fill")) {
        let (source, destination) = (op.operand(0), op.operand(1));
        let in_rows = |ty: Type| ty.strides().is_some_and(|(strides, _)| strides.last() == Some(&Some(1)));
        let element = destination.ty().element();
        let lanes = element.bits().filter(|bits| [8, 16, 32, 64].contains(bits) && !element.is_index());
        let lanes = lanes
            .map(|bits| (8 * target.cpu.vector_bytes()) as i64 / i64::from(bits))
            .filter(|_| has_vectors && in_rows(destination.ty()) && (source.ty() == element || in_rows(source.ty())));
        match lanes {
            _ if is_dense(source.ty()) && is_dense(destination.ty()) => continue,
            Some(lanes) => move_rows(Builder::before(op), [source, destination], lanes, Vec::new()),
            None if op.is("linalg.fill") => continue,
            None => drop::<Op>(assign(Builder::before(op), "linalg.copy", source, destination)),
        }
        op.erase();
    }
}

/// Copies or fills all that lies under `indices`.
fn move_rows(builder: Builder, [source, destination]: [Value; 2], lanes: i64, indices: Vec<Value>) {
    let (axis, shape) = (indices.len(), destination.ty().shape());
    let size = match shape[axis] {
        Some(size) => Mixed::Static(size),
        None => {
            Mixed::Dynamic(builder.value("memref.dim", &[destination, builder.index(axis as i64)], Type::index(), &[]))
        }
    };
    let (zero, end) = (builder.index(0), size.materialize(builder));
    let each = |start: Value, end: Value, step: i64, inside: &dyn Fn(Builder, Vec<Value>)| {
        let (_, body) = builder.op_with_body("scf.for", &[start, end, builder.index(step)], &[], &[]);
        inside(Builder::at_end(body), [&indices[..], &[body.add_arg(Type::index())]].concat());
        Builder::at_end(body).op("scf.yield", &[], &[], &[]);
    };
    if axis + 1 < shape.len() {
        return each(zero, end, 1, &|builder, indices| move_rows(builder, [source, destination], lanes, indices));
    }
    let whole = builder.apply("arith.andi", &[end, builder.index(-lanes)]);
    for (start, end, in_bounds) in [(zero, whole, true), (whole, end, false)] {
        each(start, end, lanes, &|builder, indices| {
            let (element, rank) = (destination.ty().element(), shape.len() as i32);
            let axes = (0..rank).map(|axis| format!("d{axis}")).collect::<Vec<_>>().join(", ");
            let attrs = |groups: [i32; 4]| {
                [
                    ("permutation_map", Attr::parse(&format!("affine_map<({axes}) -> (d{axis})>"))),
                    ("in_bounds", Attr::parse(&format!("[{in_bounds}]"))),
                    ("operandSegmentSizes", Attr::i32s(&groups)),
                ]
            };
            let vector = if source.ty().is_memref() {
                let operands = [&[source], &indices[..], &[builder.value("ub.poison", &[], element, &[])]].concat();
                builder.value("vector.transfer_read", &operands, element.vector(&[lanes]), &attrs([1, rank, 1, 0]))
            } else {
                builder.cast("vector.broadcast", source, element.vector(&[lanes]))
            };
            builder.op(
                "vector.transfer_write",
                &[&[vector, destination], &indices[..]].concat(),
                &[],
                &attrs([1, 1, rank, 0]),
            );
        });
    }
}
