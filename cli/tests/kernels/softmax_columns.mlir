func.func @softmax_columns(%in1: tensor<19x70xf32>) -> (tensor<19x70xf32>) {
  %empty2 = tensor.empty() : tensor<19x70xf32>
  %v3 = linalg.softmax dimension(0) ins(%in1 : tensor<19x70xf32>) outs(%empty2 : tensor<19x70xf32>) -> tensor<19x70xf32>
  return %v3 : tensor<19x70xf32>
}
