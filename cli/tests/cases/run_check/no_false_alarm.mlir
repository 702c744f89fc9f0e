// check: legal
// Dividing by a sum that nearly cancels magnifies any change of order.
func.func @f(%x: tensor<512x64xf32>, %init: tensor<512xf32>) -> tensor<512xf32> {
  %sums = linalg.reduce { arith.addf } ins(%x : tensor<512x64xf32>) outs(%init : tensor<512xf32>) dimensions = [1]
  %result = linalg.reciprocal ins(%sums : tensor<512xf32>) outs(%init : tensor<512xf32>) -> tensor<512xf32>
  return %result : tensor<512xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.reduce"]} in %root : (!op) -> !op
    %results:4 = transform.structured.tile_reduction_using_for %t by tile_sizes = [0, 8] : (!op) -> (!op, !op, !op, !op)
    transform.yield
  }
}

// -----
// check: legal
// The default copy back goes to a slice of an argument.
func.func @product(%a: tensor<9x7xf32>, %b: tensor<7x10xf32>, %c: tensor<9x10xf32>) -> tensor<9x10xf32> {
  %result = linalg.matmul ins(%a, %b : tensor<9x7xf32>, tensor<7x10xf32>) outs(%c : tensor<9x10xf32>) -> tensor<9x10xf32>
  return %result : tensor<9x10xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %t tile_sizes [4] : (!op) -> (!op, !op)
    %results:3 = transform.structured.pad %tile {padding_dimensions = [0]} : (!op) -> (!op, !op, !op)
    transform.yield
  }
}

// -----
// check: legal
// Two outputs of one loop start from the same tensor.
!t = tensor<8x8xf32>
func.func @f(%a: !t, %b: !t) -> (!t, !t) {
  %one = arith.constant 1.0 : f32
  %empty = tensor.empty() : !t
  %ones = linalg.fill ins(%one : f32) outs(%empty : !t) -> !t
  %result = linalg.matmul ins(%a, %b : !t, !t) outs(%ones : !t) -> !t
  %other = linalg.matmul ins(%b, %a : !t, !t) outs(%ones : !t) -> !t
  return %result, %other : !t, !t
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tiles, %loops = transform.structured.tile_using_forall %t tile_sizes [4] : (!op) -> (!op, !op)
    %first, %second = transform.split_handle %loops : (!op) -> (!op, !op)
    %fused = transform.loop.fuse_sibling %second into %first : (!op, !op) -> !op
    transform.yield
  }
}
