//! From a scheduled payload to the LLVM dialect. `docs/backend.md` describes the stages.
//!
//! Nothing here moves, merges or splits a loop of the payload: those decisions belong to the schedule.

pub(crate) mod aliases;
mod arith;
mod assertions;
mod bf16;
mod booleans;
mod by_element;
pub(crate) mod compare;
mod copies;
mod entry;
mod freedoms;
pub(crate) mod libm;
mod llvm;
mod loops;
mod masked_tensors;
mod math;
mod memory;
mod offsets;
mod outline;
mod prefetch;
mod prepare;
mod proofs;
mod reference;
mod scalable;
mod shake;
mod threads;
mod tiles;
pub(crate) mod tosa;
mod transfers;
mod vector;
mod weights;
mod winograd;

pub(crate) use entry::KERNEL;
pub(crate) use memory::Scratch;
pub(crate) use outline::NESTS;
pub use prefetch::PREFETCH;
pub use prepare::is_tensor_arithmetic;
pub(crate) use prepare::poison_empty_tensors;
pub use proofs::BoundaryCheck;
pub(crate) use shake::SHAKE;
pub use tiles::{VECTOR_SIZES, is_lanewise};
pub(crate) use weights::{DATA, DATA_ALIGNMENT, Data};

use crate::signature::Signature;
use crate::target::{Cpu, Lowering, Numerics, Target};
use sched_interpreter::Diagnostic;
use sched_interpreter::ir::{Module, Op, Value, load_dialects};

/// What code generation needs to know about a lowered module.
pub(crate) struct Lowered {
    pub scratch: Scratch,
    /// Whether the schedule vectorized all of the arithmetic, so that LLVM need not try.
    pub vectorized: bool,
    /// See [`crate::Evidence::freedoms`].
    pub freedoms: Vec<&'static str>,
}

const BUFFERIZE: &str = "eliminate-empty-tensors,
    one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops allow-unknown-ops}";

/// For the vector ops that `vector::select` leaves to MLIR.
const GENERAL_VECTORS: &str = "func.func(lower-vector-multi-reduction,convert-vector-to-scf{full-unroll}),";

const TO_LLVM: &str = "expand-strided-metadata,func.func(affine-expand-index-ops),lower-affine,convert-scf-to-cf,
    convert-vector-to-llvm{force-32bit-vector-indices=false},convert-complex-to-standard,convert-arith-to-llvm,
    convert-to-llvm,reconcile-unrealized-casts";

/// Loads the dialects whose ops this crate builds.
pub(crate) fn load_all_dialects() {
    load_dialects(&[
        "affine",
        "arith",
        "bufferization",
        "func",
        "linalg",
        "llvm",
        "math",
        "memref",
        "omp",
        "scf",
        "tensor",
        "ub",
        "vector",
    ]);
}

/// Makes the kernel, and returns it.
fn begin(module: &Module, signature: &Signature) -> Result<Op, Diagnostic> {
    load_all_dialects();
    entry::wrap(module, signature)?;
    Ok(entry::find(module))
}

/// The kernel once the needless boundary checks are gone, and those that remain.
pub(crate) fn after_proofs(module: &Module, signature: &Signature) -> Result<(String, Vec<BoundaryCheck>), Diagnostic> {
    let kernel = begin(module, signature)?;
    let ranges = entry::ranges(kernel, signature);
    proofs::simplify(module, kernel, &ranges)?;
    Ok((kernel.print_alone(), proofs::remaining(kernel, &ranges)))
}

pub(crate) fn lower(
    module: &Module,
    signature: &Signature,
    target: &Target,
    data: &mut Data,
) -> Result<Lowered, Diagnostic> {
    let kernel = begin(module, signature)?;
    refuse_foreign_ops(module, &target.cpu)?;
    if !target.cpu.has("sve") {
        scalable::fix_lengths(module)?;
    }
    if matches!(target.lowering, Lowering::Reference | Lowering::Shaken) {
        return reference::lower(module, kernel, target, data);
    }
    masked_tensors::hide_starts(module, &entry::ranges(kernel, signature));
    let is_literal = target.lowering == Lowering::Literal;
    if !is_literal {
        proofs::simplify(module, kernel, &entry::ranges(kernel, signature))?;
    }
    let winograd = winograd::select(module, target).then_some(freedoms::WINOGRAD);
    weights::evaluate(module, kernel, target, data)?;
    tiles::vectorize(module)?;
    prepare::decompose(module)?;
    if vector::has_mixed_bytes(&target.cpu, 8 * target.cpu.vector_bytes()) {
        offsets::unsign_bytes(module);
    }
    let kernel = entry::find(module);
    if target.numerics != Numerics::Strict {
        math::mark_rounded_products(module);
    }
    if is_literal {
        loops::note_tensor_ops(module);
    }
    entry::outputs_as_tensors(kernel);
    module.run_passes(BUFFERIZE)?;
    masked_tensors::reveal_starts(module);
    module.run_passes("canonicalize,cse,canonicalize")?;

    refuse_tensors(module)?;
    spell_out_strided_lookups(module);
    target.poison.into_iter().for_each(|poison| prepare::poison_fresh_memory(module, poison));
    memory::decide(module, kernel, &entry::ranges(kernel, signature))?;
    copies::lower_copies(module, target);
    let scalar_loops = module.op().walk().into_iter().any(|op| op.dialect() == "linalg" || op.is("memref.load"));
    match is_literal {
        true => loops::expand_structured_ops(module),
        false => module.run_passes("convert-linalg-to-loops")?,
    }
    let reordered = freedoms::reordered(module).filter(|_| target.numerics != Numerics::Strict);
    arith::split_results(module);
    let selection = vector::select(module, target)?;
    arith::expand(module, target);
    bf16::expand(module);
    let freedoms = math::select(module, target).into_iter().chain(winograd).chain(reordered).collect();
    prefetch::insert(kernel, target);
    if !target.serial {
        threads::distribute(module, kernel);
    }
    let scratch = memory::place(kernel);
    outline::nests(kernel);
    let general = if selection.complete { "" } else { GENERAL_VECTORS };
    module.run_passes(&format!("scf-forall-to-for,{general}{TO_LLVM}"))?;
    finish(module)?;
    Ok(Lowered { scratch, vectorized: selection.any && !scalar_loops, freedoms })
}

/// The last steps, on the LLVM dialect.
fn finish(module: &Module) -> Result<(), Diagnostic> {
    refuse_leftovers(module, |op| !matches!(op.dialect(), "llvm" | "omp") && !op.is("builtin.module"))?;
    booleans::load_as_bytes(module);
    assertions::return_status(module);
    Ok(())
}

/// MLIR lowers a gather and its kin as if their array were dense, and held no booleans.
fn spell_out_strided_lookups(module: &Module) {
    let is_plain = |array: Value| array.ty().is_contiguous() && array.ty().element().bits() != Some(1);
    let ops = module.op().walk().into_iter();
    let lookups = ops.filter(|op| by_element::irregular_array(*op).is_some_and(|array| !is_plain(array)));
    lookups.for_each(by_element::expand_irregular);
}

fn refuse_tensors(module: &Module) -> Result<(), Diagnostic> {
    refuse_leftovers(module, |op| op.operands().iter().chain(&op.results()).any(|value| value.ty().is_tensor()))
}

/// LLVM aborts on the instructions of other processors.
fn refuse_foreign_ops(module: &Module, cpu: &Cpu) -> Result<(), Diagnostic> {
    const FEATURES: [(&str, &str); 4] =
        [("amx", "amx-tile"), ("arm_neon", "neon"), ("arm_sme", "sme"), ("arm_sve", "sve")];
    let lacks = |op: &Op| FEATURES.iter().any(|(dialect, feature)| op.dialect() == *dialect && !cpu.has(feature));
    let Some(op) = module.op().walk().into_iter().find(lacks) else { return Ok(()) };
    Err(op.error(format!("the CPU `{}` has no instruction for `{}`", cpu.name, op.name())))
}

/// Refuses the first op that a stage should have removed. Glue is blamed only if nothing else is left.
fn refuse_leftovers(module: &Module, is_left: impl Fn(Op) -> bool) -> Result<(), Diagnostic> {
    let left = module.op().walk().into_iter().filter(|op| is_left(*op));
    let culprit = left.min_by_key(|op| matches!(op.dialect(), "builtin" | "bufferization"));
    culprit.map_or(Ok(()), |op| Err(op.error(format!("there is no lowering for `{}` on these types", op.name()))))
}
