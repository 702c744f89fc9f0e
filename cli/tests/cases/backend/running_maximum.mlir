// check: same results
// LLVM's search for checksum loops would never end on this.
func.func @f(%x: tensor<64x70xf32>, %init: tensor<f32>) -> tensor<f32> {
  %result = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> ()>],
      iterator_types = ["reduction", "reduction"]}
      ins(%x : tensor<64x70xf32>) outs(%init : tensor<f32>) {
  ^bb0(%a: f32, %acc: f32):
    %more = arith.cmpf ogt, %a, %acc : f32
    %new = arith.select %more, %a, %acc : f32
    linalg.yield %new : f32
  } -> tensor<f32>
  return %result : tensor<f32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %row, %loop = transform.structured.tile_using_for %t tile_sizes [1] : (!op) -> (!op, !op)
    transform.yield
  }
}
