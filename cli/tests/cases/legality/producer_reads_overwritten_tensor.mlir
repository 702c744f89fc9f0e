// check: illegal
// The matmul would start from rows that the loop has already replaced.
!t = tensor<8x8xf32>
func.func @f(%a: !t, %b: !t, %c: !t) -> !t {
  %product = linalg.matmul ins(%a, %b : !t, !t) outs(%c : !t) -> !t
  %result = linalg.transpose ins(%product : !t) outs(%c : !t) permutation = [1, 0]
  return %result : !t
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %producer = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %t = transform.get_consumers_of_result %producer[0] : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %t tile_sizes [4] : (!op) -> (!op, !op)
    %fused:2 = transform.structured.fuse_into_containing_op %producer into %loop : (!op, !op) -> (!op, !op)
    // ^ error: already overwritten
    transform.yield
  }
}

// -----
// check: legal
// The nearest legal twin.
!t = tensor<8x8xf32>
func.func @f(%a: !t, %b: !t, %c: !t) -> !t {
  %product = linalg.matmul ins(%a, %b : !t, !t) outs(%c : !t) -> !t
  %result = linalg.negf ins(%product : !t) outs(%c : !t) -> !t
  return %result : !t
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %producer = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %t = transform.get_consumers_of_result %producer[0] : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %t tile_sizes [4] : (!op) -> (!op, !op)
    %fused:2 = transform.structured.fuse_into_containing_op %producer into %loop : (!op, !op) -> (!op, !op)
    transform.yield
  }
}
