//! Wraps the payload's function in a *kernel*, which takes plain pointers and writes its results through them.
//!
//! ```text
//! func @f(%a: tensor<8xf32>)           func @sched.kernel(%in: ptr, %out: ptr, %scratch: ptr) -> i32 {
//!     -> tensor<8xf32>           =>      %a = bufferization.to_tensor (the memref at %in)
//!                                        %r = (the body of @f)
//!                                        bufferization.materialize_in_destination %r in (the memref at %out)
//! ```
//!
//! `kernel` declares that function, and `outputs` saves the copies into the caller's arrays.

mod kernel;
mod outputs;

pub use kernel::KERNEL;
pub(crate) use kernel::{Ranges, find, ranges};
pub(crate) use outputs::outputs_as_tensors;

use crate::llvm;
use crate::make::{cast_if_needed, dynamic_sizes, with_constant};
use crate::refusals::refuse_outside_calls;
use crate::transfers::Window;
use sched_ir::memory::may_be_written;
use sched_ir::{
    Attr, Builder, Diagnostic, Module, Op, Parameter, Role, Signature, SizeRule, Type, Value, memref_type, ops,
    result_types,
};

/// Makes the kernel, and inlines the payload into it.
pub(crate) fn wrap(module: &Module, signature: &Signature) -> Result<Op, Diagnostic> {
    let function = signature.function(module)?;
    let arguments = function.body().expect("it has a body").args();
    let results = result_types(function);
    if arguments.len() != signature.inputs().count() || arguments.len() + results.len() != signature.parameters.len() {
        return Err(function.error("the schedule changed the number of this function's arguments or results"));
    }
    for symbol in module.body().ops() {
        if matches!(symbol.name(), ops::FUNC_FUNC | ops::MEMREF_GLOBAL) {
            symbol.set_attr("sym_visibility", Attr::string("private"));
        }
    }

    let (kernel, body) = kernel::declare(function, signature);
    let builder = Builder::at_end(body);
    let mut sizes = Vec::new();
    for (size, range) in ranges(kernel) {
        sizes.push(if range.low == range.high { builder.index(range.low) } else { size });
    }
    let mut buffers = Vec::new();
    for (parameter, pointer) in signature.parameters.iter().zip(body.args()) {
        buffers.push(buffer_at(builder, pointer, parameter, &sizes));
    }
    let mut operands = Vec::new();
    for (argument, buffer) in arguments.into_iter().zip(&buffers) {
        operands.push(operand_for(builder, argument, *buffer, signature));
    }
    let call = builder.op(ops::FUNC_CALL, &operands, &results, &[("callee", Attr::symbol(&signature.name))]);
    let outputs = signature.parameters.iter().zip(buffers).filter(|(parameter, _)| parameter.role == Role::Output);
    for (result, (_, buffer)) in call.results().into_iter().zip(outputs) {
        store(builder, result, buffer);
    }
    builder.op(ops::FUNC_RETURN, &[builder.int(Type::int(32), 0)], &[], &[]);

    if let Err(cause) = module.op().verify() {
        return Err(function.error("the schedule changed this function's type").caused_by(cause));
    }
    module.run_passes("inline{default-pipeline=''},symbol-dce")?;
    outputs::compute_in_outputs(kernel);
    refuse_outside_calls(module)?;
    Ok(kernel)
}

/// The size that `rule` gives for these independent sizes.
pub(crate) fn size_by(builder: Builder, rule: &SizeRule, sizes: &[Value]) -> Value {
    let mut sum = builder.index(rule.sum.offset);
    for (size, factor) in rule.terms() {
        let term = builder.apply(ops::ARITH_MULI, &[sizes[size], builder.index(factor)]);
        sum = builder.apply(ops::ARITH_ADDI, &[sum, term]);
    }
    with_constant(builder, ops::ARITH_DIVUI, sum, rule.divisor)
}

/// The array of a parameter, for these independent sizes.
fn buffer_at(builder: Builder, pointer: Value, parameter: &Parameter, sizes: &[Value]) -> Value {
    if let Some(layout) = &parameter.layout {
        let attrs = [
            ("static_offsets", Attr::i64s(&[layout.offset])),
            ("static_sizes", Attr::i64s(&layout.shape)),
            ("static_strides", Attr::i64s(&layout.strides)),
            ("operandSegmentSizes", Attr::i32s(&[1, 0, 0, 0])),
        ];
        let flat = llvm::memref_at(builder, pointer, memref_type(&parameter.ty));
        return builder.value(ops::MEMREF_REINTERPRET_CAST, &[flat], layout.memref_type(parameter.ty.element), &attrs);
    }
    if parameter.rules.is_empty() {
        return llvm::memref_at(builder, pointer, memref_type(&parameter.ty));
    }
    // An array with dynamic sizes is a view of the most bytes that it can have.
    let most_bytes = parameter.ty.bytes().min(i64::MAX as usize) as i64;
    let bytes = llvm::memref_at(builder, pointer, Type::int(8).memref(&[Some(most_bytes)]));
    let mut operands = vec![bytes, builder.index(0)];
    let mut shape = Vec::new();
    for rule in &parameter.rules {
        if rule.is_constant() {
            shape.push(Some(rule.at(&[])));
        } else {
            shape.push(None);
            operands.push(size_by(builder, rule, sizes));
        }
    }
    builder.value(ops::MEMREF_VIEW, &operands, parameter.ty.element.ty().memref(&shape), &[])
}

/// What the kernel passes for an argument of the payload, whose array is `buffer`.
fn operand_for(builder: Builder, argument: Value, buffer: Value, signature: &Signature) -> Value {
    let (position, ty) = (argument.position(), argument.ty());
    if let Some((_, value)) = signature.integers.iter().find(|(fixed, _)| *fixed == position) {
        return builder.int(ty, *value);
    }
    // A schedule that bufferizes the function's boundary lets it write to what was a tensor.
    let is_input = signature.parameters[position].role == Role::Input;
    if is_input && ty.is_memref() && may_be_written(argument) {
        return load(builder, private_copy(builder, buffer), ty);
    }
    load(builder, buffer, ty)
}

fn private_copy(builder: Builder, buffer: Value) -> Value {
    let sizes = dynamic_sizes(builder, buffer);
    let groups = [("operandSegmentSizes", Attr::i32s(&[sizes.len() as i32, 0]))];
    let copy = builder.value(ops::MEMREF_ALLOC, &sizes, buffer.ty(), &groups);
    builder.op(ops::MEMREF_COPY, &[buffer, copy], &[], &[]);
    copy
}

/// The contents of `buffer` as a value of type `ty`.
fn load(builder: Builder, buffer: Value, ty: Type) -> Value {
    if ty.is_tensor() {
        // The tensor is not `writable`, so a payload that updates an argument works on a copy.
        let fixed = ty.element().tensor(&buffer.ty().shape());
        let tensor = builder.value(ops::BUFFERIZATION_TO_TENSOR, &[buffer], fixed, &[("restrict", Attr::unit())]);
        cast_if_needed(builder, ops::TENSOR_CAST, tensor, ty)
    } else if ty.is_memref() {
        cast_if_needed(builder, ops::MEMREF_CAST, buffer, ty)
    } else if ty.is_vector() {
        Window::whole(builder, buffer).read(builder, ty)
    } else {
        builder.value(ops::MEMREF_LOAD, &[buffer], ty, &[])
    }
}

/// Writes a result of the payload to the caller's array.
fn store(builder: Builder, value: Value, buffer: Value) {
    let ty = value.ty();
    if ty.is_tensor() {
        let fixed = cast_if_needed(builder, ops::TENSOR_CAST, value, ty.element().tensor(&buffer.ty().shape()));
        let attrs = [("restrict", Attr::unit()), ("writable", Attr::unit())];
        builder.op(ops::BUFFERIZATION_MATERIALIZE_IN_DESTINATION, &[fixed, buffer], &[], &attrs);
    } else if ty.is_memref() {
        builder.op(ops::MEMREF_COPY, &[value, buffer], &[], &[(outputs::RESULT_COPY, Attr::unit())]);
    } else if ty.is_vector() {
        Window::whole(builder, buffer).write(builder, value);
    } else {
        builder.op(ops::MEMREF_STORE, &[value, buffer], &[], &[]);
    }
}
