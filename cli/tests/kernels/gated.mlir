func.func @gated(%in1: tensor<13x20xf32>, %in3: tensor<20x35xf32>, %in8: tensor<20x35xf32>, %in15: tensor<35x20xf32>) -> (tensor<13x20xf32>) {
  %c2 = arith.constant 1.0 : f32
  %c4 = arith.constant 0.0 : f32
  %empty5 = tensor.empty() : tensor<13x35xf32>
  %v6 = linalg.fill ins(%c4 : f32) outs(%empty5 : tensor<13x35xf32>) -> tensor<13x35xf32>
  %v7 = linalg.matmul
      ins(%in1, %in3 : tensor<13x20xf32>, tensor<20x35xf32>) outs(%v6 : tensor<13x35xf32>) -> tensor<13x35xf32>
  %c9 = arith.constant 0.0 : f32
  %empty10 = tensor.empty() : tensor<13x35xf32>
  %v11 = linalg.fill ins(%c9 : f32) outs(%empty10 : tensor<13x35xf32>) -> tensor<13x35xf32>
  %v12 = linalg.matmul
      ins(%in1, %in8 : tensor<13x20xf32>, tensor<20x35xf32>) outs(%v11 : tensor<13x35xf32>) -> tensor<13x35xf32>
  %empty13 = tensor.empty() : tensor<13x35xf32>
  %v14 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%v7, %v12 : tensor<13x35xf32>, tensor<13x35xf32>) outs(%empty13 : tensor<13x35xf32>) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %minus = arith.negf %a : f32
    %e = math.exp %minus : f32
    %below = arith.addf %e, %c2 : f32
    %gate = arith.divf %a, %below : f32
    %r = arith.mulf %gate, %b : f32
    linalg.yield %r : f32
  } -> (tensor<13x35xf32>)
  %c16 = arith.constant 0.0 : f32
  %empty17 = tensor.empty() : tensor<13x20xf32>
  %v18 = linalg.fill ins(%c16 : f32) outs(%empty17 : tensor<13x20xf32>) -> tensor<13x20xf32>
  %v19 = linalg.matmul
      ins(%v14, %in15 : tensor<13x35xf32>, tensor<35x20xf32>) outs(%v18 : tensor<13x20xf32>) -> tensor<13x20xf32>
  %empty20 = tensor.empty() : tensor<13x20xf32>
  %v21 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%v19, %in1 : tensor<13x20xf32>, tensor<13x20xf32>) outs(%empty20 : tensor<13x20xf32>) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %r = arith.addf %a, %b : f32
    linalg.yield %r : f32
  } -> (tensor<13x20xf32>)
  return %v21 : tensor<13x20xf32>
}
