// check: illegal
// The body masks its padding, which the static checks cannot see.
func.func @f(%x: tensor<6x12xf32>, %init: tensor<6xf32>) -> tensor<6xf32> {
  %result = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<6x12xf32>) outs(%init : tensor<6xf32>) {
  ^bb0(%a: f32, %acc: f32):
    %at = linalg.index 1 : index
    %end = arith.constant 12 : index
    %real = arith.cmpi ult, %at, %end : index
    %exp = math.exp %a : f32
    %zero = arith.constant 0.0 : f32
    %term = arith.select %real, %exp, %zero : f32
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
    // ^ error: cannot prove
    // ^ help: --checks run
    transform.yield
  }
}

// -----
// check: accepted
// A run decides it.
func.func @f(%x: tensor<6x12xf32>, %init: tensor<6xf32>) -> tensor<6xf32> {
  %result = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<6x12xf32>) outs(%init : tensor<6xf32>) {
  ^bb0(%a: f32, %acc: f32):
    %at = linalg.index 1 : index
    %end = arith.constant 12 : index
    %real = arith.cmpi ult, %at, %end : index
    %exp = math.exp %a : f32
    %zero = arith.constant 0.0 : f32
    %term = arith.select %real, %exp, %zero : f32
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

// -----
// check: refused
// No run can.
func.func @f(%x: tensor<2000000000x12xf32>, %init: tensor<2000000000xf32>) -> tensor<2000000000xf32> {
  %result = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<2000000000x12xf32>) outs(%init : tensor<2000000000xf32>) {
  ^bb0(%a: f32, %acc: f32):
    %at = linalg.index 1 : index
    %end = arith.constant 12 : index
    %real = arith.cmpi ult, %at, %end : index
    %exp = math.exp %a : f32
    %zero = arith.constant 0.0 : f32
    %term = arith.select %real, %exp, %zero : f32
    %new = arith.addf %term, %acc : f32
    linalg.yield %new : f32
  } -> tensor<2000000000xf32>
  return %result : tensor<2000000000xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %results:3 = transform.structured.pad %t pad_to_multiple_of [5] {padding_dimensions = [1], copy_back_op = "none"} : (!op) -> (!op, !op, !op)
    // ^ error: cannot prove
    // ^ said: no run can decide it
    transform.yield
  }
}
