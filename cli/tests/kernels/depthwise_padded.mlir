func.func @depthwise_padded(%in1: tensor<1x9x9x19xf32>, %in7: tensor<3x3x19xf32>) -> (tensor<1x9x9x19xf32>) {
  %c2 = arith.constant 0.0 : f32
  %empty3 = tensor.empty() : tensor<1x9x9x19xf32>
  %v4 = linalg.generic {
      indexing_maps = [affine_map<(i, j, k, l) -> (i, j, k, l)>, affine_map<(i, j, k, l) -> (i, j, k, l)>],
      iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%in1 : tensor<1x9x9x19xf32>) outs(%empty3 : tensor<1x9x9x19xf32>) {
  ^bb0(%a: f32, %o: f32):
    %r = arith.maximumf %a, %c2 : f32
    linalg.yield %r : f32
  } -> (tensor<1x9x9x19xf32>)
  %c5 = arith.constant 0.0 : f32
  %v6 = tensor.pad %v4 low[0, 1, 1, 0] high[0, 1, 1, 0] {
  ^bb0(%i0: index, %i1: index, %i2: index, %i3: index):
    tensor.yield %c5 : f32
  } : tensor<1x9x9x19xf32> to tensor<1x11x11x19xf32>
  %c8 = arith.constant 0.0 : f32
  %empty9 = tensor.empty() : tensor<1x9x9x19xf32>
  %v10 = linalg.fill ins(%c8 : f32) outs(%empty9 : tensor<1x9x9x19xf32>) -> tensor<1x9x9x19xf32>
  %v11 = linalg.depthwise_conv_2d_nhwc_hwc {dilations = dense<1> : tensor<2xi64>, strides = dense<1> : tensor<2xi64>}
      ins(%v6, %in7 : tensor<1x11x11x19xf32>, tensor<3x3x19xf32>) outs(%v10 : tensor<1x9x9x19xf32>) -> tensor<1x9x9x19xf32>
  %c12 = arith.constant 0.0 : f32
  %empty13 = tensor.empty() : tensor<1x9x9x19xf32>
  %v14 = linalg.generic {
      indexing_maps = [affine_map<(i, j, k, l) -> (i, j, k, l)>, affine_map<(i, j, k, l) -> (i, j, k, l)>],
      iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%v11 : tensor<1x9x9x19xf32>) outs(%empty13 : tensor<1x9x9x19xf32>) {
  ^bb0(%a: f32, %o: f32):
    %r = arith.maximumf %a, %c12 : f32
    linalg.yield %r : f32
  } -> (tensor<1x9x9x19xf32>)
  return %v14 : tensor<1x9x9x19xf32>
}
