func.func @conv_strided(%in1: tensor<1x5x19x19xf32>, %in2: tensor<18x5x3x3xf32>) -> (tensor<1x18x9x9xf32>) {
  %c3 = arith.constant 0.0 : f32
  %empty4 = tensor.empty() : tensor<1x18x9x9xf32>
  %v5 = linalg.fill ins(%c3 : f32) outs(%empty4 : tensor<1x18x9x9xf32>) -> tensor<1x18x9x9xf32>
  %v6 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : tensor<2xi64>, strides = dense<2> : tensor<2xi64>}
      ins(%in1, %in2 : tensor<1x5x19x19xf32>, tensor<18x5x3x3xf32>) outs(%v5 : tensor<1x18x9x9xf32>) -> tensor<1x18x9x9xf32>
  return %v6 : tensor<1x18x9x9xf32>
}
