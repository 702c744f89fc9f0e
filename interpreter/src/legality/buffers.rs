//! Rewrites that allocate, free or hold on to buffers.
//!
//! ```text
//! %t = linalg.matmul on tensors      becomes      %b = memref.alloc;  linalg.matmul into %b;  memref.dealloc %b
//! ```

use super::case::{Case, Verdict};
use super::ranges::is_loop;
use sched_ir::memory::{Access, accesses};
use sched_ir::{Op, OpName, Value, VectorAccess, body, ops};

/// The terminator of `value`'s block or one of its ops, if the tensor may reach it in the same buffer.
fn escape(value: Value) -> Option<Op> {
    let (block, mut pending, mut seen) = (value.block(), vec![value], Vec::new());
    while let Some(alias) = pending.pop() {
        for (user, position) in alias.uses() {
            if user.ancestor_in(block) == block.terminator() {
                return Some(user);
            }
            let mut derived = aliases_through(user, position, alias);
            derived.retain(|value| value.ty().is_tensor() && !seen.contains(value));
            seen.extend(&derived);
            pending.extend(derived);
        }
    }
    None
}

/// The values that may share a buffer with `tensor`, because it is operand `position` of `user`.
fn aliases_through(user: Op, position: usize, tensor: Value) -> Vec<Value> {
    let is_terminator = user.next().is_none();
    if is_terminator && let Some(holder) = user.parent() {
        return Vec::from_iter(holder.results().get(position).copied());
    }
    let is_view = position == 0
        && matches!(
            user.name(),
            ops::TENSOR_EXTRACT_SLICE
                | ops::TENSOR_CAST
                | ops::TENSOR_EXPAND_SHAPE
                | ops::TENSOR_COLLAPSE_SHAPE
                | ops::TENSOR_RESHAPE
        );
    if is_view || user.is(ops::ARITH_SELECT) || user.is(ops::FUNC_CALL) {
        return user.results();
    }
    user.results().into_iter().filter(|result| result.initial() == Some(tensor)).collect()
}

/// The buffer is freed at the end of the block, or with the function's stack, while its tensor lives on.
///
///     bufferize_to_allocation %matmul {emit_dealloc}    // return %matmul
pub(crate) fn to_allocation(case: &mut Case) -> Verdict {
    let on_stack = case.step.text("alloc_op") == Some(ops::MEMREF_ALLOCA.as_str());
    let Some(exit) = case.target.results().into_iter().filter(|result| result.ty().is_tensor()).find_map(escape) else {
        return Ok(());
    };
    let (why, instead) = if on_stack && exit.is(ops::FUNC_RETURN) {
        ("the buffer is on the stack, but its tensor is returned", "use `memref.alloc`")
    } else if !on_stack && case.flag("emit_dealloc") {
        (
            "the buffer would be freed at the end of its block, but its tensor leaves that block",
            "drop `emit_dealloc`, and free buffers after bufferization",
        )
    } else {
        return Ok(());
    };
    Err(case.illegal(why, instead).with_note(exit.place(), "it leaves here"))
}

/// MLIR pairs a read and a write at the same indices whatever their masks, and then carries whole vectors.
pub(crate) fn hoist_transfers(case: &mut Case) -> Verdict {
    let transfers = |root: Op, name: OpName| root.find_all(name).into_iter().filter_map(VectorAccess::of);
    for write in transfers(case.target, ops::VECTOR_TRANSFER_WRITE).filter(|write| write.array.ty().is_memref()) {
        let Some(around) = write.op.parent().filter(|parent| is_loop(*parent)) else { continue };
        let is_loop_argument = |value: Value| value.def().is_none() && value.block().parent() == Some(around);
        if write.indices.iter().any(|index| body::depends_on(around, *index, is_loop_argument)) {
            continue;
        }
        let own_mask = |access: &VectorAccess| if access.outermost() == access.op { access.mask } else { None };
        let is_same_place = |read: &VectorAccess| read.array == write.array && read.indices == write.indices;
        let mut partners = transfers(around, ops::VECTOR_TRANSFER_READ).filter(is_same_place);
        if partners.any(|read| own_mask(&read) != write.mask) {
            case.unproved("a read and a write of one place in a loop have different masks, which hoisting ignores");
        }
    }
    Ok(())
}

/// Each iteration gets another part of the buffer, and no longer sees what the one before wrote.
pub(crate) fn multibuffer(case: &mut Case) -> Verdict {
    case.at_least("the factor", &[case.step.int("factor")], 1)?;
    let (Some(buffer), Some(block)) = (case.target.results().first().copied(), case.target.block()) else {
        return Ok(());
    };
    let loops = block.ops().into_iter().filter(|op| !op.loop_ranges().is_empty());
    let uses: Vec<Access> = loops.flat_map(accesses).filter(|access| access.buffer() == Some(buffer)).collect();
    let reads_first = uses.iter().take_while(|access| access.op == uses[0].op).find(|access| !access.writes);
    match reads_first.filter(|read| read.op.structure().is_some() || read.op.effects().is_some()) {
        Some(read) if uses.iter().any(|access| access.writes) => {
            let error = case.illegal(
                "an iteration reads the buffer before it writes it, so it needs what the one before left there",
                "keep a single buffer",
            );
            Err(error.with_note(read.op.place(), "it is read here"))
        }
        _ => Ok(()),
    }
}

/// Erasing a buffer that nothing reads is safe. The step also forwards one vector transfer to another, by a test for
/// overlap that overlooks masks and strides.
pub(crate) fn erase_dead(case: &mut Case) -> Verdict {
    let is_transfer = |op: &Op| matches!(op.name(), ops::VECTOR_TRANSFER_READ | ops::VECTOR_TRANSFER_WRITE);
    if case.target.walk().into_iter().filter(is_transfer).count() > 1 {
        case.unproved("it may forward one vector transfer to another");
    }
    Ok(())
}
