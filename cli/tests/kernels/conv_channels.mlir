// A 3x3 convolution with enough channels for Winograd's algorithm, and a size that its tiles do not divide.
!y = tensor<1x18x20x48xf32>
func.func @conv_channels(%x: tensor<1x20x22x64xf32>, %w: tensor<48x3x3x64xf32>, %skip: !y) -> !y {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !y
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !y) -> !y
  %conv = linalg.conv_2d_nhwc_fhwc ins(%x, %w : tensor<1x20x22x64xf32>, tensor<48x3x3x64xf32>) outs(%zeros : !y) -> !y
  %sum = linalg.add ins(%conv, %skip : !y, !y) outs(%empty : !y) -> !y
  return %sum : !y
}
