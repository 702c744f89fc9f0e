// check: refused
// The suggestion follows the payload through every step, and spells a result of a group as it is written.
func.func @product(%a: tensor<9x7xf32>, %b: tensor<7x10xf32>, %c: tensor<9x10xf32>) -> tensor<9x10xf32> {
  %result = linalg.matmul ins(%a, %b : tensor<9x7xf32>, tensor<7x10xf32>) outs(%c : tensor<9x10xf32>) -> tensor<9x10xf32>
  return %result : tensor<9x10xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %rows = transform.structured.tile_using_for %matmul tile_sizes [4] : (!op) -> (!op, !op)
    %inner:2 = transform.structured.tile_using_for %tile tile_sizes [0, 5] : (!op) -> (!op, !op)
    transform.annotate %matmul "seen" : !op
    // ^ error: `%matmul` is used after
    // ^ help: use `%inner#0`
    transform.yield
  }
}
