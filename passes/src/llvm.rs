//! The few ops of the LLVM dialect that the lowering makes by itself.

use sched_ir::{Attr, Builder, Op, Type, Value, ops};

/// The positions of the fields in MLIR's memref descriptor.
const ALLOCATED: i64 = 0;
const ALIGNED: i64 = 1;
const OFFSET: i64 = 2;
const SIZES: i64 = 3;
const STRIDES: i64 = 4;

const BUFFER: &str = "sched.buffer";

pub(super) fn pointer_type() -> Type {
    Type::parse("!llvm.ptr")
}

fn descriptor_type(rank: usize) -> Type {
    let arrays = if rank == 0 { String::new() } else { format!(", array<{rank} x i64>, array<{rank} x i64>") };
    Type::parse(&format!("!llvm.struct<(ptr, ptr, i64{arrays})>"))
}

/// A dense memref of a static type that starts at `pointer`.
pub(super) fn memref_at(builder: Builder, pointer: Value, ty: Type) -> Value {
    let shape = ty.static_shape().expect("the type is static");
    let number = |value| builder.int(Type::int(64), value);
    let mut fields = vec![(vec![ALLOCATED], pointer), (vec![ALIGNED], pointer), (vec![OFFSET], number(0))];
    for (axis, size) in shape.iter().enumerate() {
        fields.push((vec![SIZES, axis as i64], number(*size)));
        fields.push((vec![STRIDES, axis as i64], number(shape[axis + 1..].iter().product())));
    }
    let blank = builder.value(ops::LLVM_MLIR_POISON, &[], descriptor_type(shape.len()), &[]);
    let descriptor = fields.into_iter().fold(blank, |descriptor, (position, field)| {
        builder.value(
            ops::LLVM_INSERTVALUE,
            &[descriptor, field],
            descriptor.ty(),
            &[("position", Attr::i64s(&position))],
        )
    });
    builder.cast(ops::BUILTIN_UNREALIZED_CONVERSION_CAST, descriptor, ty)
}

/// A memref's buffer as one of rank zero, then its offset, sizes and strides.
pub(super) fn strided_metadata(builder: Builder, memref: Value) -> Vec<Value> {
    let types = [vec![memref.ty().element().memref(&[])], vec![Type::index(); 1 + 2 * memref.ty().shape().len()]];
    builder.op(ops::MEMREF_EXTRACT_STRIDED_METADATA, &[memref], &types.concat(), &[]).results()
}

/// The address of a memref of rank zero.
pub(super) fn pointer_of(builder: Builder, memref: Value) -> Value {
    let descriptor = builder.cast(ops::BUILTIN_UNREALIZED_CONVERSION_CAST, memref, descriptor_type(0));
    pointer_in(builder, descriptor)
}

/// The address in a memref's descriptor.
pub(super) fn pointer_in(builder: Builder, descriptor: Value) -> Value {
    builder.value(ops::LLVM_EXTRACTVALUE, &[descriptor], pointer_type(), &[("position", Attr::i64s(&[ALIGNED]))])
}

/// `pointer` moved by `count` elements, where `count` is an index.
pub(super) fn advance(builder: Builder, pointer: Value, element: Type, count: Value) -> Value {
    // The marker for an index that is an operand.
    let indices = Attr::i32s(&[i32::MIN]);
    let count = builder.cast(ops::ARITH_INDEX_CAST, count, Type::int(64));
    let attrs = [("elem_type", Attr::of_type(element)), ("rawConstantIndices", indices)];
    builder.value(ops::LLVM_GETELEMENTPTR, &[pointer, count], pointer.ty(), &attrs)
}

/// `pointer` moved by a constant number of elements.
pub(super) fn advance_by(builder: Builder, pointer: Value, element: Type, count: i64) -> Value {
    match count {
        0 => pointer,
        // The op holds a constant in 29 bits.
        _ if count.abs() < 1 << 28 => {
            let attrs = [("elem_type", Attr::of_type(element)), ("rawConstantIndices", Attr::i32s(&[count as i32]))];
            builder.value(ops::LLVM_GETELEMENTPTR, &[pointer], pointer.ty(), &attrs)
        }
        _ => advance(builder, pointer, element, builder.index(count)),
    }
}

/// The address of a buffer at a positive offset in a block of memory. No buffer that is in use beside it overlaps it.
pub(super) fn buffer_in(builder: Builder, block: Value, offset: i64) -> Value {
    let pointer = advance_by(builder, block, Type::int(8), offset);
    pointer.def().expect("it has been moved").set_attr(BUFFER, Attr::unit());
    pointer
}

/// Whether [`buffer_in`] made this op.
pub(super) fn is_buffer(op: Op) -> bool {
    op.attr(BUFFER).is_some()
}

/// The address of constant data that is defined outside `module`.
pub(super) fn external_data(module: Op, builder: Builder, name: &str) -> Value {
    let attrs = [
        ("sym_name", Attr::string(name)),
        ("global_type", Attr::of_type(Type::int(8))),
        ("linkage", Attr::parse("#llvm.linkage<external>")),
        ("constant", Attr::unit()),
    ];
    Builder::at_start(module.body().expect("a module has a block")).declaration(ops::LLVM_MLIR_GLOBAL, &attrs);
    builder.value(ops::LLVM_MLIR_ADDRESSOF, &[], pointer_type(), &[("global_name", Attr::symbol(name))])
}

/// Calls one of LLVM's intrinsics.
pub(super) fn intrinsic(builder: Builder, name: &str, operands: &[Value], result: Type) -> Value {
    let attrs = [
        ("intrin", Attr::string(name)),
        ("op_bundle_sizes", Attr::i32s(&[])),
        ("operandSegmentSizes", Attr::i32s(&[operands.len() as i32, 0])),
    ];
    builder.value(ops::LLVM_CALL_INTRINSIC, operands, result, &attrs)
}

/// Calls a function of the C library or the OpenMP runtime, and declares it in `module` if need be.
pub(super) fn call_external(module: Op, builder: Builder, name: &str, operands: &[Value], result: Type) -> Value {
    if module.lookup(Attr::symbol(name)).is_none() {
        let inputs: Vec<_> = operands.iter().map(|operand| operand.ty().to_string()).collect();
        let ty = Type::parse(&format!("({}) -> {result}", inputs.join(", ")));
        let attrs = [
            ("sym_name", Attr::string(name)),
            ("function_type", Attr::of_type(ty)),
            ("sym_visibility", Attr::string("private")),
        ];
        Builder::at_end(module.body().expect("a module has a block")).declaration(ops::FUNC_FUNC, &attrs);
    }
    builder.value(ops::FUNC_CALL, operands, result, &[("callee", Attr::symbol(name))])
}

/// The address of some zeros, which stands in for one that must not be read.
pub(super) fn blank_address(module: Op, builder: Builder) -> Value {
    const NAME: &str = "sched.blank";
    if module.lookup(Attr::symbol(NAME)).is_none() {
        let ty = Type::int(64);
        let attrs = [
            ("sym_name", Attr::string(NAME)),
            ("global_type", Attr::of_type(ty)),
            ("linkage", Attr::parse("#llvm.linkage<internal>")),
            ("value", Attr::int(ty, 0)),
            ("constant", Attr::unit()),
        ];
        Builder::at_end(module.body().expect("a module has a block")).declaration(ops::LLVM_MLIR_GLOBAL, &attrs);
    }
    builder.value(ops::LLVM_MLIR_ADDRESSOF, &[], pointer_type(), &[("global_name", Attr::symbol(NAME))])
}
