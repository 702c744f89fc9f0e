// check: illegal
// MLIR reshapes each axis as if it had one loop.
func.func @f(%x: tensor<7xf32>, %y: tensor<4xf32>, %init: tensor<4xf32>) -> tensor<4xf32> {
  %result = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i + k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x, %y : tensor<7xf32>, tensor<4xf32>) outs(%init : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32, %acc: f32):
    %term = arith.mulf %a, %b : f32
    %new = arith.addf %term, %acc : f32
    linalg.yield %new : f32
  } -> tensor<4xf32>
  return %result : tensor<4xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %results:4 = transform.structured.split_reduction %t {split_factor = 2} : (!op) -> (!op, !op, !op, !op)
    // ^ error: indexed by `d0 + d1`
    transform.yield
  }
}

// -----
// check: legal
// The nearest legal twin.
func.func @f(%x: tensor<4xf32>, %y: tensor<4xf32>, %init: tensor<4xf32>) -> tensor<4xf32> {
  %result = linalg.generic {indexing_maps = [affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x, %y : tensor<4xf32>, tensor<4xf32>) outs(%init : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32, %acc: f32):
    %term = arith.mulf %a, %b : f32
    %new = arith.addf %term, %acc : f32
    linalg.yield %new : f32
  } -> tensor<4xf32>
  return %result : tensor<4xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %results:4 = transform.structured.split_reduction %t {split_factor = 2} : (!op) -> (!op, !op, !op, !op)
    transform.yield
  }
}
