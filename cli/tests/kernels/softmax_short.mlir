func.func @softmax_short(%in1: tensor<50x3xf32>) -> (tensor<50x3xf32>) {
  %empty2 = tensor.empty() : tensor<50x3xf32>
  %v3 = linalg.softmax dimension(1) ins(%in1 : tensor<50x3xf32>) outs(%empty2 : tensor<50x3xf32>) -> tensor<50x3xf32>
  return %v3 : tensor<50x3xf32>
}
