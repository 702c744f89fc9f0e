//! Builds the few ops of the LLVM dialect that the lowering makes by itself.

pub(crate) use crate::spelled::pointer_type;

use crate::spelled::{Linkage, descriptor_type};
use sched_ir::{Attr, Builder, Op, Type, Value, ops};

/// The positions of the fields in MLIR's memref descriptor.
const ALLOCATED: i64 = 0;
const ALIGNED: i64 = 1;
const OFFSET: i64 = 2;
const SIZES: i64 = 3;
const STRIDES: i64 = 4;

/// Marks the address that [`buffer_in`] has computed.
const BUFFER: &str = "sched.buffer";

/// In an `llvm.getelementptr`, this stands for an index that is an operand.
const DYNAMIC_INDEX: i32 = i32::MIN;

/// A dense memref of a static type that starts at `pointer`.
pub(crate) fn memref_at(builder: Builder, pointer: Value, ty: Type) -> Value {
    let shape = ty.static_shape().expect("the type is static");
    let number = |value| builder.int(Type::int(64), value);
    let mut fields = vec![(vec![ALLOCATED], pointer), (vec![ALIGNED], pointer), (vec![OFFSET], number(0))];
    for (axis, size) in shape.iter().enumerate() {
        fields.push((vec![SIZES, axis as i64], number(*size)));
        fields.push((vec![STRIDES, axis as i64], number(shape[axis + 1..].iter().product())));
    }
    let mut descriptor = builder.value(ops::LLVM_MLIR_POISON, &[], descriptor_type(shape.len()), &[]);
    for (position, field) in fields {
        let attrs = [("position", Attr::i64s(&position))];
        descriptor = builder.value(ops::LLVM_INSERTVALUE, &[descriptor, field], descriptor.ty(), &attrs);
    }
    builder.cast(ops::BUILTIN_UNREALIZED_CONVERSION_CAST, descriptor, ty)
}

/// The results of a `memref.extract_strided_metadata`.
pub(crate) struct StridedMetadata {
    /// The memref's buffer, as one of rank zero.
    base: Value,
    /// How many elements into that buffer the memref starts.
    pub offset: Value,
    pub sizes: Vec<Value>,
    pub strides: Vec<Value>,
}

impl StridedMetadata {
    pub fn of(builder: Builder, memref: Value) -> StridedMetadata {
        let rank = memref.ty().shape().len();
        let types = [vec![memref.ty().element().memref(&[])], vec![Type::index(); 1 + 2 * rank]].concat();
        let results = builder.op(ops::MEMREF_EXTRACT_STRIDED_METADATA, &[memref], &types, &[]).results();
        let (sizes, strides) = results[2..].split_at(rank);
        StridedMetadata { base: results[0], offset: results[1], sizes: sizes.to_vec(), strides: strides.to_vec() }
    }

    /// The address of the buffer, without the offset.
    pub fn base_pointer(&self, builder: Builder) -> Value {
        let descriptor = builder.cast(ops::BUILTIN_UNREALIZED_CONVERSION_CAST, self.base, descriptor_type(0));
        pointer_in(builder, descriptor)
    }
}

/// The address in a memref's descriptor.
pub(crate) fn pointer_in(builder: Builder, descriptor: Value) -> Value {
    builder.value(ops::LLVM_EXTRACTVALUE, &[descriptor], pointer_type(), &[("position", Attr::i64s(&[ALIGNED]))])
}

/// `pointer` moved by `count` elements, where `count` is an index.
pub(crate) fn advance(builder: Builder, pointer: Value, element: Type, count: Value) -> Value {
    let count = builder.cast(ops::ARITH_INDEX_CAST, count, Type::int(64));
    let attrs = [("elem_type", Attr::of_type(element)), ("rawConstantIndices", Attr::i32s(&[DYNAMIC_INDEX]))];
    builder.value(ops::LLVM_GETELEMENTPTR, &[pointer, count], pointer.ty(), &attrs)
}

/// `pointer` moved by a constant number of elements.
pub(crate) fn advance_by(builder: Builder, pointer: Value, element: Type, count: i64) -> Value {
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
pub(crate) fn buffer_in(builder: Builder, block: Value, offset: i64) -> Value {
    let pointer = advance_by(builder, block, Type::int(8), offset);
    pointer.def().expect("it has been moved").set_attr(BUFFER, Attr::unit());
    pointer
}

/// Whether [`buffer_in`] made this op.
pub(crate) fn is_buffer(op: Op) -> bool {
    op.attr(BUFFER).is_some()
}

/// The address of constant data that is defined outside `module`.
pub(crate) fn external_data(module: Op, builder: Builder, name: &str) -> Value {
    let attrs = [
        ("sym_name", Attr::string(name)),
        ("global_type", Attr::of_type(Type::int(8))),
        ("linkage", Linkage::External.attr()),
        ("constant", Attr::unit()),
    ];
    Builder::at_start(module.body().expect("a module has a block")).declaration(ops::LLVM_MLIR_GLOBAL, &attrs);
    builder.value(ops::LLVM_MLIR_ADDRESSOF, &[], pointer_type(), &[("global_name", Attr::symbol(name))])
}

/// Calls one of LLVM's intrinsics.
pub(crate) fn intrinsic(builder: Builder, name: &str, operands: &[Value], result: Type) -> Value {
    let attrs = [
        ("intrin", Attr::string(name)),
        ("op_bundle_sizes", Attr::i32s(&[])),
        ("operandSegmentSizes", Attr::i32s(&[operands.len() as i32, 0])),
    ];
    builder.value(ops::LLVM_CALL_INTRINSIC, operands, result, &attrs)
}

/// Calls a function of the C library or the OpenMP runtime, and declares it in `module` if need be.
pub(crate) fn call_external(module: Op, builder: Builder, name: &str, operands: &[Value], result: Type) -> Value {
    if module.lookup(Attr::symbol(name)).is_none() {
        let inputs: Vec<_> = operands.iter().map(|operand| operand.ty()).collect();
        let ty = Type::function(&inputs, &[result]);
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
pub(crate) fn blank_address(module: Op, builder: Builder) -> Value {
    const NAME: &str = "sched.blank";
    if module.lookup(Attr::symbol(NAME)).is_none() {
        let ty = Type::int(64);
        let attrs = [
            ("sym_name", Attr::string(NAME)),
            ("global_type", Attr::of_type(ty)),
            ("linkage", Linkage::Internal.attr()),
            ("value", Attr::int(ty, 0)),
            ("constant", Attr::unit()),
        ];
        Builder::at_end(module.body().expect("a module has a block")).declaration(ops::LLVM_MLIR_GLOBAL, &attrs);
    }
    builder.value(ops::LLVM_MLIR_ADDRESSOF, &[], pointer_type(), &[("global_name", Attr::symbol(NAME))])
}
