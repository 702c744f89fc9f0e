func.func @causal_attention(%in2: tensor<3x13x10xf32>, %in3: tensor<3x13x10xf32>, %in12: tensor<3x13x10xf32>) -> (tensor<3x13x10xf32>) {
  %c1 = arith.constant -1.0e+30 : f32
  %c4 = arith.constant 0.0 : f32
  %empty5 = tensor.empty() : tensor<3x13x13xf32>
  %v6 = linalg.fill ins(%c4 : f32) outs(%empty5 : tensor<3x13x13xf32>) -> tensor<3x13x13xf32>
  %v7 = linalg.generic {
      indexing_maps = [affine_map<(b, i, j, k) -> (b, i, k)>, affine_map<(b, i, j, k) -> (b, j, k)>, affine_map<(b, i, j, k) -> (b, i, j)>],
      iterator_types = ["parallel", "parallel", "parallel", "reduction"]}
      ins(%in2, %in3 : tensor<3x13x10xf32>, tensor<3x13x10xf32>) outs(%v6 : tensor<3x13x13xf32>) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %product = arith.mulf %a, %b : f32
    %r = arith.addf %product, %o : f32
    linalg.yield %r : f32
  } -> (tensor<3x13x13xf32>)
  %empty8 = tensor.empty() : tensor<3x13x13xf32>
  %v9 = linalg.generic {
      indexing_maps = [affine_map<(i, j, k) -> (i, j, k)>, affine_map<(i, j, k) -> (i, j, k)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%v7 : tensor<3x13x13xf32>) outs(%empty8 : tensor<3x13x13xf32>) {
  ^bb0(%a: f32, %o: f32):
    %i = linalg.index 1 : index
    %j = linalg.index 2 : index
    %seen = arith.cmpi ule, %j, %i : index
    %r = arith.select %seen, %a, %c1 : f32
    linalg.yield %r : f32
  } -> (tensor<3x13x13xf32>)
  %empty10 = tensor.empty() : tensor<3x13x13xf32>
  %v11 = linalg.softmax dimension(2) ins(%v9 : tensor<3x13x13xf32>) outs(%empty10 : tensor<3x13x13xf32>) -> tensor<3x13x13xf32>
  %c13 = arith.constant 0.0 : f32
  %empty14 = tensor.empty() : tensor<3x13x10xf32>
  %v15 = linalg.fill ins(%c13 : f32) outs(%empty14 : tensor<3x13x10xf32>) -> tensor<3x13x10xf32>
  %v16 = linalg.generic {
      indexing_maps = [affine_map<(b, i, j, k) -> (b, i, k)>, affine_map<(b, i, j, k) -> (b, k, j)>, affine_map<(b, i, j, k) -> (b, i, j)>],
      iterator_types = ["parallel", "parallel", "parallel", "reduction"]}
      ins(%v11, %in12 : tensor<3x13x13xf32>, tensor<3x13x10xf32>) outs(%v15 : tensor<3x13x10xf32>) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %product = arith.mulf %a, %b : f32
    %r = arith.addf %product, %o : f32
    linalg.yield %r : f32
  } -> (tensor<3x13x10xf32>)
  return %v16 : tensor<3x13x10xf32>
}
