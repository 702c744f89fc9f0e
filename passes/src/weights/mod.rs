//! Evaluates at compile time what follows from weights alone, and moves all weights into one block of data.
//!
//! ```text
//! %w = arith.constant dense<..>
//! for %j {                                      %table = bufferization.to_tensor (the memref at @sched_data + 64)
//!   %panel = linalg.copy (%w[:, %j])      =>    for %j {
//!                                                 %panel = tensor.extract_slice %table[%j]
//! ```
//!
//! Such work may stand in loops, as the copy of a packed panel does. Its results for all iterations then form a `table`.
//! The `block` has them in the order in which they are used, so a prefetch past the end of one reaches the next.

mod block;
mod table;

pub use block::{DATA, DATA_ALIGNMENT, Evaluate, Weights};

use crate::llvm;
use crate::shapes::dense_memref;
use rustc_hash::FxHashSet;
use sched_ir::{Attr, Builder, Constants, Diagnostic, Element, Module, Op, Value, ops};
use sched_machine::{Lowering, Target};
use table::Table;

/// Smaller constants stay in the code, where LLVM may fold them.
const FEWEST_BYTES: usize = 256;

/// Replaces weights, and what is computed from them, by reads of `data`.
pub(crate) fn evaluate(module: &Module, kernel: Op, target: &Target, data: &mut Weights) -> Result<(), Diagnostic> {
    let constants = Constants::of(kernel);
    // Code that checks other code, or is itself under suspicion, computes all that it says.
    let may_compute = target.lowering == Lowering::Fast;
    let stored = store(&constants, may_compute, data)?;
    if stored.is_empty() {
        return Ok(());
    }
    let start = Builder::at_start(kernel.body().expect("the kernel has a body"));
    let block = llvm::external_data(module.op(), start, DATA);
    let tensors: Vec<_> = stored.iter().map(|(table, offset)| tensor_at(start, block, *offset, table)).collect();
    for ((table, _), tensor) in stored.iter().zip(tensors) {
        table.value.replace_uses(table.look_up(tensor));
    }
    erase_unused_constants(kernel, &constants);
    Ok(())
}

/// Stores the constant values that the kernel uses, and returns each with its offset. For one that is not worth
/// storing, this tries the values that it is computed from.
fn store<'a>(
    constants: &'a Constants,
    may_compute: bool,
    data: &mut Weights,
) -> Result<Vec<(Table<'a>, usize)>, Diagnostic> {
    let mut pending: Vec<_> = constants.used.iter().rev().copied().collect();
    let (mut seen, mut stored) = (FxHashSet::default(), Vec::new());
    while let Some(value) = pending.pop() {
        let (Some(op), Some(dependencies)) = (value.def(), constants.origin(value)) else { continue };
        if dependencies.weights.is_empty() || !seen.insert(value) {
            continue;
        }
        let table = Table { value, dependencies };
        match value.weights() {
            Some(bytes) if bytes.len() >= FEWEST_BYTES && is_array(value) => stored.push((table, data.add(bytes)?)),
            None if may_compute && is_worth_computing(op, &table, constants) => {
                let (function, arguments) = table.function(constants);
                let offset = data.add_result(function, &arguments).map_err(|error| error.or_at(op.place()))?;
                stored.push((table, offset));
            }
            _ => pending.extend(op.captures().into_iter().rev()),
        }
    }
    Ok(stored)
}

/// Whether a value can be passed to a kernel, or returned by one.
fn is_array(value: Value) -> bool {
    Element::of(value.ty()).is_some()
}

fn is_worth_computing(op: Op, table: &Table, constants: &Constants) -> bool {
    let Table { value, dependencies } = *table;
    let is_view = matches!(
        op.name(),
        ops::TENSOR_EXTRACT_SLICE | ops::TENSOR_EXPAND_SHAPE | ops::TENSOR_COLLAPSE_SHAPE | ops::TENSOR_CAST
    );
    // The entries of a table follow each other along their first axis, so they must have one.
    let fits_table = dependencies.counters.is_empty() || !value.ty().shape().is_empty();
    !is_view
        && fits_table
        && constants.is_worth_keeping(value)
        && is_array(value)
        && dependencies.weights.iter().copied().all(is_array)
}

/// The whole of a table that is stored at `offset` in `block`.
fn tensor_at(builder: Builder, block: Value, offset: usize, table: &Table) -> Value {
    let pointer = llvm::buffer_in(builder, block, offset as i64);
    let buffer = llvm::memref_at(builder, pointer, dense_memref(table.ty()));
    builder.value(ops::BUFFERIZATION_TO_TENSOR, &[buffer], table.ty(), &[("restrict", Attr::unit())])
}

fn erase_unused_constants(kernel: Op, constants: &Constants) {
    let mut known = kernel.walk();
    known.retain(|op| op.results().first().is_some_and(|result| constants.origin(*result).is_some()));
    // In this order, an op comes after its users and after the ops that it holds.
    for op in known.into_iter().rev() {
        if op.results().iter().all(|result| result.is_unused()) {
            op.erase();
        }
    }
}
