//! From tensors to buffers, by MLIR's one-shot bufferization.
//!
//! ```text
//! %e = tensor.empty                   %b = memref.alloc
//! %t = linalg.fill outs(%e)     =>    linalg.fill outs(%b)
//! ```

use crate::refusals::refuse_tensors;
use crate::{by_element, entry, masked_tensors};
use sched_ir::{Diagnostic, Module, Value};

const OPTIONS: &str = "bufferize-function-boundaries allow-return-allocs-from-loops allow-unknown-ops";

pub(crate) fn bufferize(module: &Module) -> Result<(), Diagnostic> {
    let kernel = entry::find(module);
    if let Some(kernel) = kernel {
        entry::outputs_as_tensors(kernel);
    }
    // Without a kernel, the functions keep MLIR's calling convention, and take dense buffers.
    let layouts = if kernel.is_some() { "" } else { "function-boundary-type-conversion=identity-layout-map" };
    module.run_passes(&format!("eliminate-empty-tensors,one-shot-bufferize{{{OPTIONS} {layouts}}}"))?;
    masked_tensors::reveal_starts(module);
    module.run_passes("canonicalize,cse,canonicalize")?;
    refuse_tensors(module)?;
    spell_out_strided_lookups(module);
    Ok(())
}

/// Expands the gathers and their kin that MLIR would get wrong. It takes their array to be dense, and to hold no booleans.
fn spell_out_strided_lookups(module: &Module) {
    let is_plain = |array: Value| array.ty().is_contiguous() && array.ty().element().bits() != Some(1);
    let mut lookups = module.op().walk();
    lookups.retain(|op| by_element::irregular_array(*op).is_some_and(|array| !is_plain(array)));
    lookups.into_iter().for_each(by_element::expand_irregular);
}
