// check: same results
// A transpose in registers.
func.func @turn(%x: tensor<19x35xf32>) -> tensor<35x19xf32> {
  %empty = tensor.empty() : tensor<35x19xf32>
  %turned = linalg.transpose ins(%x : tensor<19x35xf32>) outs(%empty : tensor<35x19xf32>) permutation = [1, 0]
  return %turned : tensor<35x19xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.transpose"]} in %root : (!op) -> !op
    transform.structured.vectorize %op : !op
    transform.yield
  }
}
