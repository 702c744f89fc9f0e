func.func @padded_argument(%in1: tensor<1x9x9x19xf32>, %in4: tensor<3x3x19xf32>) -> (tensor<1x9x9x19xf32>) {
  %c2 = arith.constant 0.0 : f32
  %v3 = tensor.pad %in1 low[0, 1, 1, 0] high[0, 1, 1, 0] {
  ^bb0(%i0: index, %i1: index, %i2: index, %i3: index):
    tensor.yield %c2 : f32
  } : tensor<1x9x9x19xf32> to tensor<1x11x11x19xf32>
  %c5 = arith.constant 0.0 : f32
  %empty6 = tensor.empty() : tensor<1x9x9x19xf32>
  %v7 = linalg.fill ins(%c5 : f32) outs(%empty6 : tensor<1x9x9x19xf32>) -> tensor<1x9x9x19xf32>
  %v8 = linalg.depthwise_conv_2d_nhwc_hwc {dilations = dense<1> : tensor<2xi64>, strides = dense<1> : tensor<2xi64>}
      ins(%v3, %in4 : tensor<1x11x11x19xf32>, tensor<3x3x19xf32>) outs(%v7 : tensor<1x9x9x19xf32>) -> tensor<1x9x9x19xf32>
  %c9 = arith.constant 0.0 : f32
  %empty10 = tensor.empty() : tensor<1x9x9x19xf32>
  %v11 = linalg.generic {
      indexing_maps = [affine_map<(i, j, k, l) -> (i, j, k, l)>, affine_map<(i, j, k, l) -> (i, j, k, l)>],
      iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%v8 : tensor<1x9x9x19xf32>) outs(%empty10 : tensor<1x9x9x19xf32>) {
  ^bb0(%a: f32, %o: f32):
    %r = arith.maximumf %a, %c9 : f32
    linalg.yield %r : f32
  } -> (tensor<1x9x9x19xf32>)
  return %v11 : tensor<1x9x9x19xf32>
}
