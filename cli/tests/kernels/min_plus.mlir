func.func @min_plus(%in1: tensor<13x9xf32>, %in2: tensor<9x35xf32>) -> (tensor<13x35xf32>) {
  %c3 = arith.constant 0x7F800000 : f32
  %empty4 = tensor.empty() : tensor<13x35xf32>
  %v5 = linalg.fill ins(%c3 : f32) outs(%empty4 : tensor<13x35xf32>) -> tensor<13x35xf32>
  %v6 = linalg.generic {
      indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%in1, %in2 : tensor<13x9xf32>, tensor<9x35xf32>) outs(%v5 : tensor<13x35xf32>) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %path = arith.addf %a, %b : f32
    %r = arith.minimumf %path, %o : f32
    linalg.yield %r : f32
  } -> (tensor<13x35xf32>)
  return %v6 : tensor<13x35xf32>
}
