//! Rewrites that allocate, free or hold on to buffers.

use super::case::{Case, Verdict};
use sched_ir::memory::{Access, accesses};
use sched_ir::{Op, Value, ops};

/// The terminator of `value`'s block or one of its ops, if the tensor may reach it in the same buffer.
fn escape(value: Value) -> Option<Op> {
    let (block, mut pending, mut seen) = (value.block(), vec![value], Vec::new());
    while let Some(alias) = pending.pop() {
        for (user, position) in alias.uses() {
            if user.ancestor_in(block) == block.terminator() {
                return Some(user);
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
            let mut derived = match user.parent().filter(|_| user.next().is_none()) {
                Some(holder) => Vec::from_iter(holder.results().get(position).copied()),
                None if is_view || user.is(ops::ARITH_SELECT) || user.is(ops::FUNC_CALL) => user.results(),
                None => user.results().into_iter().filter(|result| result.initial() == Some(alias)).collect(),
            };
            derived.retain(|value| value.ty().is_tensor() && !seen.contains(value));
            seen.extend(&derived);
            pending.extend(derived);
        }
    }
    None
}

/// The buffer is freed at the end of the block, or with the function's stack, while its tensor lives on.
///
///     bufferize_to_allocation %matmul {emit_dealloc}    // return %matmul
pub(crate) fn to_allocation(case: &mut Case) -> Verdict {
    let on_stack = case.step.text("alloc_op") == Some(ops::MEMREF_ALLOCA.as_str());
    let Some(exit) = case.target.results().into_iter().filter(|result| result.ty().is_tensor()).find_map(escape) else {
        return Ok(());
    };
    let (why, instead) = match () {
        () if on_stack && exit.is(ops::FUNC_RETURN) => {
            ("the buffer is on the stack, but its tensor is returned", "use `memref.alloc`")
        }
        () if !on_stack && case.flag("emit_dealloc") => (
            "the buffer would be freed at the end of its block, but its tensor leaves that block",
            "drop `emit_dealloc`, and free buffers after bufferization",
        ),
        () => return Ok(()),
    };
    Err(case.illegal(why, instead).with_note(exit.place(), "it leaves here"))
}

/// MLIR pairs a read and a write at the same indices whatever their masks, and then carries whole vectors.
pub(crate) fn hoist_transfers(case: &mut Case) -> Verdict {
    for write in
        case.target.find_all(ops::VECTOR_TRANSFER_WRITE).into_iter().filter(|write| write.operand(1).ty().is_memref())
    {
        let Some(around) = write.parent().filter(|parent| matches!(parent.name(), ops::SCF_FOR | ops::AFFINE_FOR))
        else {
            continue;
        };
        let is_partner =
            |read: &Op| read.operand(0) == write.operand(1) && read.operand_group(1) == write.operand_group(2);
        let varies = |index: &Value| {
            sched_ir::body::depends_on(around, *index, |value| {
                value.def().is_none() && value.block().parent() == Some(around)
            })
        };
        let partner = around
            .find_all(ops::VECTOR_TRANSFER_READ)
            .into_iter()
            .filter(is_partner)
            .find(|read| read.operand_group(3) != write.operand_group(3));
        if partner.is_some() && !write.operand_group(2).iter().any(varies) {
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
