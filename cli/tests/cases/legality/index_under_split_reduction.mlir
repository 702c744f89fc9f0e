// check: illegal
// Loop 1 becomes two loops.
func.func @f(%x: tensor<6x12xf32>, %init: tensor<6xf32>) -> tensor<6xf32> {
  %result = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<6x12xf32>) outs(%init : tensor<6xf32>) {
  ^bb0(%a: f32, %acc: f32):
    %at = linalg.index 1 : index
    %int = arith.index_cast %at : index to i32
    %weight = arith.sitofp %int : i32 to f32
    %term = arith.mulf %a, %weight : f32
    %new = arith.addf %term, %acc : f32
    linalg.yield %new : f32
  } -> tensor<6xf32>
  return %result : tensor<6xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %results:4 = transform.structured.split_reduction %t {split_factor = 4, insert_split_dimension = 1} : (!op) -> (!op, !op, !op, !op)
    // ^ error: reads the index of loop 1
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
    %at = linalg.index 0 : index
    %int = arith.index_cast %at : index to i32
    %weight = arith.sitofp %int : i32 to f32
    %term = arith.mulf %a, %weight : f32
    %new = arith.addf %term, %acc : f32
    linalg.yield %new : f32
  } -> tensor<6xf32>
  return %result : tensor<6xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %results:4 = transform.structured.split_reduction %t {split_factor = 4, insert_split_dimension = 1} : (!op) -> (!op, !op, !op, !op)
    transform.yield
  }
}
