//! Gives ops the destinations with which bufferization succeeds, and copies least.
//!
//! ```text
//! %e = tensor.empty                  %e0 = tensor.empty
//! %a = linalg.exp outs(%e)     =>    %a = linalg.exp outs(%e0)
//! %b = linalg.log outs(%e)           %e1 = tensor.empty
//!                                    %b = linalg.log outs(%e1)
//! ```

use crate::make::assign;
use sched_ir::{Attr, Builder, Module, Op, Value, ops};

/// Has an op that starts from a constant of one repeated element fill its result, rather than copy a table of that size.
pub(super) fn fill_splat_destinations(module: &Module) {
    for constant in module.op().find_all(ops::ARITH_CONSTANT) {
        let value = constant.result(0);
        if !value.ty().is_tensor() || value.ty().element().bits().is_none() {
            continue;
        }
        let Some(element) = value.constant().and_then(Attr::as_splat) else { continue };
        for (user, position) in value.uses() {
            if !is_destination(value, user, position) {
                continue;
            }
            let mask = user.parent().filter(|parent| parent.is(ops::VECTOR_MASK));
            let builder = Builder::before(mask.unwrap_or(user));
            let empty = builder.value(ops::TENSOR_EMPTY, &[], value.ty(), &[]);
            let fill = assign(builder, ops::LINALG_FILL, builder.constant(element), empty);
            user.set_operand(position, fill.result(0));
        }
    }
}

/// Whether a result of `user` starts as `value`, which is its operand at `position`.
fn is_destination(value: Value, user: Op, position: usize) -> bool {
    match user.structure() {
        Some(structure) => position >= structure.input_count,
        None => user.results().iter().any(|result| result.initial() == Some(value)),
    }
}

/// Lets bufferization copy a destination in the places where it would fail, or write to one buffer twice.
pub(crate) fn loosen_destinations(module: &Module) {
    for op in module.op().walk() {
        match op.name() {
            ops::BUFFERIZATION_MATERIALIZE_IN_DESTINATION => loosen_materialization(op),
            // A schedule that bufferizes part of a function leaves these at the seams, where the analysis refuses them.
            ops::BUFFERIZATION_TO_TENSOR => op.set_attr("restrict", Attr::unit()),
            ops::SCF_FORALL => copy_repeated_outputs(op),
            _ => {}
        }
    }
}

fn loosen_materialization(op: Op) {
    let (source, destination) = (op.operand(0), op.operand(1));
    if !destination.ty().is_tensor() {
        return;
    }
    let Some(allocation) = destination.def_named(ops::BUFFERIZATION_ALLOC_TENSOR) else {
        // The op insists on its destination's own buffer, which may be an input's.
        op.replace_with(&assign(Builder::before(op), ops::LINALG_COPY, source, destination).results());
        return;
    };
    // A tensor that has just been computed has a buffer of its own already.
    let computes = |def: Op| matches!(def.dialect(), "linalg" | "scf" | "vector") || def.is(ops::TENSOR_INSERT_SLICE);
    let is_at_top = op.parent().is_some_and(|parent| parent.is(ops::FUNC_FUNC));
    let is_plain_buffer = allocation.attr("memory_space").is_none() && destination.uses().len() == 1;
    if is_at_top && is_plain_buffer && source.def().is_some_and(computes) {
        op.replace_with(&[source]);
    }
}

/// Where several outputs of an `scf.forall` start from one tensor, gives each after the first a copy.
fn copy_repeated_outputs(forall: Op) {
    let operands = forall.operands();
    for (position, initial) in operands.iter().enumerate() {
        if initial.ty().is_tensor() && operands[..position].contains(initial) {
            let attrs = [("operandSegmentSizes", Attr::i32s(&[0, 1, 0]))];
            let builder = Builder::before(forall);
            let copy = builder.value(ops::BUFFERIZATION_ALLOC_TENSOR, &[*initial], initial.ty(), &attrs);
            forall.set_operand(position, copy);
        }
    }
}

/// Gives each use of a `tensor.empty` its own, so that sharing one forces no copy and no long-lived buffer.
pub(crate) fn separate_empty_tensors(module: &Module) {
    for empty in module.op().find_all(ops::TENSOR_EMPTY) {
        for (user, position) in empty.result(0).uses() {
            // What is inserted can be computed in place only if its destination exists by then.
            let is_inserted_into = user.is(ops::TENSOR_INSERT_SLICE) && position == 1;
            let builder = if is_inserted_into && empty.operands().is_empty() {
                Builder::at_start(user.block().expect("the op stands in a block"))
            } else {
                let terminator = user.parent().filter(|parent| parent.is(ops::SCF_FORALL_IN_PARALLEL));
                Builder::before(terminator.unwrap_or(user))
            };
            user.set_operand(position, builder.insert(empty.detached_copy()).result(0));
        }
        empty.erase();
    }
}
