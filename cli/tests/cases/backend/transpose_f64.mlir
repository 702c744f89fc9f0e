// check: same results
// A transpose in registers.
func.func @turn(%x: tensor<8x8xf64>) -> tensor<8x8xf64> {
  %empty = tensor.empty() : tensor<8x8xf64>
  %turned = linalg.transpose ins(%x : tensor<8x8xf64>) outs(%empty : tensor<8x8xf64>) permutation = [1, 0]
  return %turned : tensor<8x8xf64>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.transpose"]} in %root : (!op) -> !op
    transform.structured.vectorize %op : !op
    transform.yield
  }
}
