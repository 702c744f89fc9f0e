func.func @conv_i8(%in1: tensor<1x9x9x10xi8>, %in2: tensor<3x3x10x20xi8>) -> (tensor<1x7x7x20xi32>) {
  %c3 = arith.constant 0 : i32
  %empty4 = tensor.empty() : tensor<1x7x7x20xi32>
  %v5 = linalg.fill ins(%c3 : i32) outs(%empty4 : tensor<1x7x7x20xi32>) -> tensor<1x7x7x20xi32>
  %v6 = linalg.conv_2d_nhwc_hwcf {dilations = dense<1> : tensor<2xi64>, strides = dense<1> : tensor<2xi64>}
      ins(%in1, %in2 : tensor<1x9x9x10xi8>, tensor<3x3x10x20xi8>) outs(%v5 : tensor<1x7x7x20xi32>) -> tensor<1x7x7x20xi32>
  return %v6 : tensor<1x7x7x20xi32>
}
