func.func @two_results(%in1: tensor<20x37xf32>) -> (tensor<20xf32>, tensor<20xf32>) {
  %c2 = arith.constant 0.0 : f32
  %empty3 = tensor.empty() : tensor<20xf32>
  %v4 = linalg.fill ins(%c2 : f32) outs(%empty3 : tensor<20xf32>) -> tensor<20xf32>
  %v5 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%in1 : tensor<20x37xf32>) outs(%v4 : tensor<20xf32>) {
  ^bb0(%a: f32, %o: f32):
    %r = arith.addf %a, %o : f32
    linalg.yield %r : f32
  } -> (tensor<20xf32>)
  %c6 = arith.constant 0xFF800000 : f32
  %empty7 = tensor.empty() : tensor<20xf32>
  %v8 = linalg.fill ins(%c6 : f32) outs(%empty7 : tensor<20xf32>) -> tensor<20xf32>
  %v9 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%in1 : tensor<20x37xf32>) outs(%v8 : tensor<20xf32>) {
  ^bb0(%a: f32, %o: f32):
    %r = arith.maximumf %a, %o : f32
    linalg.yield %r : f32
  } -> (tensor<20xf32>)
  return %v5, %v9 : tensor<20xf32>, tensor<20xf32>
}
