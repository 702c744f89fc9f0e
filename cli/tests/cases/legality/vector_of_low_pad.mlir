// check: illegal
// MLIR puts the data at the start.
func.func @f(%x: tensor<6xf32>) -> tensor<8xf32> {
  %zero = arith.constant 0.0 : f32
  %result = tensor.pad %x low[1] high[1] {
  ^bb0(%at: index):
    tensor.yield %zero : f32
  } : tensor<6xf32> to tensor<8xf32>
  return %result : tensor<8xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["tensor.pad"]} in %root : (!op) -> !op
    transform.structured.vectorize %t vector_sizes [8] : !op
    // ^ error: low padding on axis 0
    transform.yield
  }
}

// -----
// check: legal
// The nearest legal twin.
func.func @f(%x: tensor<6xf32>) -> tensor<8xf32> {
  %zero = arith.constant 0.0 : f32
  %result = tensor.pad %x low[0] high[2] {
  ^bb0(%at: index):
    tensor.yield %zero : f32
  } : tensor<6xf32> to tensor<8xf32>
  return %result : tensor<8xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["tensor.pad"]} in %root : (!op) -> !op
    transform.structured.vectorize %t vector_sizes [8] : !op
    transform.yield
  }
}
