// check: illegal
// The result of this body depends on the order of its terms.
func.func @f(%x: tensor<4x6xf32>, %init: tensor<f32>) -> tensor<f32> {
  %result = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> ()>],
      iterator_types = ["reduction", "reduction"]}
      ins(%x : tensor<4x6xf32>) outs(%init : tensor<f32>) {
  ^bb0(%a: f32, %acc: f32):
    %new = arith.subf %a, %acc : f32
    linalg.yield %new : f32
  } -> tensor<f32>
  return %result : tensor<f32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %result = transform.structured.interchange %t iterator_interchange = [1, 0] : (!op) -> !op
    // ^ error: reorders the terms
    transform.yield
  }
}

// -----
// check: legal
// The nearest legal twin.
func.func @f(%x: tensor<4x6xf32>, %init: tensor<f32>) -> tensor<f32> {
  %result = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> ()>],
      iterator_types = ["reduction", "reduction"]}
      ins(%x : tensor<4x6xf32>) outs(%init : tensor<f32>) {
  ^bb0(%a: f32, %acc: f32):
    %new = arith.addf %a, %acc : f32
    linalg.yield %new : f32
  } -> tensor<f32>
  return %result : tensor<f32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %result = transform.structured.interchange %t iterator_interchange = [1, 0] : (!op) -> !op
    transform.yield
  }
}

// -----
// check: refused
// The run check decides what the static checks cannot.
func.func @f(%x: tensor<4x6xf32>, %init: tensor<f32>) -> tensor<f32> {
  %result = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> ()>],
      iterator_types = ["reduction", "reduction"]}
      ins(%x : tensor<4x6xf32>) outs(%init : tensor<f32>) {
  ^bb0(%a: f32, %acc: f32):
    %new = arith.subf %a, %acc : f32
    linalg.yield %new : f32
  } -> tensor<f32>
  return %result : tensor<f32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %results:2 = transform.structured.tile_using_for %t tile_sizes [0, 3] : (!op) -> (!op, !op)
    // ^ error: changes the result of `@f`
    transform.yield
  }
}

// -----
// check: legal
// Cutting the outer loop keeps the order.
func.func @f(%x: tensor<4x6xf32>, %init: tensor<f32>) -> tensor<f32> {
  %result = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> ()>],
      iterator_types = ["reduction", "reduction"]}
      ins(%x : tensor<4x6xf32>) outs(%init : tensor<f32>) {
  ^bb0(%a: f32, %acc: f32):
    %new = arith.subf %a, %acc : f32
    linalg.yield %new : f32
  } -> tensor<f32>
  return %result : tensor<f32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %results:2 = transform.structured.tile_using_for %t tile_sizes [3, 0] : (!op) -> (!op, !op)
    transform.yield
  }
}
