// check: illegal
// The input's elements are in another order.
func.func @f(%x: tensor<4x4xf32>, %init: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %result = linalg.generic {indexing_maps = [affine_map<(i, k) -> (k, i)>, affine_map<(i, k) -> (i, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<4x4xf32>) outs(%init : tensor<4x4xf32>) {
  ^bb0(%a: f32, %acc: f32):
    %new = arith.negf %a : f32
    linalg.yield %new : f32
  } -> tensor<4x4xf32>
  return %result : tensor<4x4xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %result = transform.structured.flatten_elementwise %t : (!op) -> !op
    // ^ error: transposed or broadcast
    transform.yield
  }
}

// -----
// check: legal
// The nearest legal twin.
func.func @f(%x: tensor<4x4xf32>, %init: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %result = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i, k)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<4x4xf32>) outs(%init : tensor<4x4xf32>) {
  ^bb0(%a: f32, %acc: f32):
    %new = arith.negf %a : f32
    linalg.yield %new : f32
  } -> tensor<4x4xf32>
  return %result : tensor<4x4xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %result = transform.structured.flatten_elementwise %t : (!op) -> !op
    transform.yield
  }
}
