//! Has a kernel compute its results in the caller's arrays, rather than copy them there.
//!
//! ```text
//! %r = memref.alloc
//! linalg.fill outs(%r)      =>    linalg.fill outs(%out)
//! memref.copy %r, %out
//! ```

use crate::llvm;
use crate::make::{assign, dynamic_sizes};
use crate::shapes::dense_memref;
use sched_ir::memory::buffer_of;
use sched_ir::{Attr, Builder, Op, Value, ops};
use std::iter::successors;

/// Marks the copy of a memref result into the caller's array.
pub(super) const RESULT_COPY: &str = "sched.result";

/// Where the payload allocates a buffer and returns it, puts the caller's array in that buffer's place.
pub(super) fn compute_in_outputs(kernel: Op) {
    // The caller's array may lie at any address.
    let needs_alignment =
        |op: &Op| op.attr("alignment").is_some() && !matches!(op.name(), ops::MEMREF_ALLOC | ops::MEMREF_ALLOCA);
    if kernel.walk().iter().any(needs_alignment) {
        return;
    }
    let body = kernel.body().expect("the kernel has a body");
    for copy in body.ops().into_iter().filter(|op| op.attr(RESULT_COPY).is_some()) {
        let (result, output) = (copy.operand(0), copy.operand(1));
        let Some(alloc) = result.def_named(ops::MEMREF_ALLOC) else { continue };
        if alloc.block() == Some(body) && result.ty() == output.ty() {
            copy.erase();
            alloc.replace_with(&[output]);
        }
    }
}

/// Makes the outputs tensors, just before bufferization. Until then a write to a memref keeps the results
/// alive. But the analysis does not see such a write, and may leave another result in that buffer.
pub(crate) fn outputs_as_tensors(kernel: Op) {
    let mut stores = kernel.find_all(ops::BUFFERIZATION_MATERIALIZE_IN_DESTINATION);
    stores.retain(|store| writes_output(*store));
    copy_continued_results(&stores);
    for store in stores {
        let (result, buffer) = before_reshapes(store.operand(0), store.operand(1));
        let builder = Builder::after(buffer.def().expect("it is a cast or a view"));
        let attrs = [("restrict", Attr::unit()), ("writable", Attr::unit())];
        let output = builder.value(ops::BUFFERIZATION_TO_TENSOR, &[buffer], result.ty(), &attrs);
        Builder::before(store).apply(ops::BUFFERIZATION_MATERIALIZE_IN_DESTINATION, &[result, output]);
        store.erase();
    }
}

/// Whether a `materialize_in_destination` writes to a memref that the kernel has made of a pointer.
fn writes_output(store: Op) -> bool {
    let is_from_pointer = |buffer: Value| buffer.def_named(ops::BUILTIN_UNREALIZED_CONVERSION_CAST).is_some();
    store.attr("restrict").is_some() && buffer_of(store.operand(1)).is_some_and(is_from_pointer)
}

/// Copies each result that another result starts from, before that one overwrites their common buffer.
fn copy_continued_results(stores: &[Op]) {
    let earlier_states = |store: &Op| successors(store.operand(0).initial(), |value| value.initial());
    let continued: Vec<_> = stores.iter().flat_map(earlier_states).collect();
    for store in stores {
        let result = store.operand(0);
        if continued.contains(&result)
            && let Some(producer) = result.def()
        {
            let builder = Builder::after(producer);
            let empty = builder.value(ops::TENSOR_EMPTY, &dynamic_sizes(builder, result), result.ty(), &[]);
            store.set_operand(0, assign(builder, ops::LINALG_COPY, result, empty).result(0));
        }
    }
}

/// The tensor that `result` is a reshape of, with `buffer` in that tensor's shape. A reshape of a dense buffer is the
/// same memory, so the tensor can be computed there.
fn before_reshapes(mut result: Value, mut buffer: Value) -> (Value, Value) {
    while let Some(source) = reshaped_tensor(result)
        && let Some(cast) = buffer.def_named(ops::BUILTIN_UNREALIZED_CONVERSION_CAST)
    {
        let builder = Builder::after(cast);
        let pointer = llvm::pointer_in(builder, cast.operand(0));
        buffer = llvm::memref_at(builder, pointer, dense_memref(source.ty()));
        result = source;
    }
    (result, buffer)
}

/// The tensor of static shape that `value` is a reshape of.
fn reshaped_tensor(value: Value) -> Option<Value> {
    let reshape =
        value.def().filter(|op| matches!(op.name(), ops::TENSOR_COLLAPSE_SHAPE | ops::TENSOR_EXPAND_SHAPE))?;
    let source = reshape.operand(0);
    source.ty().static_shape().is_some().then_some(source)
}
