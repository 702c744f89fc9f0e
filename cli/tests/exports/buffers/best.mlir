// An accumulator in memory.
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %term, %loop = transform.structured.tile_using_for %matmul tile_sizes [0, 0, 1] : (!op) -> (!op, !op)
    transform.structured.vectorize %term : !op
    transform.apply_patterns to %function {
      transform.apply_patterns.canonicalization
      transform.apply_patterns.memref.fold_memref_alias_ops
      transform.apply_patterns.memref.resolve_ranked_shaped_type_result_dims
    } : !op
    %hoisted = transform.structured.hoist_redundant_vector_transfers %function : (!op) -> !op
    transform.yield
  }
}
