// check: illegal
// MLIR sizes the partial results for a whole parallel loop.
func.func @f(%x: tensor<6x12xf32>, %init: tensor<6xf32>) -> tensor<6xf32> {
  %result = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<6x12xf32>) outs(%init : tensor<6xf32>) {
  ^bb0(%a: f32, %acc: f32):
    %new = arith.addf %a, %acc : f32
    linalg.yield %new : f32
  } -> tensor<6xf32>
  return %result : tensor<6xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %results:4 = transform.structured.tile_reduction_using_for %t by tile_sizes = [2, 4] : (!op) -> (!op, !op, !op, !op)
    // ^ error: loop 0 is cut
    transform.yield
  }
}

// -----
// check: legal
// The nearest legal twin.
func.func @f(%x: tensor<6x12xf32>, %init: tensor<6xf32>) -> tensor<6xf32> {
  %result = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<6x12xf32>) outs(%init : tensor<6xf32>) {
  ^bb0(%a: f32, %acc: f32):
    %new = arith.addf %a, %acc : f32
    linalg.yield %new : f32
  } -> tensor<6xf32>
  return %result : tensor<6xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %results:4 = transform.structured.tile_reduction_using_for %t by tile_sizes = [0, 5] : (!op) -> (!op, !op, !op, !op)
    transform.yield
  }
}
