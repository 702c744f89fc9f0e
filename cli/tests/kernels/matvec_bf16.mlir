func.func @matvec_bf16(%in1: tensor<9x75xbf16>, %in2: tensor<75xbf16>) -> (tensor<9xf32>) {
  %c3 = arith.constant 0.0 : f32
  %empty4 = tensor.empty() : tensor<9xf32>
  %v5 = linalg.fill ins(%c3 : f32) outs(%empty4 : tensor<9xf32>) -> tensor<9xf32>
  %v6 = linalg.matvec
      ins(%in1, %in2 : tensor<9x75xbf16>, tensor<75xbf16>) outs(%v5 : tensor<9xf32>) -> tensor<9xf32>
  return %v6 : tensor<9xf32>
}
