// check: illegal
// Each part of a row is normalised on its own.
!t = tensor<4x12xf32>
func.func @f(%x: !t, %init: !t) -> !t {
  %result = linalg.softmax dimension(1) ins(%x : !t) outs(%init : !t) -> !t
  return %result : !t
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.softmax"]} in %root : (!op) -> !op
    %results:2 = transform.structured.tile_using_for %t tile_sizes [0, 4] : (!op) -> (!op, !op)
    // ^ error: cuts the softmax along its dimension 1
    transform.yield
  }
}

// -----
// check: legal
// The nearest legal twin.
!t = tensor<4x12xf32>
func.func @f(%x: !t, %init: !t) -> !t {
  %result = linalg.softmax dimension(1) ins(%x : !t) outs(%init : !t) -> !t
  return %result : !t
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.softmax"]} in %root : (!op) -> !op
    %results:2 = transform.structured.tile_using_for %t tile_sizes [2, 0] : (!op) -> (!op, !op)
    transform.yield
  }
}
