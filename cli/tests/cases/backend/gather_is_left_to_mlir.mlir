// check: same results
// Vectors pass to and from an op that the backend does not select itself.
#each = affine_map<(i, j) -> (i, j)>
func.func @lookup(%table: tensor<256xf32>, %keys: tensor<3x19xi8>, %y: tensor<3x19xf32>) -> tensor<3x19xf32> {
  %result = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel", "parallel"]}
      ins(%keys : tensor<3x19xi8>) outs(%y : tensor<3x19xf32>) {
  ^bb0(%key: i8, %old: f32):
    %at = arith.index_castui %key : i8 to index
    %found = tensor.extract %table[%at] : tensor<256xf32>
    %sum = arith.addf %found, %old : f32
    linalg.yield %sum : f32
  } -> tensor<3x19xf32>
  return %result : tensor<3x19xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    transform.structured.vectorize %op {vectorize_nd_extract} : !op
    transform.yield
  }
}
