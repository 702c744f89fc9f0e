// check: illegal
// A padded parallel loop is dropped, but still runs.
func.func @f(%x: tensor<6xi32>, %init: tensor<6xi32>) -> tensor<6xi32> {
  %result = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%x : tensor<6xi32>) outs(%init : tensor<6xi32>) {
  ^bb0(%a: i32, %acc: i32):
    %new = arith.divsi %acc, %a : i32
    linalg.yield %new : i32
  } -> tensor<6xi32>
  return %result : tensor<6xi32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %results:3 = transform.structured.pad %t pad_to_multiple_of [4] {padding_dimensions = [0], padding_values = [0 : i32, 0 : i32], copy_back_op = "none"} : (!op) -> (!op, !op, !op)
    // ^ error: divide by zero
    transform.yield
  }
}

// -----
// check: legal
// The nearest legal twin.
func.func @f(%x: tensor<6xi32>, %init: tensor<6xi32>) -> tensor<6xi32> {
  %result = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%x : tensor<6xi32>) outs(%init : tensor<6xi32>) {
  ^bb0(%a: i32, %acc: i32):
    %new = arith.divsi %acc, %a : i32
    linalg.yield %new : i32
  } -> tensor<6xi32>
  return %result : tensor<6xi32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %results:3 = transform.structured.pad %t pad_to_multiple_of [4] {padding_dimensions = [0], padding_values = [1 : i32, 0 : i32], copy_back_op = "none"} : (!op) -> (!op, !op, !op)
    transform.yield
  }
}
