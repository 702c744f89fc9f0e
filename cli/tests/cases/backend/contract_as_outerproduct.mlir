// check: same results
// What MLIR's own lowering of a contraction leaves: extractions, insertions and transposes.
func.func @product(%a: tensor<5x3xf32>, %b: tensor<3x21xf32>, %c: tensor<5x21xf32>) -> tensor<5x21xf32> {
  %result = linalg.matmul ins(%a, %b : tensor<5x3xf32>, tensor<3x21xf32>) outs(%c : tensor<5x21xf32>) -> tensor<5x21xf32>
  return %result : tensor<5x21xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %vectorized = transform.structured.vectorize_children_and_apply_patterns %function : (!op) -> !op
    transform.apply_patterns to %vectorized {
      transform.apply_patterns.vector.lower_contraction lowering_strategy = "outerproduct"
    } : !op
    transform.yield
  }
}
