func.func @distances(%in1: tensor<13x9xf32>, %in2: tensor<35x9xf32>) -> (tensor<13x35xf32>) {
  %c3 = arith.constant 0.0 : f32
  %empty4 = tensor.empty() : tensor<13x35xf32>
  %v5 = linalg.fill ins(%c3 : f32) outs(%empty4 : tensor<13x35xf32>) -> tensor<13x35xf32>
  %v6 = linalg.generic {
      indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (i, j)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%in1, %in2 : tensor<13x9xf32>, tensor<35x9xf32>) outs(%v5 : tensor<13x35xf32>) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %d = arith.subf %a, %b : f32
    %square = arith.mulf %d, %d : f32
    %r = arith.addf %square, %o : f32
    linalg.yield %r : f32
  } -> (tensor<13x35xf32>)
  %empty7 = tensor.empty() : tensor<13x35xf32>
  %v8 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%v6 : tensor<13x35xf32>) outs(%empty7 : tensor<13x35xf32>) {
  ^bb0(%a: f32, %o: f32):
    %r = math.sqrt %a : f32
    linalg.yield %r : f32
  } -> (tensor<13x35xf32>)
  return %v8 : tensor<13x35xf32>
}
