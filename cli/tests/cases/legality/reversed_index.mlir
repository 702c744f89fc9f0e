// check: illegal
// MLIR slices from the first index to the last.
func.func @f(%x: tensor<12xf32>, %init: tensor<12xf32>) -> tensor<12xf32> {
  %result = linalg.generic {indexing_maps = [affine_map<(i) -> (11 - i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%x : tensor<12xf32>) outs(%init : tensor<12xf32>) {
  ^bb0(%a: f32, %acc: f32):
    %new = arith.negf %a : f32
    linalg.yield %new : f32
  } -> tensor<12xf32>
  return %result : tensor<12xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %results:2 = transform.structured.tile_using_for %t tile_sizes [5] : (!op) -> (!op, !op)
    // ^ error: wrong elements
    transform.yield
  }
}

// -----
// check: legal
// The nearest legal twin.
func.func @f(%x: tensor<24xf32>, %init: tensor<12xf32>) -> tensor<12xf32> {
  %result = linalg.generic {indexing_maps = [affine_map<(i) -> (2 * i + 1)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%x : tensor<24xf32>) outs(%init : tensor<12xf32>) {
  ^bb0(%a: f32, %acc: f32):
    %new = arith.negf %a : f32
    linalg.yield %new : f32
  } -> tensor<12xf32>
  return %result : tensor<12xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %results:2 = transform.structured.tile_using_for %t tile_sizes [5] : (!op) -> (!op, !op)
    transform.yield
  }
}
