func.func @column_sums(%in1: tensor<37x150xf32>) -> (tensor<150xf32>) {
  %c2 = arith.constant 0.0 : f32
  %empty3 = tensor.empty() : tensor<150xf32>
  %v4 = linalg.fill ins(%c2 : f32) outs(%empty3 : tensor<150xf32>) -> tensor<150xf32>
  %v5 = linalg.generic {
      indexing_maps = [affine_map<(j, i) -> (i, j)>, affine_map<(j, i) -> (j)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%in1 : tensor<37x150xf32>) outs(%v4 : tensor<150xf32>) {
  ^bb0(%a: f32, %o: f32):
    %r = arith.addf %a, %o : f32
    linalg.yield %r : f32
  } -> (tensor<150xf32>)
  return %v5 : tensor<150xf32>
}
