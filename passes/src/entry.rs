//! Wraps the payload's function in one that takes plain pointers and writes its results through them.

use crate::llvm;
use crate::prepare::assign;
use crate::transfers::Window;
use sched_ir::libm::is_math_call;
use sched_ir::memory::{buffer_of, may_be_written};
use sched_ir::{
    Attr, Block, Builder, Diagnostic, Dim, Module, Op, OpName, Parameter, Role, Signature, SizeRule, Type, Value,
    memref_type, ops, result_types,
};

/// The wrapper's name. It takes one pointer for each parameter, the independent sizes, and a pointer to scratch memory.
/// It returns a status.
pub const KERNEL: &str = "sched.kernel";
/// Marks the copy of a memref result into the caller's array.
const RESULT_COPY: &str = "sched.result";

/// On a kernel's argument that is a size: the argument and the axis that it is of, its least and its greatest value, and a
/// number that divides it.
const RANGE: &str = "sched.range";

/// The kernel, if [`wrap`] has made one.
pub(crate) fn find(module: &Module) -> Option<Op> {
    module.op().lookup(Attr::symbol(KERNEL))
}

/// The arguments of a kernel that are sizes, with their ranges. Any other function has none.
pub(crate) fn ranges(kernel: Op) -> Vec<(Value, Dim)> {
    let arguments = kernel.body().map_or_default(Block::args);
    let dictionaries = kernel.attr("arg_attrs").and_then(Attr::as_list).unwrap_or_default();
    let with_range = |(size, dictionary): (Value, Attr)| {
        let (_, range) = dictionary.entries().into_iter().find(|(name, _)| *name == RANGE)?;
        let [argument, axis, low, high, multiple] = range.as_ints()?[..] else { return None };
        Some((size, Dim { argument: argument as usize, axis: axis as usize, low, high, multiple }))
    };
    arguments.into_iter().zip(dictionaries).filter_map(with_range).collect()
}

/// The size that `rule` gives for these independent sizes.
pub(crate) fn size_by(builder: Builder, rule: &SizeRule, sizes: &[Value]) -> Value {
    let mut sum = builder.index(rule.sum.offset);
    for (size, factor) in rule.terms() {
        sum = builder
            .apply(ops::ARITH_ADDI, &[sum, builder.apply(ops::ARITH_MULI, &[sizes[size], builder.index(factor)])]);
    }
    builder.apply(ops::ARITH_DIVUI, &[sum, builder.index(rule.divisor)])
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
    } else if parameter.rules.is_empty() {
        return llvm::memref_at(builder, pointer, memref_type(&parameter.ty));
    }
    let size = |rule| size_by(builder, rule, sizes);
    let shape: Vec<_> = parameter.rules.iter().map(|rule| rule.is_constant().then(|| rule.at(&[]))).collect();
    let bytes = llvm::memref_at(
        builder,
        pointer,
        Type::int(8).memref(&[Some(parameter.ty.bytes().min(i64::MAX as usize) as i64)]),
    );
    let dynamic = parameter.rules.iter().filter(|rule| !rule.is_constant()).map(size);
    let operands: Vec<_> = [bytes, builder.index(0)].into_iter().chain(dynamic).collect();
    builder.value(ops::MEMREF_VIEW, &operands, parameter.ty.element.ty().memref(&shape), &[])
}

/// Makes the kernel, and inlines the payload into it.
pub(crate) fn wrap(module: &Module, signature: &Signature) -> Result<Op, Diagnostic> {
    let function = signature.function(module)?;
    let (arguments, results) = (function.body().expect("it has a body").args(), result_types(function));
    if arguments.len() != signature.inputs().count() || arguments.len() + results.len() != signature.parameters.len() {
        return Err(function.error("the schedule changed the number of this function's arguments or results"));
    }
    for symbol in module.body().ops().into_iter().filter(|op| op.is(ops::FUNC_FUNC) || op.is(ops::MEMREF_GLOBAL)) {
        symbol.set_attr("sym_visibility", Attr::string("private"));
    }
    let body = empty_kernel(function, signature);
    let (kernel, builder) = (body.parent().expect("it is the kernel's"), Builder::at_end(body));
    let known = |(size, dim): (Value, Dim)| if dim.low == dim.high { builder.index(dim.low) } else { size };
    let sizes: Vec<_> = ranges(kernel).into_iter().map(known).collect();
    let buffers: Vec<_> = (signature.parameters.iter().zip(body.args()))
        .map(|(parameter, pointer)| buffer_at(builder, pointer, parameter, &sizes))
        .collect();
    let operands = arguments.iter().zip(&buffers).zip(&signature.parameters).map(|((argument, buffer), parameter)| {
        if let Some((_, value)) = signature.integers.iter().find(|(position, _)| *position == argument.position()) {
            return builder.int(argument.ty(), *value);
        }
        // A schedule that bufferizes the function's boundary lets it write to what was a tensor.
        let overwritten = parameter.role == Role::Input && argument.ty().is_memref() && may_be_written(*argument);
        load(builder, if overwritten { private_copy(builder, *buffer) } else { *buffer }, argument.ty())
    });
    let operands: Vec<_> = operands.collect();
    let call = builder.op(ops::FUNC_CALL, &operands, &results, &[("callee", Attr::symbol(&signature.name))]);
    let outputs = signature.parameters.iter().zip(buffers).filter(|(parameter, _)| parameter.role == Role::Output);
    for (result, (_, buffer)) in call.results().into_iter().zip(outputs) {
        store(builder, result, buffer);
    }
    builder.op(ops::FUNC_RETURN, &[builder.int(Type::int(32), 0)], &[], &[]);
    module
        .op()
        .verify()
        .map_err(|cause| function.error("the schedule changed this function's type").caused_by(cause))?;
    module.run_passes("inline{default-pipeline=''},symbol-dce")?;
    compute_in_outputs(kernel);
    refuse_outside_calls(module).map(|()| kernel)
}

/// Where the function allocates a buffer and returns it, has it use the caller's array, which saves the copy.
fn compute_in_outputs(kernel: Op) {
    // The caller's array may lie at any address.
    let needs_alignment =
        |op: &Op| op.attr("alignment").is_some() && !matches!(op.name(), ops::MEMREF_ALLOC | ops::MEMREF_ALLOCA);
    if kernel.walk().iter().any(needs_alignment) {
        return;
    }
    let body = kernel.body().expect("the kernel has a body");
    for copy in body.ops().into_iter().filter(|op| op.attr(RESULT_COPY).is_some()) {
        let (result, output) = (copy.operand(0), copy.operand(1));
        let alloc = result.def_named(ops::MEMREF_ALLOC).filter(|alloc| alloc.block() == Some(body));
        if let Some(alloc) = alloc.filter(|_| result.ty() == output.ty()) {
            copy.erase();
            alloc.replace_with(&[output]);
        }
    }
}

/// Makes the outputs tensors, just before bufferization. Until then a write to a memref keeps the results
/// alive. But the analysis does not see such a write, and may leave another result in that buffer.
pub(super) fn outputs_as_tensors(kernel: Op) {
    let is_output = |op: &Op| {
        op.attr("restrict").is_some()
            && buffer_of(op.operand(1))
                .and_then(Value::def)
                .is_some_and(|def| def.is(ops::BUILTIN_UNREALIZED_CONVERSION_CAST))
    };
    let stores: Vec<_> =
        kernel.find_all(ops::BUFFERIZATION_MATERIALIZE_IN_DESTINATION).into_iter().filter(is_output).collect();
    // A result that another goes on from, in the same buffer, is copied out before that.
    let continued: Vec<_> = stores
        .iter()
        .flat_map(|store| std::iter::successors(store.operand(0).initial(), |value| value.initial()))
        .collect();
    for store in stores.iter().filter(|store| continued.contains(&store.operand(0))) {
        let (result, builder) = (store.operand(0), store.operand(0).def().map(Builder::after));
        if let Some(builder) = builder {
            let empty = builder.value(ops::TENSOR_EMPTY, &dynamic_sizes(builder, result), result.ty(), &[]);
            store.set_operand(0, assign(builder, ops::LINALG_COPY, result, empty).result(0));
        }
    }
    for store in stores {
        let (mut result, mut buffer) = (store.operand(0), store.operand(1));
        // A reshape of a dense buffer is the same memory, so what it reshapes can be computed there.
        let reshaped = |value: Value| {
            let reshape =
                value.def().filter(|op| matches!(op.name(), ops::TENSOR_COLLAPSE_SHAPE | ops::TENSOR_EXPAND_SHAPE))?;
            reshape.operand(0).ty().static_shape().map(|_| reshape.operand(0))
        };
        while let Some(source) =
            reshaped(result).filter(|_| buffer.def_named(ops::BUILTIN_UNREALIZED_CONVERSION_CAST).is_some())
        {
            let (builder, ty) = (Builder::after(buffer.def().expect("it is a cast")), source.ty());
            let pointer = llvm::pointer_in(builder, buffer.def().expect("it is a cast").operand(0));
            (result, buffer) = (source, llvm::memref_at(builder, pointer, ty.element().memref(&ty.shape())));
        }
        let attrs = [("restrict", Attr::unit()), ("writable", Attr::unit())];
        let output = Builder::after(buffer.def().expect("it is a cast or a view")).value(
            ops::BUFFERIZATION_TO_TENSOR,
            &[buffer],
            result.ty(),
            &attrs,
        );
        Builder::before(store).apply(ops::BUFFERIZATION_MATERIALIZE_IN_DESTINATION, &[result, output]);
        store.erase();
    }
}

fn empty_kernel(beside: Op, signature: &Signature) -> Block {
    let pointer = (llvm::pointer_type(), Attr::dictionary(&[("llvm.noalias", Attr::unit())]));
    let size = |dim: &Dim| {
        let range = Attr::i64s(&[dim.argument as i64, dim.axis as i64, dim.low, dim.high, dim.multiple]);
        (Type::index(), Attr::dictionary(&[(RANGE, range)]))
    };
    let mut arguments = vec![pointer; signature.parameters.len()];
    arguments.extend(signature.sizes.iter().map(size).chain([pointer]));
    let (types, dictionaries): (Vec<_>, Vec<_>) = arguments.into_iter().unzip();
    let attrs = [
        ("sym_name", Attr::string(KERNEL)),
        ("function_type", Attr::of_type(Type::function(&types, &[Type::int(32)]))),
        ("arg_attrs", Attr::array(&dictionaries)),
    ];
    let (_, body) = Builder::after(beside).op_with_body(ops::FUNC_FUNC, &[], &[], &attrs);
    for ty in types {
        body.add_arg(ty);
    }
    body
}

fn dynamic_sizes(builder: Builder, shaped: Value) -> Vec<Value> {
    let axes = shaped.ty().shape().into_iter().enumerate().filter(|(_, size)| size.is_none());
    axes.map(|(axis, _)| builder.size(shaped, axis).materialize(builder)).collect()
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
        // Not `writable`: a payload that updates an argument works on a copy.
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

fn store(builder: Builder, value: Value, buffer: Value) {
    let ty = value.ty();
    if ty.is_tensor() {
        let fixed = cast_if_needed(builder, ops::TENSOR_CAST, value, ty.element().tensor(&buffer.ty().shape()));
        let attrs = [("restrict", Attr::unit()), ("writable", Attr::unit())];
        builder.op(ops::BUFFERIZATION_MATERIALIZE_IN_DESTINATION, &[fixed, buffer], &[], &attrs);
    } else if ty.is_memref() {
        builder.op(ops::MEMREF_COPY, &[value, buffer], &[], &[(RESULT_COPY, Attr::unit())]);
    } else if ty.is_vector() {
        Window::whole(builder, buffer).write(builder, value);
    } else {
        builder.op(ops::MEMREF_STORE, &[value, buffer], &[], &[]);
    }
}

fn cast_if_needed(builder: Builder, cast: OpName, value: Value, ty: Type) -> Value {
    if value.ty() == ty { value } else { builder.cast(cast, value, ty) }
}

/// A kernel computes. It never reaches into the process that runs it.
fn refuse_outside_calls(module: &Module) -> Result<(), Diagnostic> {
    for op in module.op().walk() {
        let callee = op.attr("callee").filter(|_| matches!(op.name(), ops::FUNC_CALL | ops::LLVM_CALL));
        let target = callee.or_else(|| op.attr("value").filter(|_| op.is(ops::FUNC_CONSTANT)));
        let symbol = target
            .or_else(|| op.attr("global_name"))
            .or_else(|| op.attr("name").filter(|_| op.is(ops::MEMREF_GET_GLOBAL)));
        let defined = |symbol: Op| {
            symbol.body().is_some() || ["initial_value", "value"].iter().any(|name| symbol.attr(name).is_some())
        };
        if let Some(symbol) = symbol.filter(|symbol| !op.lookup(*symbol).is_some_and(defined) && !is_math_call(op)) {
            return Err(
                op.error(format!("`{symbol}` is not defined in the payload, and a kernel uses nothing outside"))
            );
        }
        let indirect = op.is(ops::LLVM_CALL) && callee.is_none();
        if indirect || matches!(op.name(), ops::LLVM_INLINE_ASM | ops::LLVM_CALL_INTRINSIC | ops::VECTOR_PRINT) {
            return Err(op.error(format!("a kernel cannot hold `{}`", op.name())));
        }
    }
    Ok(())
}
