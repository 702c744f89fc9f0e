// check: illegal
// MLIR drops the stride.
func.func @f(%x: tensor<4xf32>, %y: tensor<8xf32>) -> tensor<8xf32> {
  %result = tensor.insert_slice %x into %y[1] [4] [2] : tensor<4xf32> into tensor<8xf32>
  return %result : tensor<8xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["tensor.insert_slice"]} in %root : (!op) -> !op
    transform.structured.vectorize %t : !op
    // ^ error: has strides
    transform.yield
  }
}

// -----
// check: legal
// The nearest legal twin.
func.func @f(%x: tensor<4xf32>, %y: tensor<8xf32>) -> tensor<8xf32> {
  %result = tensor.insert_slice %x into %y[1] [4] [1] : tensor<4xf32> into tensor<8xf32>
  return %result : tensor<8xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["tensor.insert_slice"]} in %root : (!op) -> !op
    transform.structured.vectorize %t : !op
    transform.yield
  }
}
