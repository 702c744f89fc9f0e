//! The masks and strides of vector accesses, which many of MLIR's rewrites overlook.
//!
//! ```text
//! vector.transfer_write %lanes, %target[%c0], %mask      may become      a write of all lanes
//! ```

use super::case::{Case, Verdict};
use sched_ir::{Op, Value, VectorAccess, ops};

const USE_SELECT: &str = "write the mask as an `arith.select` between the old and the new lanes";

fn accesses_in(target: Op) -> impl Iterator<Item = VectorAccess> {
    target.walk().into_iter().filter_map(VectorAccess::of)
}

/// Whether a write starts at the first element of a tensor, and is as large as all of it.
fn spans_tensor(write: &VectorAccess) -> bool {
    let (sizes, lanes) = (write.array.ty().static_shape(), write.vector.ty().static_shape());
    let is_large_enough =
        sizes.zip(lanes).is_some_and(|(sizes, lanes)| sizes.iter().zip(lanes).all(|(size, lanes)| *size <= lanes));
    write.writes()
        && write.array.ty().is_tensor()
        && is_large_enough
        && write.indices.iter().all(|index| index.constant_int() == Some(0))
}

/// Every rewrite by patterns also folds. That takes a write of what has just been read for a plain copy, whatever the masks.
///
///     %lanes = vector.transfer_read %source[%c0], %zero, %mask
///     %copy = vector.transfer_write %lanes, %target[%c0], %mask      // becomes %source
pub(super) fn survive_folding(case: &mut Case) -> Verdict {
    for write in accesses_in(case.target).filter(|access| access.writes() && access.array.ty().is_tensor()) {
        let reading =
            write.vector.def().and_then(|op| if op.is(ops::VECTOR_MASK) { op.body()?.first() } else { Some(op) });
        let Some(read) = reading.and_then(VectorAccess::of).filter(|read| read.array.ty().is_tensor()) else {
            continue;
        };
        let is_written_back = read.array == write.array && read.indices == write.indices && read.mask != write.mask;
        let is_whole_copy = spans_tensor(&write) && read.array.ty() == write.array.ty();
        let loses_padding = is_written_back && read.may_skip_elements(&[]);
        if loses_padding || is_whole_copy && (read.may_skip_elements(&[]) || write.may_skip_elements(&[])) {
            let error = case.illegal("MLIR would fold this masked copy between tensors, and drop its mask", USE_SELECT);
            return Err(error.with_note(write.op.place(), "this is the copy"));
        }
    }
    Ok(())
}

/// Bufferization takes a write that spans a tensor to replace all of it, and so does not copy what its mask keeps.
pub(crate) fn survive_bufferization(case: &mut Case) -> Verdict {
    let has_own_mask = |write: &VectorAccess| write.outermost() == write.op && write.may_skip_elements(&[]);
    let holds_data = |write: &VectorAccess| write.array.def_named(ops::TENSOR_EMPTY).is_none();
    let Some(write) = accesses_in(case.target).filter(spans_tensor).filter(holds_data).find(has_own_mask) else {
        return Ok(());
    };
    let error = case.illegal("bufferizing would lose the elements that this write's mask keeps", USE_SELECT);
    Err(error.with_note(write.op.place(), "this is the write"))
}

/// Hoisting carries whole vectors around a loop, so lanes that a mask turns off are no longer reset in each iteration.
pub(crate) fn survive_hoisting(case: &mut Case) -> Verdict {
    if accesses_in(case.target).any(|access| access.array.ty().is_tensor() && access.may_skip_elements(&[])) {
        case.unproved("a transfer in the loop has a mask, which hoisting ignores");
    }
    Ok(())
}

/// For rewrites that restate accesses. They take lanes to lie side by side in memory, and some drop masks.
pub(super) fn doubt_irregular_accesses(case: &mut Case) -> Verdict {
    let has_gaps_in_rows = |array: Value| {
        let slice = array.def().filter(|op| matches!(op.name(), ops::MEMREF_SUBVIEW | ops::TENSOR_EXTRACT_SLICE));
        let skips =
            slice.is_some_and(|slice| slice.slice_ranges().iter().any(|[_, _, step]| step.constant() != Some(1)));
        skips || array.ty().strides().is_some_and(|(strides, _)| strides.last().is_some_and(|last| *last != Some(1)))
    };
    let is_irregular = |access: &VectorAccess| {
        let has_booleans = access.vector.ty().element().bits() == Some(1);
        has_booleans || has_gaps_in_rows(access.array) || access.may_skip_elements(&[])
    };
    let is_strided_lookup = |op: &Op| {
        let is_lookup = matches!(
            op.name(),
            ops::VECTOR_GATHER | ops::VECTOR_SCATTER | ops::VECTOR_EXPANDLOAD | ops::VECTOR_COMPRESSSTORE
        );
        is_lookup && op.operand(0).ty().is_memref() && !op.operand(0).ty().is_contiguous()
    };
    let access = accesses_in(case.target).find(is_irregular).map(|access| access.op);
    if let Some(op) = access.or_else(|| case.target.walk().into_iter().find(is_strided_lookup)) {
        case.unproved(format_args!("a `{}` has a mask, strides or booleans, which MLIR may overlook", op.name()));
    }
    Ok(())
}
