// check: illegal
// The matmul would run past the end of the operand that was not promoted.
func.func @matmul_in_place(%a: memref<50x70xf32>, %b: memref<70x90xf32>, %c: memref<50x90xf32>) {
  linalg.matmul ins(%a, %b : memref<50x70xf32>, memref<70x90xf32>) outs(%c : memref<50x90xf32>)
  return
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loop:3 = transform.structured.tile_using_for %t tile_sizes [16, 16, 16] : (!op) -> (!op, !op, !op, !op)
    %result = transform.structured.promote %tile {operands_to_promote = [0, 2], use_full_tiles_by_default} : (!op) -> !op
    // ^ error: would be shorter
    transform.yield
  }
}

// -----
// check: legal
// The nearest legal twin.
func.func @matmul_in_place(%a: memref<50x70xf32>, %b: memref<70x90xf32>, %c: memref<50x90xf32>) {
  linalg.matmul ins(%a, %b : memref<50x70xf32>, memref<70x90xf32>) outs(%c : memref<50x90xf32>)
  return
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loop:3 = transform.structured.tile_using_for %t tile_sizes [16, 16, 16] : (!op) -> (!op, !op, !op, !op)
    %result = transform.structured.promote %tile {operands_to_promote = [0, 1, 2], use_full_tiles_by_default} : (!op) -> !op
    transform.yield
  }
}
