// check: same results --numerics strict
// The reference blocks its loops at this size, and must keep every bit.
func.func @product(%a: tensor<201x150xf32>, %b: tensor<150x300xf32>, %c: tensor<201x300xf32>) -> tensor<201x300xf32> {
  %result = linalg.matmul ins(%a, %b : tensor<201x150xf32>, tensor<150x300xf32>) outs(%c : tensor<201x300xf32>) -> tensor<201x300xf32>
  return %result : tensor<201x300xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %rows = transform.structured.tile_using_for %matmul tile_sizes [4] : (!op) -> (!op, !op)
    transform.yield
  }
}
