// Partial sums, and masked vectors.
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %softmax = transform.structured.match ops{["linalg.softmax"]} in %root : (!op) -> !op
    %quotient = transform.structured.decompose_interface %softmax : (!op) -> !op
    %reductions = transform.structured.match ops{["linalg.reduce"]} in %root : (!op) -> !op
    %sums, %largest = transform.split_handle %reductions : (!op) -> (!op, !op)
    %fill, %lanes, %total, %loop = transform.structured.tile_reduction_using_for %sums by tile_sizes = [0, 16]
      : (!op) -> (!op, !op, !op, !op)
    %shares:4 = transform.structured.tile_reduction_using_forall %largest by tile_sizes = [0, 32]
      : (!op) -> (!op, !op, !op, !op)
    %rows, %threads = transform.structured.tile_using_forall %quotient num_threads [3, 0] : (!op) -> (!op, !op)
    transform.structured.vectorize %rows vector_sizes [3, 64] : !op
    transform.structured.vectorize %total : !op
    transform.apply_patterns to %function {
      transform.apply_patterns.vector.lower_masked_transfers
      transform.apply_patterns.vector.reduction_to_contract
      transform.apply_patterns.tensor.fold_tensor_subset_ops
    } : !op
    transform.yield
  }
}
