// check: same results
// Reads past the edge give the padding, and writes there are dropped.
func.func @product(%a: tensor<9x7xf32>, %b: tensor<7x37xf32>, %c: tensor<9x37xf32>) -> tensor<9x37xf32> {
  %result = linalg.matmul ins(%a, %b : tensor<9x7xf32>, tensor<7x37xf32>) outs(%c : tensor<9x37xf32>) -> tensor<9x37xf32>
  return %result : tensor<9x37xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %step, %loops:3 = transform.structured.tile_using_for %matmul tile_sizes [4, 16, 4] : (!op) -> (!op, !op, !op, !op)
    %padded, %pads, %copy = transform.structured.pad %step {padding_dimensions = [0, 1, 2], padding_values = [0.0 : f32, 0.0 : f32, 0.0 : f32], copy_back_op = "none"} : (!op) -> (!op, !op, !op)
    %vectorized = transform.structured.vectorize_children_and_apply_patterns %function {vectorize_padding} : (!op) -> !op
    transform.yield
  }
}
