// check: same results
// Only the outer loop gets threads, and its last tile is short.
func.func @product(%a: tensor<23x5xf32>, %b: tensor<5x31xf32>, %c: tensor<23x31xf32>) -> tensor<23x31xf32> {
  %result = linalg.matmul ins(%a, %b : tensor<23x5xf32>, tensor<5x31xf32>) outs(%c : tensor<23x31xf32>) -> tensor<23x31xf32>
  return %result : tensor<23x31xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %outer, %threads = transform.structured.tile_using_forall %matmul tile_sizes [5, 16] : (!op) -> (!op, !op)
    %inner, %serial = transform.structured.tile_using_forall %outer tile_sizes [2] : (!op) -> (!op, !op)
    transform.yield
  }
}
