func.func @in_place_epilogue(%x: tensor<96x200xf32>, %w: tensor<200x72xf32>) -> tensor<96x72xf32> {
  %z = arith.constant 0.0 : f32
  %e = tensor.empty() : tensor<96x72xf32>
  %f = linalg.fill ins(%z : f32) outs(%e : tensor<96x72xf32>) -> tensor<96x72xf32>
  %m = linalg.matmul ins(%x, %w : tensor<96x200xf32>, tensor<200x72xf32>) outs(%f : tensor<96x72xf32>) -> tensor<96x72xf32>
  %t = linalg.tanh ins(%m : tensor<96x72xf32>) outs(%m : tensor<96x72xf32>) -> tensor<96x72xf32>
  return %t : tensor<96x72xf32>
}
