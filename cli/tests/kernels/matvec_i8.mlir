func.func @matvec_i8(%in1: tensor<9x150xi8>, %in2: tensor<150xi8>) -> (tensor<9xi32>) {
  %c3 = arith.constant 0 : i32
  %empty4 = tensor.empty() : tensor<9xi32>
  %v5 = linalg.fill ins(%c3 : i32) outs(%empty4 : tensor<9xi32>) -> tensor<9xi32>
  %v6 = linalg.matvec
      ins(%in1, %in2 : tensor<9x150xi8>, tensor<150xi8>) outs(%v5 : tensor<9xi32>) -> tensor<9xi32>
  return %v6 : tensor<9xi32>
}
