func.func @pool_nchw(%in1: tensor<1x3x39x39xf32>) -> (tensor<1x3x19x19xf32>) {
  %empty2 = tensor.empty() : tensor<3x3xf32>
  %c3 = arith.constant 0xFF800000 : f32
  %empty4 = tensor.empty() : tensor<1x3x19x19xf32>
  %v5 = linalg.fill ins(%c3 : f32) outs(%empty4 : tensor<1x3x19x19xf32>) -> tensor<1x3x19x19xf32>
  %v6 = linalg.pooling_nchw_max {dilations = dense<1> : tensor<2xi64>, strides = dense<2> : tensor<2xi64>}
      ins(%in1, %empty2 : tensor<1x3x39x39xf32>, tensor<3x3xf32>) outs(%v5 : tensor<1x3x19x19xf32>) -> tensor<1x3x19x19xf32>
  return %v6 : tensor<1x3x19x19xf32>
}
