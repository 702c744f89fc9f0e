//! The passes of the lowering, in their order.
//!
//! A pass learns all that it needs from the IR and from the [`Target`], so each can also run alone, from a file.

use crate::memory::Scratch;
use crate::proofs::BoundaryCheck;
use crate::weights::Weights;
use crate::{
    arith, bf16, bufferize, copies, entry, freedoms, loops, masked_tensors, math, memory, offsets, outline, prefetch,
    prepare, proofs, reference, refusals, scalable, threads, tiles, to_llvm, tosa, vector, weights, winograd,
};
use sched_ir::{Diagnostic, Module, Op, Signature, libm, load_dialects, ops, strip_schedules};
use sched_machine::{Lowering, Numerics, Target};
use std::collections::BTreeSet;

/// One named pass on a module.
pub(crate) struct Pass {
    pub name: &'static str,
    pub summary: &'static str,
    pub run: fn(&Module, &mut Run) -> Result<(), Diagnostic>,
}

/// What the passes of one lowering are given, and what they report.
pub(crate) struct Run<'a, 'w> {
    pub target: &'a Target,
    /// Where weights go, unless they are to stay in the IR.
    pub weights: Option<&'a mut Weights<'w>>,
    pub lowered: Lowered,
}

/// What code generation needs to know about a lowered module.
#[derive(Default)]
pub struct Lowered {
    /// The scratch memory that its kernel must be given.
    pub scratch: Scratch,
    /// Whether it has vector ops, and whether it has loops on single elements, which LLVM should try to vectorize.
    has_vectors: bool,
    has_scalar_loops: bool,
    /// The ways in which its arithmetic departs from the payload's.
    pub freedoms: BTreeSet<&'static str>,
}

impl Lowered {
    /// Whether the schedule vectorized all of the arithmetic, so that LLVM need not try.
    pub fn is_vectorized(&self) -> bool {
        self.has_vectors && !self.has_scalar_loops
    }
}

#[rustfmt::skip]
pub(crate) const PASSES: &[Pass] = &[
    Pass { name: "sched-normalize", summary: "Lower TOSA, calls of the C math library and scalable vectors", run: normalize },
    Pass { name: "sched-prove-bounds", summary: "Remove the boundary checks that can be proved needless", run: prove_bounds },
    Pass { name: "sched-store-weights", summary: "Evaluate what follows from weights alone (only in sched's JIT)", run: store_weights },
    Pass { name: "sched-vectorize-tiles", summary: "Turn tiles with `sched.vector_sizes` into vector ops", run: vectorize_tiles },
    Pass { name: "sched-decompose", summary: "Rewrite softmax, pack, unpack, pad and concat into plain ops", run: decompose },
    Pass { name: "sched-bufferize", summary: "Turn tensors into buffers", run: to_buffers },
    Pass { name: "sched-bound-buffers", summary: "Find the most bytes that each buffer can need", run: bound_buffers },
    Pass { name: "sched-expand-loops", summary: "Turn copies, fills and structured ops into loops", run: expand_loops },
    Pass { name: "sched-select-vectors", summary: "Cut vectors of any shape into registers", run: select_vectors },
    Pass { name: "sched-expand-arith", summary: "Expand divisions, casts and bf16 arithmetic", run: expand_arith },
    Pass { name: "sched-select-math", summary: "Fuse multiply-adds and approximate math functions", run: select_math },
    Pass { name: "sched-prefetch", summary: "Insert the prefetches that annotated loops ask for", run: insert_prefetches },
    Pass { name: "sched-distribute", summary: "Run each outermost scf.forall on OpenMP threads", run: distribute },
    Pass { name: "sched-place-buffers", summary: "Put the kernel's buffers on the stack or in scratch memory", run: place_buffers },
    Pass { name: "sched-outline", summary: "Move the kernel's parallel regions and loop nests into functions", run: outline_nests },
    Pass { name: "sched-to-llvm", summary: "Convert what is left to the LLVM dialect", run: |module, _| to_llvm::convert(module) },
];

/// Loads the dialects whose ops this crate builds.
pub fn load_all_dialects() {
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

/// Lowers the function that `signature` describes into a kernel that takes plain pointers. See [`crate::KERNEL`].
pub fn lower(
    module: &Module,
    signature: &Signature,
    target: &Target,
    weights: Option<&mut Weights>,
) -> Result<Lowered, Diagnostic> {
    load_all_dialects();
    entry::wrap(module, signature)?;
    let mut run = Run { target, weights, lowered: Lowered::default() };
    if matches!(target.lowering, Lowering::Reference | Lowering::Shaken) {
        normalize(module, &mut run)?;
        store_weights(module, &mut run)?;
        reference::lower(module, target)?;
    } else {
        PASSES.iter().try_for_each(|pass| (pass.run)(module, &mut run))?;
    }
    Ok(run.lowered)
}

/// The kernel once the needless boundary checks are gone, and those that remain.
pub fn after_proofs(module: &Module, signature: &Signature) -> Result<(String, Vec<BoundaryCheck>), Diagnostic> {
    load_all_dialects();
    let kernel = entry::wrap(module, signature)?;
    let ranges = entry::ranges(kernel);
    proofs::simplify(module, kernel, &ranges)?;
    Ok((kernel.print_alone(), proofs::remaining(kernel, &ranges)))
}

/// The kernel, or if there is none, every function with a body.
fn functions(module: &Module) -> Vec<Op> {
    entry::find(module).map_or_else(|| module.functions(), |kernel| vec![kernel])
}

fn normalize(module: &Module, run: &mut Run) -> Result<(), Diagnostic> {
    strip_schedules(module);
    refusals::refuse_foreign_ops(module, &run.target.cpu)?;
    libm::replace_calls(module);
    tosa::lower_tosa(module)?;
    if run.target.cpu.has("sve") { Ok(()) } else { scalable::fix_lengths(module) }
}

fn prove_bounds(module: &Module, run: &mut Run) -> Result<(), Diagnostic> {
    masked_tensors::hide_starts(module, &entry::find(module).map_or_default(entry::ranges));
    if run.target.lowering == Lowering::Literal {
        return Ok(());
    }
    functions(module).into_iter().try_for_each(|function| proofs::simplify(module, function, &entry::ranges(function)))
}

fn store_weights(module: &Module, run: &mut Run) -> Result<(), Diagnostic> {
    // The transform of a constant filter is then computed ahead too. A schedule need not have called this pass.
    winograd::select(module.op(), run.target);
    if module.op().walk().iter().any(|op| op.attr(winograd::TRANSFORM).is_some()) {
        run.lowered.freedoms.insert(freedoms::WINOGRAD);
    }
    match (entry::find(module), &mut run.weights) {
        (Some(kernel), Some(store)) => weights::evaluate(module, kernel, run.target, store),
        _ => Ok(()),
    }
}

fn vectorize_tiles(module: &Module, _: &mut Run) -> Result<(), Diagnostic> {
    tiles::vectorize(module)
}

fn decompose(module: &Module, _: &mut Run) -> Result<(), Diagnostic> {
    prepare::decompose(module)
}

/// Also makes the choices that need to tell values apart, which is no longer possible once they share buffers.
fn to_buffers(module: &Module, run: &mut Run) -> Result<(), Diagnostic> {
    let Target { cpu, numerics, lowering, poison, .. } = run.target;
    if vector::has_mixed_bytes(cpu, 8 * cpu.vector_bytes()) {
        offsets::unsign_bytes(module);
    }
    if *numerics != Numerics::Strict {
        math::mark_rounded_products(module);
    }
    if *lowering == Lowering::Literal {
        loops::note_tensor_ops(module);
    }
    bufferize::bufferize(module)?;
    poison.iter().for_each(|poison| prepare::poison_fresh_memory(module, *poison));
    Ok(())
}

fn bound_buffers(module: &Module, _: &mut Run) -> Result<(), Diagnostic> {
    match entry::find(module) {
        Some(kernel) => memory::decide(module, kernel, &entry::ranges(kernel)),
        None => memory::leave_on_heap(module),
    }
}

fn expand_loops(module: &Module, run: &mut Run) -> Result<(), Diagnostic> {
    copies::lower_copies(module, run.target);
    run.lowered.has_scalar_loops =
        module.op().walk().iter().any(|op| op.dialect() == "linalg" || op.is(ops::MEMREF_LOAD));
    if run.target.lowering == Lowering::Literal {
        loops::expand_structured_ops(module);
        return Ok(());
    }
    module.run_passes("convert-linalg-to-loops")
}

fn select_vectors(module: &Module, run: &mut Run) -> Result<(), Diagnostic> {
    if run.target.numerics != Numerics::Strict {
        run.lowered.freedoms.extend(freedoms::reordered(module));
    }
    arith::split_results(module);
    run.lowered.has_vectors = vector::select(module, run.target)?;
    Ok(())
}

fn expand_arith(module: &Module, run: &mut Run) -> Result<(), Diagnostic> {
    arith::expand(module, run.target);
    bf16::expand(module);
    Ok(())
}

fn select_math(module: &Module, run: &mut Run) -> Result<(), Diagnostic> {
    run.lowered.freedoms.extend(math::select(module, run.target));
    Ok(())
}

fn insert_prefetches(module: &Module, run: &mut Run) -> Result<(), Diagnostic> {
    functions(module).into_iter().for_each(|function| prefetch::insert(function, run.target));
    Ok(())
}

fn distribute(module: &Module, run: &mut Run) -> Result<(), Diagnostic> {
    if !run.target.serial {
        functions(module).into_iter().for_each(|function| threads::distribute(module, function));
    }
    Ok(())
}

fn place_buffers(module: &Module, run: &mut Run) -> Result<(), Diagnostic> {
    run.lowered.scratch = entry::find(module).map_or_default(memory::place);
    Ok(())
}

fn outline_nests(module: &Module, _: &mut Run) -> Result<(), Diagnostic> {
    entry::find(module).into_iter().for_each(outline::nests);
    Ok(())
}
