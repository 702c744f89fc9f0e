//! Selects instructions for vectors of any rank and size, by cutting them into registers.
//!
//! ```text
//! %a = vector.transfer_read %in : vector<2x8xf32>        %a0 = llvm.load %in_0 : vector<8xf32>
//! %b = arith.addf %a, %a                           =>    %b0 = arith.addf %a0, %a0
//! vector.transfer_write %b, %out                         llvm.store %b0, %out_0
//!                                                        ... and the same for the second row
//! ```
//!
//! The work is driven by demand. A *piece* is some elements of a vector as the lanes of one register, and
//! `Selector::piece` computes one when it is asked. Broadcasts, transposes and casts of shape only renumber the
//! elements, so they cost nothing. Elementwise ops ask for the same piece of their operands, and reads load it. Stores,
//! loops and reductions ask for one register at a time, which also orders the instructions so that few registers are
//! live at once. An op that is not understood gets its operands put together again, and is left to MLIR.
//!
//! Each of these layers uses only those above it:
//!
//! 1. `lanes`, `views`, `transfer` and `reduction` describe vectors and ops, and make nothing.
//! 2. `emitter` makes ops on registers, with `shuffle`, `masks` and `addresses`.
//! 3. `selector` computes pieces.
//! 4. `writes`, `dots` and `reduce` ask for pieces.
//! 5. `rewrite` walks a function, and decides what becomes of each op.

mod addresses;
mod dots;
mod emitter;
mod lanes;
mod masks;
mod reduce;
mod reduction;
mod rewrite;
mod selector;
mod shuffle;
mod transfer;
mod views;
mod writes;

pub(crate) use dots::has_mixed_bytes;

use crate::shapes::shape_of;
use sched_ir::{Diagnostic, ForLoop, Function, Module, Value, ops};
use sched_machine::Target;

/// The most elements in one vector. Each register of it becomes an instruction of its own.
const LARGEST_VECTOR: i64 = 1 << 16;
/// The most KiB of vectors that one loop carries. LLVM's time grows much faster than their number.
const MOST_CARRIED_KIB: i64 = 128;

/// Cuts the vectors of each function into registers, and returns whether it cut any. A function with branches between
/// blocks, or with scalable vectors, is left to MLIR.
pub(crate) fn select(module: &Module, target: &Target) -> Result<bool, Diagnostic> {
    let mut has_vectors = false;
    for function in Function::all_in(module.op()) {
        let Some(body) = function.op().body() else { continue };
        let ops = function.op().walk();
        let vectors: Vec<_> = ops.iter().flat_map(|op| op.results()).filter(|value| value.ty().is_vector()).collect();
        for vector in &vectors {
            refuse_giant(*vector)?;
        }
        ForLoop::all_in(function.op()).into_iter().try_for_each(refuse_overloaded)?;
        let has_branches = ops.iter().any(|op| op.dialect() == "cf" && !op.is(ops::CF_ASSERT));
        let has_scalable = vectors.iter().any(|vector| vector.ty().is_scalable());
        if vectors.is_empty() || has_branches || has_scalable {
            continue;
        }
        rewrite::function_body(module.op(), body, target);
        has_vectors = true;
    }
    Ok(has_vectors)
}

fn refuse_giant(vector: Value) -> Result<(), Diagnostic> {
    let count = shape_of(vector).into_iter().fold(1, i64::saturating_mul);
    if count <= LARGEST_VECTOR {
        return Ok(());
    }
    let message = format!("`{}` has more than {LARGEST_VECTOR} elements", vector.ty());
    Err(Diagnostic::error(vector.place(), message).with_help("tile the op before vectorizing it"))
}

fn refuse_overloaded(for_loop: ForLoop) -> Result<(), Diagnostic> {
    let bits = |vector: Value| {
        shape_of(vector).iter().product::<i64>() * i64::from(vector.ty().element().bits().unwrap_or(64))
    };
    let kib = for_loop.carried().into_iter().filter(|value| value.ty().is_vector()).map(bits).sum::<i64>() / (8 << 10);
    if kib <= MOST_CARRIED_KIB {
        return Ok(());
    }
    let message = format!("this loop carries {kib} KiB of vectors, and the most is {MOST_CARRIED_KIB} KiB");
    Err(for_loop.op().error(message).with_help("tile the op before vectorizing it"))
}
