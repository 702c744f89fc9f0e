// check: same results
// Lanes past the edge must not divide by zero.
#each = affine_map<(i) -> (i)>
func.func @divide(%x: tensor<23xi32>, %y: tensor<23xi32>) -> tensor<23xi32> {
  %result = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%x : tensor<23xi32>) outs(%y : tensor<23xi32>) {
  ^bb0(%divisor: i32, %dividend: i32):
    %quotient = arith.divsi %dividend, %divisor : i32
    linalg.yield %quotient : i32
  } -> tensor<23xi32>
  return %result : tensor<23xi32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %op tile_sizes [7] : (!op) -> (!op, !op)
    transform.structured.vectorize %tile vector_sizes [7] : !op
    transform.yield
  }
}
