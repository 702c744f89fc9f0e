// check: like mlir-opt
// An action may erase the op that was matched.
func.func @product(%a: tensor<9x7xf32>, %b: tensor<7x10xf32>, %c: tensor<9x10xf32>) -> tensor<9x10xf32> {
  %result = linalg.matmul ins(%a, %b : tensor<9x7xf32>, tensor<7x10xf32>) outs(%c : tensor<9x10xf32>) -> tensor<9x10xf32>
  return %result : tensor<9x10xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @is_matmul(%op: !op {transform.readonly}) -> !op {
    transform.match.operation_name %op ["linalg.matmul"] : !op
    transform.yield %op : !op
  }
  transform.named_sequence @tile(%matmul: !op {transform.consumed}) -> !op {
    %tile, %rows = transform.structured.tile_using_for %matmul tile_sizes [4] : (!op) -> (!op, !op)
    transform.yield %rows : !op
  }
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %found = transform.collect_matching @is_matmul in %function : (!op) -> !op
    transform.annotate %found "found" : !op
    %same, %loops = transform.foreach_match in %function @is_matmul -> @tile : (!op) -> (!op, !op)
    transform.annotate %loops "made" : !op
    transform.yield
  }
}
