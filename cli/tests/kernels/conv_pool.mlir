func.func @conv_pool(%in1: tensor<1x12x12x4xf32>, %in2: tensor<3x3x4x18xf32>) -> (tensor<1x5x5x18xf32>) {
  %c3 = arith.constant 0.0 : f32
  %empty4 = tensor.empty() : tensor<1x10x10x18xf32>
  %v5 = linalg.fill ins(%c3 : f32) outs(%empty4 : tensor<1x10x10x18xf32>) -> tensor<1x10x10x18xf32>
  %v6 = linalg.conv_2d_nhwc_hwcf {dilations = dense<1> : tensor<2xi64>, strides = dense<1> : tensor<2xi64>}
      ins(%in1, %in2 : tensor<1x12x12x4xf32>, tensor<3x3x4x18xf32>) outs(%v5 : tensor<1x10x10x18xf32>) -> tensor<1x10x10x18xf32>
  %c7 = arith.constant 0.0 : f32
  %empty8 = tensor.empty() : tensor<1x10x10x18xf32>
  %v9 = linalg.generic {
      indexing_maps = [affine_map<(i, j, k, l) -> (i, j, k, l)>, affine_map<(i, j, k, l) -> (i, j, k, l)>],
      iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%v6 : tensor<1x10x10x18xf32>) outs(%empty8 : tensor<1x10x10x18xf32>) {
  ^bb0(%a: f32, %o: f32):
    %r = arith.maximumf %a, %c7 : f32
    linalg.yield %r : f32
  } -> (tensor<1x10x10x18xf32>)
  %empty10 = tensor.empty() : tensor<2x2xf32>
  %c11 = arith.constant 0xFF800000 : f32
  %empty12 = tensor.empty() : tensor<1x5x5x18xf32>
  %v13 = linalg.fill ins(%c11 : f32) outs(%empty12 : tensor<1x5x5x18xf32>) -> tensor<1x5x5x18xf32>
  %v14 = linalg.pooling_nhwc_max {dilations = dense<1> : tensor<2xi64>, strides = dense<2> : tensor<2xi64>}
      ins(%v9, %empty10 : tensor<1x10x10x18xf32>, tensor<2x2xf32>) outs(%v13 : tensor<1x5x5x18xf32>) -> tensor<1x5x5x18xf32>
  return %v14 : tensor<1x5x5x18xf32>
}
