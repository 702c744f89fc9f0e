//! The lowering of the reference that kernels are checked against.
//!
//! It shares none of the other lowering's rewrites, so that one fault cannot make both sides wrong alike. It runs no
//! `canonicalize`, proves nothing, computes nothing ahead, selects no vector instructions and reuses no scratch memory.

use crate::make::assign;
use crate::refusals::refuse_tensors;
use crate::{arith, bf16, by_element, entry, loops, math, memory, outline, prepare, shake, to_llvm};
use sched_ir::{Builder, Diagnostic, Module, Type, VectorAccess, ops};
use sched_machine::{Lowering, Target};

const BUFFERIZE: &str =
    "one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops allow-unknown-ops}";
const FREE_BY_OWNERSHIP: &str = "expand-realloc{emit-deallocs=false},ownership-based-buffer-deallocation,
    buffer-deallocation-simplification,bufferization-lower-deallocations,convert-bufferization-to-memref";

pub(crate) fn lower(module: &Module, target: &Target) -> Result<(), Diagnostic> {
    spell_out_vector_accesses(module);
    prepare::decompose_composites(module)?;
    prepare::separate_empty_tensors(module);
    prepare::loosen_destinations(module);
    loops::note_tensor_ops(module);
    module.run_passes(BUFFERIZE)?;
    refuse_tensors(module)?;

    if let Some(poison) = target.poison {
        prepare::poison_fresh_memory(module, poison);
    }
    free_buffers(module)?;
    // MLIR would call into its own runtime for a copy with strides.
    for copy in module.op().find_all(ops::MEMREF_COPY) {
        assign(Builder::before(copy), ops::LINALG_COPY, copy.operand(0), copy.operand(1));
        copy.erase();
    }
    loops::expand_structured_ops(module);
    if target.lowering == Lowering::Shaken {
        shake::shake(module);
    }
    arith::split_results(module);
    arith::expand(module, target);
    bf16::expand(module);
    math::select(module, target);
    if let Some(kernel) = entry::find(module) {
        outline::nests(kernel);
    }
    to_llvm::convert(module)
}

/// Leaves MLIR only the plain reads and writes. It overlooks masks and strides, and packs booleans into bits.
fn spell_out_vector_accesses(module: &Module) {
    // Expanding an access erases the `vector.mask` around it, with its terminator, so list the accesses first.
    let mut accesses = module.op().walk();
    accesses.retain(|op| by_element::irregular_array(*op).is_some() || VectorAccess::of(*op).is_some());
    for op in accesses {
        if by_element::irregular_array(op).is_some() {
            by_element::expand_irregular(op);
        } else if let Some(access) = VectorAccess::of(op) {
            let is_partial = access.mask.is_some() || access.in_bounds.contains(&false);
            if is_partial || access.vector.ty().element() == Type::int(1) {
                by_element::expand_access(&access);
            }
        }
    }
}

/// Frees each buffer after its last use, or leaves all to MLIR if one outlives its block.
fn free_buffers(module: &Module) -> Result<(), Diagnostic> {
    memory::take_over_allocations(module);
    let allocations = module.op().find_all(ops::MEMREF_ALLOC);
    let last_users: Option<Vec<_>> = allocations.iter().copied().map(memory::last_user).collect();
    let Some(last_users) = last_users else { return module.run_passes(FREE_BY_OWNERSHIP) };
    for (allocation, last_user) in allocations.into_iter().zip(last_users) {
        Builder::after(last_user).op(ops::MEMREF_DEALLOC, &[allocation.result(0)], &[], &[]);
    }
    Ok(())
}
