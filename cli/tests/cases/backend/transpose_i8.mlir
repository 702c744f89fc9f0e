// check: same results
// A transpose in registers.
func.func @turn(%x: tensor<64x4xi8>) -> tensor<4x64xi8> {
  %empty = tensor.empty() : tensor<4x64xi8>
  %turned = linalg.transpose ins(%x : tensor<64x4xi8>) outs(%empty : tensor<4x64xi8>) permutation = [1, 0]
  return %turned : tensor<4x64xi8>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.transpose"]} in %root : (!op) -> !op
    transform.structured.vectorize %op : !op
    transform.yield
  }
}
