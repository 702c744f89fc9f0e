// check: like mlir-opt
// The first region fails after a rewrite, which must leave no trace.
func.func @product(%a: tensor<9x7xf32>, %b: tensor<7x10xf32>, %c: tensor<9x10xf32>) -> tensor<9x10xf32> {
  %result = linalg.matmul ins(%a, %b : tensor<9x7xf32>, tensor<7x10xf32>) outs(%c : tensor<9x10xf32>) -> tensor<9x10xf32>
  return %result : tensor<9x10xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    transform.alternatives %function : !op {
    ^bb0(%scope: !op):
      %matmul = transform.structured.match ops{["linalg.matmul"]} in %scope : (!op) -> !op
      %tile, %rows = transform.structured.tile_using_for %matmul tile_sizes [4] : (!op) -> (!op, !op)
      transform.match.operation_name %tile ["linalg.add"] : !op
    }, {
    ^bb0(%scope: !op):
      %matmul = transform.structured.match ops{["linalg.matmul"]} in %scope : (!op) -> !op
      %generic = transform.structured.generalize %matmul : (!op) -> !op
    }
    transform.yield
  }
}
