// check: illegal
// The same under a split.
func.func @f(%x: tensor<6xf32>, %init: tensor<18xf32>) -> tensor<18xf32> {
  %result = linalg.generic {indexing_maps = [affine_map<(i) -> (i floordiv 3)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%x : tensor<6xf32>) outs(%init : tensor<18xf32>) {
  ^bb0(%a: f32, %acc: f32):
    %new = arith.negf %a : f32
    linalg.yield %new : f32
  } -> tensor<18xf32>
  return %result : tensor<18xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %parts = transform.structured.split %t after 4 {dimension = 0} : !op
    // ^ error: wrong elements
    transform.yield
  }
}

// -----
// check: legal
// The nearest legal twin.
func.func @f(%x: tensor<6xf32>, %init: tensor<18xf32>) -> tensor<18xf32> {
  %result = linalg.generic {indexing_maps = [affine_map<(i) -> (i floordiv 3)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%x : tensor<6xf32>) outs(%init : tensor<18xf32>) {
  ^bb0(%a: f32, %acc: f32):
    %new = arith.negf %a : f32
    linalg.yield %new : f32
  } -> tensor<18xf32>
  return %result : tensor<18xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %parts = transform.structured.split %t after 6 {dimension = 0} : !op
    transform.yield
  }
}
