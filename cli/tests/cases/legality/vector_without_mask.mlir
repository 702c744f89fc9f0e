// check: illegal
// The last tile has four rows.
func.func @product(%a: tensor<9x7xf32>, %b: tensor<7x10xf32>, %c: tensor<9x10xf32>) -> tensor<9x10xf32> {
  %result = linalg.matmul ins(%a, %b : tensor<9x7xf32>, tensor<7x10xf32>) outs(%c : tensor<9x10xf32>) -> tensor<9x10xf32>
  return %result : tensor<9x10xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %t tile_sizes [5] : (!op) -> (!op, !op)
    transform.structured.vectorize %tile vector_sizes [5, 10, 7] {assume_dynamic_dims_match_vec_sizes} : !op
    // ^ error: can be shorter than 5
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
