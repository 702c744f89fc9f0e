// check: illegal
// Each padded zero adds exp(0).
func.func @f(%x: tensor<6x12xf32>, %init: tensor<6xf32>) -> tensor<6xf32> {
  %result = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<6x12xf32>) outs(%init : tensor<6xf32>) {
  ^bb0(%a: f32, %acc: f32):
    %term = math.exp %a : f32
    %new = arith.addf %term, %acc : f32
    linalg.yield %new : f32
  } -> tensor<6xf32>
  return %result : tensor<6xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %results:3 = transform.structured.pad %t pad_to_multiple_of [5] {padding_dimensions = [1], copy_back_op = "none"} : (!op) -> (!op, !op, !op)
    // ^ error: puts `1.000000e+00 : f32` into the `arith.addf`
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
    %results:3 = transform.structured.pad %t pad_to_multiple_of [5] {padding_dimensions = [1], copy_back_op = "none"} : (!op) -> (!op, !op, !op)
    transform.yield
  }
}

// -----
// check: legal
// A size that divides the loop pads nothing.
func.func @f(%x: tensor<6x10xf32>, %init: tensor<6xf32>) -> tensor<6xf32> {
  %result = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<6x10xf32>) outs(%init : tensor<6xf32>) {
  ^bb0(%a: f32, %acc: f32):
    %term = math.exp %a : f32
    %new = arith.addf %term, %acc : f32
    linalg.yield %new : f32
  } -> tensor<6xf32>
  return %result : tensor<6xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %results:3 = transform.structured.pad %t pad_to_multiple_of [5] {padding_dimensions = [1], copy_back_op = "none"} : (!op) -> (!op, !op, !op)
    transform.yield
  }
}
