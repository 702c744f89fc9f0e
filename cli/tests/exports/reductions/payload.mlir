!t = tensor<8x64xf32>
func.func @reductions(%x: !t, %start: tensor<8xf32>) -> (tensor<8xf32>, tensor<8xf32>) {
  %empty = tensor.empty() : !t
  %soft = linalg.softmax dimension(1) ins(%x : !t) outs(%empty : !t) -> !t
  %sums = linalg.reduce { arith.addf } ins(%soft : !t) outs(%start : tensor<8xf32>) dimensions = [1]
  %largest = linalg.reduce { arith.maximumf } ins(%x : !t) outs(%start : tensor<8xf32>) dimensions = [1]
  return %sums, %largest : tensor<8xf32>, tensor<8xf32>
}
