// check: same results
// Reductions across lanes, with a last register that is not full.
func.func @softmax(%x: tensor<3x37xf32>) -> tensor<3x37xf32> {
  %empty = tensor.empty() : tensor<3x37xf32>
  %y = linalg.softmax dimension(1) ins(%x : tensor<3x37xf32>) outs(%empty : tensor<3x37xf32>) -> tensor<3x37xf32>
  return %y : tensor<3x37xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.softmax"]} in %root : (!op) -> !op
    %parts = transform.structured.decompose_interface %op : (!op) -> !op
    %ops = transform.structured.match interface{LinalgOp} in %root : (!op) -> !op
    transform.structured.vectorize %ops : !op
    transform.yield
  }
}
