func.func @scalars(%x: tensor<3000xf32>, %scale: tensor<f32>) -> (tensor<f32>, tensor<f32>, tensor<f32>) {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<f32>
  %start = linalg.fill ins(%zero : f32) outs(%empty : tensor<f32>) -> tensor<f32>
  %dot = linalg.dot ins(%x, %x : tensor<3000xf32>, tensor<3000xf32>) outs(%start : tensor<f32>) -> tensor<f32>
  %scaled = linalg.mul ins(%dot, %scale : tensor<f32>, tensor<f32>) outs(%empty : tensor<f32>) -> tensor<f32>
  %square = linalg.square ins(%scale : tensor<f32>) outs(%empty : tensor<f32>) -> tensor<f32>
  return %scaled, %square, %start : tensor<f32>, tensor<f32>, tensor<f32>
}
