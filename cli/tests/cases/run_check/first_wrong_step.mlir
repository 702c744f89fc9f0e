// check: refused
// The culprit is found among steps that are harmless, with dynamic sizes.
func.func @f(%x: tensor<?x?x6xi32>, %init: tensor<?xi32>) -> tensor<?xi32> {
  %result = linalg.generic {indexing_maps = [affine_map<(i, j, k) -> (i, j, k)>, affine_map<(i, j, k) -> (i)>],
      iterator_types = ["parallel", "reduction", "reduction"]}
      ins(%x : tensor<?x?x6xi32>) outs(%init : tensor<?xi32>) {
  ^bb0(%a: i32, %acc: i32):
    %new = arith.subi %a, %acc : i32
    linalg.yield %new : i32
  } -> tensor<?xi32>
  return %result : tensor<?xi32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %t tile_sizes [2] : (!op) -> (!op, !op)
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    transform.apply_cse to %function : !op
    %wrong:2 = transform.structured.tile_using_for %tile tile_sizes [0, 0, 3] : (!op) -> (!op, !op)
    // ^ error: changes the result of `@f`: element [0] of result 0 is
    // ^ help: --stop-after 5
    transform.apply_dce to %function : !op
    transform.loop.unroll %wrong#1 {factor = 2} : !op
    transform.yield
  }
}
