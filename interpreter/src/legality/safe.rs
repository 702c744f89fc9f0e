//! The pattern sets and registered passes that cannot change a result, in groups that share a reason.
//!
//! Any other is unproved. The transform ops that are safe say so in their rows of the table.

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
pub(super) const ACCESS_PATTERNS: &[&str] = &["memref.extract_address_computations memref.fold_memref_alias_ops \
     tensor.fold_tensor_subset_ops tensor.fold_tensor_subset_ops_into_vector_transfers \
     vector.lower_transfer vector.lower_gather vector.transfer_permutation_patterns vector.transfer_to_scf \
     vector.split_transfer_full_partial vector.cast_away_vector_leading_one_dim \
     vector.rank_reducing_subview_patterns vector.drop_inner_most_unit_dims_from_xfer_ops"];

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
    // It gives each element the same terms in the same order, but for products with a zero that it has inserted.
    "sched-canonicalize",
    // They choose only where values are stored.
    "one-shot-bufferize eliminate-empty-tensors empty-tensor-to-alloc-tensor buffer-deallocation-pipeline \
     ownership-based-buffer-deallocation buffer-deallocation-simplification bufferization-lower-deallocations \
     convert-bufferization-to-memref buffer-hoisting buffer-loop-hoisting promote-buffers-to-stack",
    // They write each op as the instructions that define it.
    "convert-scf-to-cf convert-scf-to-openmp convert-math-to-libm finalize-memref-to-llvm convert-arith-to-llvm \
     convert-cf-to-llvm convert-func-to-llvm convert-index-to-llvm convert-math-to-llvm convert-openmp-to-llvm \
     convert-ub-to-llvm",
];

/// Passes that only restate which elements an access touches. That holds unless it has a mask or strides.
pub(super) const ACCESS_PASSES: &[&str] =
    &["fold-memref-alias-ops fold-tensor-subset-ops convert-vector-to-scf convert-vector-to-llvm convert-to-llvm"];

/// Whether `name` is one of the words in `groups`.
pub(super) fn is_listed(groups: &[&str], name: &str) -> bool {
    groups.iter().flat_map(|group| group.split_whitespace()).any(|entry| entry == name)
}
