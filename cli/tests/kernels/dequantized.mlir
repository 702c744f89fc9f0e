func.func @dequantized(%in1: tensor<40x70xi8>, %in2: tensor<70xf32>, %in5: tensor<1x40xf32>) -> (tensor<1x70xf32>) {
  %empty3 = tensor.empty() : tensor<40x70xf32>
  %v4 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%in1, %in2 : tensor<40x70xi8>, tensor<70xf32>) outs(%empty3 : tensor<40x70xf32>) {
  ^bb0(%a: i8, %b: f32, %o: f32):
    %wide = arith.sitofp %a : i8 to f32
    %r = arith.mulf %wide, %b : f32
    linalg.yield %r : f32
  } -> (tensor<40x70xf32>)
  %c6 = arith.constant 0.0 : f32
  %empty7 = tensor.empty() : tensor<1x70xf32>
  %v8 = linalg.fill ins(%c6 : f32) outs(%empty7 : tensor<1x70xf32>) -> tensor<1x70xf32>
  %v9 = linalg.matmul
      ins(%in5, %v4 : tensor<1x40xf32>, tensor<40x70xf32>) outs(%v8 : tensor<1x70xf32>) -> tensor<1x70xf32>
  return %v9 : tensor<1x70xf32>
}
