// check: illegal
// A size from a parameter is checked like one that is spelled out.
func.func @product(%a: tensor<9x7xf32>, %b: tensor<7x10xf32>, %c: tensor<9x10xf32>) -> tensor<9x10xf32> {
  %result = linalg.matmul ins(%a, %b : tensor<9x7xf32>, tensor<7x10xf32>) outs(%c : tensor<9x10xf32>) -> tensor<9x10xf32>
  return %result : tensor<9x10xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %size = transform.param.constant -2 : i64 -> !transform.param<i64>
    %results:2 = transform.structured.tile_using_forall %t num_threads [%size] : (!op, !transform.param<i64>) -> (!op, !op)
    // ^ error: a number of threads cannot be -2
    transform.yield
  }
}

// -----
// check: legal
// The nearest legal twin.
func.func @product(%a: tensor<9x7xf32>, %b: tensor<7x10xf32>, %c: tensor<9x10xf32>) -> tensor<9x10xf32> {
  %result = linalg.matmul ins(%a, %b : tensor<9x7xf32>, tensor<7x10xf32>) outs(%c : tensor<9x10xf32>) -> tensor<9x10xf32>
  return %result : tensor<9x10xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %size = transform.param.constant 2 : i64 -> !transform.param<i64>
    %results:2 = transform.structured.tile_using_forall %t num_threads [%size] : (!op, !transform.param<i64>) -> (!op, !op)
    transform.yield
  }
}
