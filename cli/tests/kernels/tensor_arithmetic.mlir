func.func @tensor_arithmetic(%in1: tensor<9x37xf32>, %in2: tensor<9x37xf32>) -> (tensor<9x37xf32>) {
  %v3 = arith.mulf %in1, %in2 : tensor<9x37xf32>
  %v4 = math.exp %v3 : tensor<9x37xf32>
  return %v4 : tensor<9x37xf32>
}
