//! The rewrites that cannot change a result, in groups that share a reason.
//!
//! A name that ends in `*` stands for all that begin so. Whatever is neither here nor checked is unproved.

use sched_ir::Op;

/// Transform ops that only find, compare or pass on handles and parameters, or that run other ops.
const LOOKING: &str = "match.* structured.match sparse_tensor.match.* pdl_match irdl.collect_matching collect_matching \
    get_* dlti.query cast merge_handles split_handle select replicate num_associations param.constant tune.* smt.* \
    print debug.* verify yield sequence named_sequence include foreach foreach_match alternatives with_pdl_patterns";

/// Transform ops, after `transform.`.
pub(super) const OPS: &[&str] = &[
    // They move or drop only ops without effects, by what each op declares of itself.
    "apply_cse apply_dce apply_licm",
    // The iterations of these loops are independent by definition, so any order or placement serves.
    "loop.forall_to_for loop.forall_to_parallel loop.parallel_for_to_nested_fors gpu.map_forall_to_blocks \
     gpu.map_nested_forall_to_threads structured.gpu.map_copy_to_threads",
    // They move ops, unchanged and in their order, out of a region.
    "loop.outline loop.promote_if_one_iteration",
    // They replace an op by its definition.
    "structured.generalize structured.convert_to_loops structured.decompose_interface structured.lower_pack \
     structured.lower_unpack structured.rewrite_in_destination_passing_style structured.insert_slice_to_copy \
     structured.linalg_copy_to_memref structured.decompose_winograd_op",
    // They choose only where values are stored.
    "structured.promote_tensor structured.eliminate_empty_tensors bufferization.eliminate_empty_tensors \
     bufferization.empty_tensor_to_alloc_tensor bufferization.buffer_loop_hoisting",
    // They make a buffer or a pad larger, and go on using the same part of it.
    "memref.make_loop_independent tensor.make_loop_independent",
    // It proves each bound that it removes.
    "affine.simplify_min_max_affine_ops",
];

/// Pattern sets, after `transform.apply_patterns.`. `masks` checks the folding that comes with each.
pub(super) const PATTERNS: &[&str] = &[
    // The identities that each op declares, and rewrites of indices and sizes alone.
    "canonicalization linalg.tiling_canonicalization scf.for_loop_canonicalization memref.expand_ops \
     memref.expand_strided_metadata memref.resolve_ranked_shaped_type_result_dims",
    // They replace an op by its definition.
    "linalg.decompose_pad linalg.decompose_pack_unpack tensor.decompose_concat vector.lower_bitcast \
     vector.lower_broadcast vector.lower_contraction vector.lower_create_mask vector.lower_interleave \
     vector.lower_masked_transfers vector.lower_masks vector.lower_multi_reduction vector.lower_outerproduct \
     vector.lower_scan vector.lower_shape_cast vector.lower_transpose vector.materialize_masks \
     vector.interleave_to_shuffle vector.unroll_from_elements vector.unroll_to_elements",
    // They touch only what holds no data, or what nothing reads.
    "tensor.fold_tensor_empty linalg.fold_pack_unpack_into_empty linalg.erase_unnecessary_inputs \
     memref.alloc_to_alloca",
    // They drop axes of size one, which leaves the order of the elements as it is.
    "linalg.fold_unit_extent_dims_via_reshapes linalg.fold_unit_extent_dims_via_slices \
     vector.drop_unit_dims_with_shape_cast",
    // They regroup the same arithmetic on the same lanes.
    "vector.reduction_to_contract vector.fold_arith_extension vector.sink_ops",
    // It moves the same bits. `patterns` refuses the one case in which it does not.
    "vector.rewrite_narrow_types",
];

/// Pattern sets that only restate which elements an access touches. That holds unless it has a mask or strides.
pub(super) const ACCESS_PATTERNS: &[&str] = &[
    "memref.fold_memref_alias_ops tensor.fold_tensor_subset_ops tensor.fold_tensor_subset_ops_into_vector_transfers \
     vector.lower_transfer vector.lower_gather vector.transfer_permutation_patterns vector.transfer_to_scf \
     vector.split_transfer_full_partial vector.cast_away_vector_leading_one_dim \
     vector.rank_reducing_subview_patterns vector.drop_inner_most_unit_dims_from_xfer_ops",
];

/// Registered passes. `masks` checks their folding and their bufferization.
pub(super) const PASSES: &[&str] = &[
    // They apply the identities that each op declares, and move or drop only ops without effects.
    "canonicalize cse symbol-dce loop-invariant-code-motion strip-debuginfo resolve-shaped-type-result-dims \
     resolve-ranked-shaped-type-result-dims reconcile-unrealized-casts",
    // They replace an op by its definition.
    "inline linalg-generalize-named-ops convert-elementwise-to-linalg convert-linalg-to-loops \
     convert-linalg-to-affine-loops convert-linalg-to-parallel-loops lower-affine expand-strided-metadata memref-expand \
     scf-forall-to-for scf-forall-to-parallel lower-vector-mask lower-vector-multi-reduction tosa-to-scf tosa-to-linalg \
     tosa-to-linalg-named tosa-to-arith tosa-to-tensor tosa-optional-decompositions tosa-make-broadcastable \
     sched-winograd",
    // They choose only where values are stored.
    "one-shot-bufferize eliminate-empty-tensors empty-tensor-to-alloc-tensor buffer-deallocation-pipeline \
     ownership-based-buffer-deallocation buffer-deallocation-simplification bufferization-lower-deallocations \
     convert-bufferization-to-memref buffer-hoisting buffer-loop-hoisting promote-buffers-to-stack",
    // They write each op as the instructions that define it.
    "convert-scf-to-cf convert-scf-to-openmp convert-math-to-libm finalize-memref-to-llvm convert-arith-to-llvm \
     convert-cf-to-llvm convert-func-to-llvm convert-index-to-llvm convert-math-to-llvm convert-openmp-to-llvm \
     convert-ub-to-llvm",
];

/// Like [`ACCESS_PATTERNS`], for passes.
pub(super) const ACCESS_PASSES: &[&str] =
    &["fold-memref-alias-ops fold-tensor-subset-ops convert-vector-to-scf convert-vector-to-llvm convert-to-llvm"];

pub(super) fn is_listed(groups: &[&str], name: &str) -> bool {
    let matches = |entry: &str| entry.strip_suffix('*').map_or(entry == name, |start| name.starts_with(start));
    groups.iter().flat_map(|group| group.split_whitespace()).any(matches)
}

pub(super) fn only_looks(step: Op) -> bool {
    is_listed(&[LOOKING], step.name().as_str().trim_prefix("transform."))
}
