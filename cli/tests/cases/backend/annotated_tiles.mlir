// check: same results
// A window with a stride, and a body that depends on the order of its terms.
func.func @f(%x: tensor<39xf32>, %y: tensor<3xf32>, %init: tensor<19xf32>) -> tensor<19xf32> {
  %result = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i * 2 + k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x, %y : tensor<39xf32>, tensor<3xf32>) outs(%init : tensor<19xf32>) {
  ^bb0(%a: f32, %b: f32, %acc: f32):
    %term = arith.mulf %a, %b : f32
    %new = arith.subf %term, %acc : f32
    linalg.yield %new : f32
  } -> tensor<19xf32>
  return %result : tensor<19xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %sizes = transform.param.constant [19, 3] -> !transform.any_param
    transform.annotate %t "sched.vector_sizes" = %sizes : !op, !transform.any_param
    transform.yield
  }
}

// -----
// check: not compiled
// A bound below the trip count would drop results.
func.func @f(%x: tensor<39xf32>, %y: tensor<3xf32>, %init: tensor<19xf32>) -> tensor<19xf32> {
  %result = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i * 2 + k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>],
  // ^ error: must bound the trip count
      iterator_types = ["parallel", "reduction"]}
      ins(%x, %y : tensor<39xf32>, tensor<3xf32>) outs(%init : tensor<19xf32>) {
  ^bb0(%a: f32, %b: f32, %acc: f32):
    %term = arith.mulf %a, %b : f32
    %new = arith.subf %term, %acc : f32
    linalg.yield %new : f32
  } -> tensor<19xf32>
  return %result : tensor<19xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %sizes = transform.param.constant [16, 3] -> !transform.any_param
    transform.annotate %t "sched.vector_sizes" = %sizes : !op, !transform.any_param
    transform.yield
  }
}
