// check: same results
// Masks on rows, lanes and the reduction.
func.func @product(%a: tensor<9x7xf32>, %b: tensor<7x37xf32>, %c: tensor<9x37xf32>) -> tensor<9x37xf32> {
  %result = linalg.matmul ins(%a, %b : tensor<9x7xf32>, tensor<7x37xf32>) outs(%c : tensor<9x37xf32>) -> tensor<9x37xf32>
  return %result : tensor<9x37xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %step, %loops:3 = transform.structured.tile_using_for %matmul tile_sizes [4, 20, 3] : (!op) -> (!op, !op, !op, !op)
    transform.structured.vectorize %step vector_sizes [4, 20, 3] : !op
    transform.yield
  }
}
