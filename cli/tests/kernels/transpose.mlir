func.func @transpose(%in1: tensor<37x50xf32>) -> (tensor<50x37xf32>) {
  %empty2 = tensor.empty() : tensor<50x37xf32>
  %v3 = linalg.transpose ins(%in1 : tensor<37x50xf32>) outs(%empty2 : tensor<50x37xf32>) permutation = [1, 0]
  return %v3 : tensor<50x37xf32>
}
