// check: illegal
// The fifth row of each full tile is never computed.
func.func @product(%a: tensor<9x7xf32>, %b: tensor<7x10xf32>, %c: tensor<9x10xf32>) -> tensor<9x10xf32> {
  %result = linalg.matmul ins(%a, %b : tensor<9x7xf32>, tensor<7x10xf32>) outs(%c : tensor<9x10xf32>) -> tensor<9x10xf32>
  return %result : tensor<9x10xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %t tile_sizes [5] : (!op) -> (!op, !op)
    transform.structured.vectorize %tile vector_sizes [4, 10, 7] : !op
    // ^ error: loop 0 can be 5 long, but its vector size is 4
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
    %tile, %loop = transform.structured.tile_using_for %t tile_sizes [5] : (!op) -> (!op, !op)
    transform.structured.vectorize %tile vector_sizes [5, 10, 7] : !op
    transform.yield
  }
}

// -----
// check: legal
// The size of an argument is the author's word, and the run check keeps to it.
func.func @product(%a: tensor<?x7xf32>, %b: tensor<7x10xf32>, %c: tensor<?x10xf32>) -> tensor<?x10xf32> {
  %result = linalg.matmul ins(%a, %b : tensor<?x7xf32>, tensor<7x10xf32>) outs(%c : tensor<?x10xf32>) -> tensor<?x10xf32>
  return %result : tensor<?x10xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    transform.structured.vectorize %t vector_sizes [4, 10, 7] : !op
    transform.yield
  }
}
