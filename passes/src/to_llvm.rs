//! The last stage, in which MLIR's own conversions take what is left to the LLVM dialect.

use crate::refusals::refuse_leftovers;
use crate::{assertions, booleans};
use sched_ir::{Diagnostic, Module, OpName, ops};

/// The vector ops that MLIR must take apart first, and the passes that do.
const COMPOSITE_VECTOR_OPS: [OpName; 3] =
    [ops::VECTOR_MULTI_REDUCTION, ops::VECTOR_TRANSFER_READ, ops::VECTOR_TRANSFER_WRITE];
const LOWER_COMPOSITE_VECTOR_OPS: &str = "func.func(lower-vector-multi-reduction,convert-vector-to-scf{full-unroll})";

const TO_LLVM: &str = "expand-strided-metadata,func.func(affine-expand-index-ops),lower-affine,convert-scf-to-cf,
    convert-vector-to-llvm{force-32bit-vector-indices=false},convert-complex-to-standard,convert-arith-to-llvm,
    convert-to-llvm,reconcile-unrealized-casts";

pub(crate) fn convert(module: &Module) -> Result<(), Diagnostic> {
    let has_composites = module.op().walk().iter().any(|op| COMPOSITE_VECTOR_OPS.contains(&op.name()));
    let first = if has_composites { format!("{LOWER_COMPOSITE_VECTOR_OPS},") } else { String::new() };
    module.run_passes(&format!("scf-forall-to-for,{first}{TO_LLVM}"))?;
    refuse_leftovers(module, |op| !matches!(op.dialect(), "llvm" | "omp") && !op.is(ops::BUILTIN_MODULE))?;
    booleans::load_as_bytes(module);
    assertions::return_status(module);
    Ok(())
}
