// check: illegal
// MLIR ignores an operand that does not exist.
func.func @matmul_in_place(%a: memref<50x70xf32>, %b: memref<70x90xf32>, %c: memref<50x90xf32>) {
  linalg.matmul ins(%a, %b : memref<50x70xf32>, memref<70x90xf32>) outs(%c : memref<50x90xf32>)
  return
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %t tile_sizes [10] : (!op) -> (!op, !op)
    %result = transform.structured.promote %tile {operands_to_promote = [3]} : (!op) -> !op
    // ^ error: names 3, but there are 3 operands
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
    %tile, %loop = transform.structured.tile_using_for %t tile_sizes [10] : (!op) -> (!op, !op)
    %result = transform.structured.promote %tile {operands_to_promote = [0]} : (!op) -> !op
    transform.yield
  }
}
