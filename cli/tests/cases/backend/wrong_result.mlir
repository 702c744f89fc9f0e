// check: not compiled
// Fusing the fill into the reduction loop wipes the sum in each step.
func.func @sum(%x: tensor<4x6xf32>) -> tensor<4xf32> {
// ^ error: the schedule changes the result: element [0] of result 0
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<4xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  %sums = linalg.reduce { arith.addf } ins(%x : tensor<4x6xf32>) outs(%zeros : tensor<4xf32>) dimensions = [1]
  return %sums : tensor<4xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %sum = transform.structured.match ops{["linalg.reduce"]} in %root : (!op) -> !op
    %step, %loop = transform.structured.fuse %sum tile_sizes [0, 2] : (!op) -> (!op, !op)
    transform.yield
  }
}
