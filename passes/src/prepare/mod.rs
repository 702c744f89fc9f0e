//! Brings a payload on tensors into the form that bufferization expects.
//!
//! ```text
//! %p = tensor.pad %x low[1] high[1]   =>   %e = tensor.empty
//!                                          %p = tensor.insert_slice %x into %e[1], and a linalg.fill of each border
//! ```
//!
//! MLIR decomposes the composite ops, as `decompose.mlir` tells it. `borders` and `destinations` then spare copies.
//! `poison` prepares a payload for the run check.

mod borders;
mod destinations;
mod poison;

pub(crate) use destinations::{loosen_destinations, separate_empty_tensors};
pub use poison::poison_empty_tensors;
pub(crate) use poison::poison_fresh_memory;

use sched_ir::{Builder, Diagnostic, Module, OpName, Source, is_tensor_arithmetic, ops};

const DECOMPOSED: [OpName; 5] =
    [ops::LINALG_SOFTMAX, ops::LINALG_PACK, ops::LINALG_UNPACK, ops::TENSOR_PAD, ops::TENSOR_CONCAT];

/// Removes the ops that cannot be bufferized, or only at a cost.
pub(crate) fn decompose(module: &Module) -> Result<(), Diagnostic> {
    decompose_composites(module)?;
    module.run_passes("func.func(lower-vector-mask)")?;
    borders::fill_borders(module);
    destinations::fill_splat_destinations(module);
    loosen_destinations(module);
    separate_empty_tensors(module);
    Ok(())
}

/// Replaces the ops that have no lowering to loops by MLIR's definitions of them.
pub(crate) fn decompose_composites(module: &Module) -> Result<(), Diagnostic> {
    let ops = module.op().walk();
    let has_tensor_arithmetic = ops.iter().copied().any(is_tensor_arithmetic);
    if ops.iter().any(|op| DECOMPOSED.contains(&op.name())) {
        run_decompositions(module)?;
    }
    if has_tensor_arithmetic {
        module.run_passes("convert-elementwise-to-linalg")?;
    }
    Ok(())
}

/// Has MLIR run `decompose.mlir` on `module`.
fn run_decompositions(module: &Module) -> Result<(), Diagnostic> {
    let schedule = Module::parse(&Source::new("", include_str!("decompose.mlir")))?;
    let embedded = Builder::at_end(module.body()).insert(schedule.op().detached_copy());
    let outcome = module.run_passes("transform-interpreter{entry-point=sched_decompose disable-expensive-checks}");
    embedded.erase();
    outcome.map_err(|error| {
        // The user has never seen this schedule, so point at the payload.
        let mut places = [&error.place].into_iter().chain(error.notes.iter().map(|note| &note.place)).flatten();
        let in_payload = places.find(|place| !place.file.is_empty());
        Diagnostic::error(in_payload.cloned(), &error.message)
    })
}
