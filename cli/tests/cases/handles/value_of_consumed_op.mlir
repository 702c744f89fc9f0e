// check: refused
// A value handle goes stale with the op that defines the value.
func.func @product(%a: tensor<9x7xf32>, %b: tensor<7x10xf32>, %c: tensor<9x10xf32>) -> tensor<9x10xf32> {
  %result = linalg.matmul ins(%a, %b : tensor<9x7xf32>, tensor<7x10xf32>) outs(%c : tensor<9x10xf32>) -> tensor<9x10xf32>
  return %result : tensor<9x10xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %value = transform.get_result %matmul[0] : (!op) -> !transform.any_value
    %tile, %rows = transform.structured.tile_using_for %matmul tile_sizes [4] : (!op) -> (!op, !op)
    %op = transform.get_defining_op %value : (!transform.any_value) -> !op
    // ^ error: `%value` is used after
    transform.yield
  }
}
