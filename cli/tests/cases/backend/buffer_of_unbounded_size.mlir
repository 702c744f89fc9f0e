// check: same results
// No bound is known for the size, so the buffer goes on the heap and is freed.
func.func @sum_of_ones(%count: i8) -> f32 {
  // ^ warning: they are made up
  %size = arith.index_castui %count : i8 to index
  %one = arith.constant 1.0 : f32
  %empty = tensor.empty(%size) : tensor<?xf32>
  %ones = linalg.fill ins(%one : f32) outs(%empty : tensor<?xf32>) -> tensor<?xf32>
  %start = tensor.from_elements %one : tensor<f32>
  %sum = linalg.reduce { arith.addf } ins(%ones : tensor<?xf32>) outs(%start : tensor<f32>) dimensions = [0]
  %scalar = tensor.extract %sum[] : tensor<f32>
  return %scalar : f32
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %sum = transform.structured.match ops{["linalg.reduce"]} in %root : (!op) -> !op
    %step, %loop = transform.structured.tile_using_for %sum tile_sizes [8] : (!op) -> (!op, !op)
    transform.yield
  }
}
