// check: legal
// An illegal step fails its alternative, and the next is tried.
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
      %t = transform.structured.match ops{["linalg.matmul"]} in %scope : (!op) -> !op
      %results:2 = transform.structured.tile_using_forall %t tile_sizes [0, 0, 2] : (!op) -> (!op, !op)
    }, {
    ^bb0(%scope: !op):
      %t = transform.structured.match ops{["linalg.matmul"]} in %scope : (!op) -> !op
      %results:2 = transform.structured.tile_using_forall %t tile_sizes [2] : (!op) -> (!op, !op)
    }
    transform.yield
  }
}
