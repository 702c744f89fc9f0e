func.func @matmul_nt_i8(%in1: tensor<13x22xi8>, %in2: tensor<35x22xi8>) -> (tensor<13x35xi32>) {
  %empty3 = tensor.empty() : tensor<22x35xi8>
  %v4 = linalg.transpose ins(%in2 : tensor<35x22xi8>) outs(%empty3 : tensor<22x35xi8>) permutation = [1, 0]
  %c5 = arith.constant 0 : i32
  %empty6 = tensor.empty() : tensor<13x35xi32>
  %v7 = linalg.fill ins(%c5 : i32) outs(%empty6 : tensor<13x35xi32>) -> tensor<13x35xi32>
  %v8 = linalg.matmul
      ins(%in1, %v4 : tensor<13x22xi8>, tensor<22x35xi8>) outs(%v7 : tensor<13x35xi32>) -> tensor<13x35xi32>
  return %v8 : tensor<13x35xi32>
}
