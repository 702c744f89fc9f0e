//! The copies and fills that pads, concatenations and bufferization leave.

use crate::prepare::assign;
use crate::transfers::Window;
use sched_ir::{Builder, Mixed, Module, Op, Type, Value, ops};
use sched_machine::Target;

/// Where a tensor is inserted into a filled one, as a pad is, fills only the border around it.
pub(super) fn fill_borders(module: &Module) {
    for insertion in module.op().find_all(ops::TENSOR_INSERT_SLICE) {
        let (builder, source, ty) = (Builder::before(insertion), insertion.operand(0), insertion.result(0).ty());
        let Some(fill) = insertion.operand(1).def_named(ops::LINALG_FILL) else { continue };
        let (value, ranges) = (fill.operand(0), insertion.slice_ranges());
        let is_box =
            source.ty().shape().len() == ranges.len() && ranges.iter().all(|[_, _, step]| *step == Mixed::Static(1));
        if !is_box || value.ty() != ty.element() {
            continue;
        }
        let empty = match ty.static_shape() {
            Some(_) => builder.value(ops::TENSOR_EMPTY, &[], ty, &[]),
            None => fill.operand(1),
        };
        let [low, inner] = [0, 1].map(|part| ranges.iter().map(|range| range[part]).collect::<Vec<_>>());
        let shape: Vec<_> = (0..ranges.len()).map(|axis| builder.size(empty, axis)).collect();
        let combine = |name, fold: fn(i64, i64) -> i64, pair: [Mixed; 2]| match pair {
            [Mixed::Static(left), Mixed::Static(right)] => Mixed::Static(fold(left, right)),
            _ => Mixed::Dynamic(builder.apply(name, &pair.map(|index| index.materialize(builder)))),
        };
        let (mut padded, zero) = (builder.slice(&[source, empty], &low, &inner), Mixed::Static(0));
        for axis in 0..shape.len() {
            let end = combine(ops::ARITH_ADDI, |a, b| a + b, [low[axis], inner[axis]]);
            let borders = [(zero, low[axis]), (end, combine(ops::ARITH_SUBI, |a, b| a - b, [shape[axis], end]))];
            for (start, size) in borders.into_iter().filter(|(_, size)| *size != zero) {
                let offsets = [&low[..axis], &[start], &vec![zero; shape.len() - axis - 1]].concat();
                let sizes = [&inner[..axis], &[size], &shape[axis + 1..]].concat();
                let filled = assign(builder, ops::LINALG_FILL, value, builder.slice(&[padded], &offsets, &sizes));
                padded = builder.slice(&[filled.result(0), padded], &offsets, &sizes);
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
    for op in ops.into_iter().filter(|op| op.is(ops::MEMREF_COPY) || op.is(ops::LINALG_FILL)) {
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
            None if op.is(ops::LINALG_FILL) => continue,
            None => drop::<Op>(assign(Builder::before(op), ops::LINALG_COPY, source, destination)),
        }
        op.erase();
    }
}

/// Copies or fills all that lies under `indices`.
fn move_rows(builder: Builder, [source, destination]: [Value; 2], lanes: i64, indices: Vec<Value>) {
    let (axis, shape) = (indices.len(), destination.ty().shape());
    let (zero, end) = (builder.index(0), builder.size(destination, axis).materialize(builder));
    let each = |start: Value, end: Value, step: i64, inside: &dyn Fn(Builder, Vec<Value>)| {
        let (_, body) = builder.op_with_body(ops::SCF_FOR, &[start, end, builder.index(step)], &[], &[]);
        inside(Builder::at_end(body), [&indices[..], &[body.add_arg(Type::index())]].concat());
        Builder::at_end(body).op(ops::SCF_YIELD, &[], &[], &[]);
    };
    if axis + 1 < shape.len() {
        return each(zero, end, 1, &|builder, indices| move_rows(builder, [source, destination], lanes, indices));
    }
    let whole = builder.apply(ops::ARITH_ANDI, &[end, builder.index(-lanes)]);
    for (start, end, in_bounds) in [(zero, whole, true), (whole, end, false)] {
        each(start, end, lanes, &|builder, indices| {
            let ty = destination.ty().element().vector(&[lanes]);
            let window = |shaped| Window { shaped, indices: indices.clone(), axes: vec![(axis, in_bounds)] };
            let vector = match source.ty().is_memref() {
                true => window(source).read(builder, ty),
                false => builder.cast(ops::VECTOR_BROADCAST, source, ty),
            };
            window(destination).write(builder, vector);
        });
    }
}
