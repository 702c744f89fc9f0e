// check: not compiled
// Tiling the inner loop reorders the terms, and this body depends on their order. Only a run can tell.
func.func @f(%x: tensor<4x6xf32>, %init: tensor<f32>) -> tensor<f32> {
// ^ error: the schedule changes the result
  %result = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> ()>],
      iterator_types = ["reduction", "reduction"]}
      ins(%x : tensor<4x6xf32>) outs(%init : tensor<f32>) {
  ^bb0(%a: f32, %acc: f32):
    %half = arith.constant 0.5 : f32
    %older = arith.mulf %acc, %half : f32
    %new = arith.addf %older, %a : f32
    linalg.yield %new : f32
  } -> tensor<f32>
  return %result : tensor<f32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %t tile_sizes [0, 3] : (!op) -> (!op, !op)
    transform.yield
  }
}
