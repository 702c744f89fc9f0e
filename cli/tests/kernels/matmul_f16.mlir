func.func @matmul_f16(%in1: tensor<13x23xf16>, %in2: tensor<23x35xf16>) -> (tensor<13x35xf32>) {
  %c3 = arith.constant 0.0 : f32
  %empty4 = tensor.empty() : tensor<13x35xf32>
  %v5 = linalg.fill ins(%c3 : f32) outs(%empty4 : tensor<13x35xf32>) -> tensor<13x35xf32>
  %v6 = linalg.matmul
      ins(%in1, %in2 : tensor<13x23xf16>, tensor<23x35xf16>) outs(%v5 : tensor<13x35xf32>) -> tensor<13x35xf32>
  return %v6 : tensor<13x35xf32>
}
