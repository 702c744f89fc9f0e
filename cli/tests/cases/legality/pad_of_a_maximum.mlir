// check: illegal
// Zero is not neutral under a maximum.
func.func @f(%x: tensor<6x12xf32>, %init: tensor<6xf32>) -> tensor<6xf32> {
  %result = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<6x12xf32>) outs(%init : tensor<6xf32>) {
  ^bb0(%a: f32, %acc: f32):
    %new = arith.maximumf %a, %acc : f32
    linalg.yield %new : f32
  } -> tensor<6xf32>
  return %result : tensor<6xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %results:3 = transform.structured.pad %t pad_to_multiple_of [5] {padding_dimensions = [1], padding_values = [0.0 : f32, 0.0 : f32], copy_back_op = "none"} : (!op) -> (!op, !op, !op)
    // ^ error: into the `arith.maximumf`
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
    %new = arith.maximumf %a, %acc : f32
    linalg.yield %new : f32
  } -> tensor<6xf32>
  return %result : tensor<6xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %results:3 = transform.structured.pad %t pad_to_multiple_of [5] {padding_dimensions = [1], padding_values = [0xFF800000 : f32, 0.0 : f32], copy_back_op = "none"} : (!op) -> (!op, !op, !op)
    transform.yield
  }
}
