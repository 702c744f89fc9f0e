// check: illegal
// There are only three loops to leave.
func.func @product(%a: tensor<9x7xf32>, %b: tensor<7x10xf32>, %c: tensor<9x10xf32>) -> tensor<9x10xf32> {
  %result = linalg.matmul ins(%a, %b : tensor<9x7xf32>, tensor<7x10xf32>) outs(%c : tensor<9x10xf32>) -> tensor<9x10xf32>
  return %result : tensor<9x10xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loop:3 = transform.structured.tile_using_for %t tile_sizes [4, 5, 3] : (!op) -> (!op, !op, !op, !op)
    %padded, %pads, %copy = transform.structured.pad %tile {padding_dimensions = [0, 1, 2], nofold_flags = [1, 1, 1], copy_back_op = "none"} : (!op) -> (!op, !op, !op)
    %pad = transform.get_producer_of_operand %padded[0] : (!op) -> !op
    %result = transform.structured.hoist_pad %pad by 4 loops : (!op) -> !op
    // ^ error: cannot be hoisted by 4 loops: it is in 3
    transform.yield
  }
}

// -----
// check: legal
// The nearest legal twin.
func.func @product(%a: tensor<9x7xf32>, %b: tensor<7x10xf32>, %c: tensor<9x10xf32>) -> tensor<9x10xf32> {
  %result = linalg.matmul ins(%a, %b : tensor<9x7xf32>, tensor<7x10xf32>) outs(%c : tensor<9x10xf32>) -> tensor<9x10xf32>
  return %result : tensor<9x10xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loop:3 = transform.structured.tile_using_for %t tile_sizes [4, 5, 3] : (!op) -> (!op, !op, !op, !op)
    %padded, %pads, %copy = transform.structured.pad %tile {padding_dimensions = [0, 1, 2], nofold_flags = [1, 1, 1], copy_back_op = "none"} : (!op) -> (!op, !op, !op)
    %pad = transform.get_producer_of_operand %padded[0] : (!op) -> !op
    %result = transform.structured.hoist_pad %pad by 2 loops : (!op) -> !op
    transform.yield
  }
}
