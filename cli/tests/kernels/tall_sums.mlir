func.func @tall_sums(%in1: tensor<24000x20xf32>) -> (tensor<20xf32>) {
  %empty2 = tensor.empty() : tensor<24000x20xf32>
  %v3 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%in1 : tensor<24000x20xf32>) outs(%empty2 : tensor<24000x20xf32>) {
  ^bb0(%a: f32, %o: f32):
    %r = math.absf %a : f32
    linalg.yield %r : f32
  } -> (tensor<24000x20xf32>)
  %c4 = arith.constant 0.0 : f32
  %empty5 = tensor.empty() : tensor<20xf32>
  %v6 = linalg.fill ins(%c4 : f32) outs(%empty5 : tensor<20xf32>) -> tensor<20xf32>
  %v7 = linalg.generic {
      indexing_maps = [affine_map<(j, i) -> (i, j)>, affine_map<(j, i) -> (j)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%v3 : tensor<24000x20xf32>) outs(%v6 : tensor<20xf32>) {
  ^bb0(%a: f32, %o: f32):
    %r = arith.addf %a, %o : f32
    linalg.yield %r : f32
  } -> (tensor<20xf32>)
  %c8 = arith.constant 0.0 : f32
  %empty9 = tensor.empty() : tensor<20xf32>
  %v10 = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%v7 : tensor<20xf32>) outs(%empty9 : tensor<20xf32>) {
  ^bb0(%a: f32, %o: f32):
    %r = arith.maximumf %a, %c8 : f32
    linalg.yield %r : f32
  } -> (tensor<20xf32>)
  return %v10 : tensor<20xf32>
}
