// check: illegal
// MLIR swaps the offsets of the two buffers.
func.func @f(%v: vector<4xf32>, %a: memref<6xf32>, %at: index) {
  vector.transfer_write %v, %a[%at] : vector<4xf32>, memref<6xf32>
  return
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    transform.apply_patterns to %function {
      transform.apply_patterns.vector.split_transfer_full_partial split_transfer_strategy = "linalg-copy"
      // ^ error: at the start of the buffer
    } : !op
    transform.yield
  }
}

// -----
// check: legal
// The nearest legal twin.
func.func @f(%v: vector<4xf32>, %a: memref<6xf32>, %at: index) {
  vector.transfer_write %v, %a[%at] : vector<4xf32>, memref<6xf32>
  return
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    transform.apply_patterns to %function {
      transform.apply_patterns.vector.split_transfer_full_partial split_transfer_strategy = "vector-transfer"
    } : !op
    transform.yield
  }
}
