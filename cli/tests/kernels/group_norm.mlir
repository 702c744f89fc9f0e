func.func @group_norm(%in1: tensor<2x6x7x7xf32>) -> (tensor<2x6x7x7xf32>) {
  %v2 = tensor.expand_shape %in1 [[0], [1, 2], [3], [4]] output_shape [2, 3, 2, 7, 7] : tensor<2x6x7x7xf32> into tensor<2x3x2x7x7xf32>
  %c3 = arith.constant 0.0 : f32
  %empty4 = tensor.empty() : tensor<2x3xf32>
  %v5 = linalg.fill ins(%c3 : f32) outs(%empty4 : tensor<2x3xf32>) -> tensor<2x3xf32>
  %c6 = arith.constant 98.0 : f32
  %c7 = arith.constant 1.0e-05 : f32
  %v8, %v9 = linalg.generic {
      indexing_maps = [affine_map<(i, j, k, l, m) -> (i, j, k, l, m)>, affine_map<(i, j, k, l, m) -> (i, j)>, affine_map<(i, j, k, l, m) -> (i, j)>],
      iterator_types = ["parallel", "parallel", "reduction", "reduction", "reduction"]}
      ins(%v2 : tensor<2x3x2x7x7xf32>) outs(%v5, %v5 : tensor<2x3xf32>, tensor<2x3xf32>) {
  ^bb0(%a: f32, %o: f32, %p: f32):
    %r = arith.addf %a, %o : f32
    %square = arith.mulf %a, %a : f32
    %s = arith.addf %square, %p : f32
    linalg.yield %r, %s : f32, f32
  } -> (tensor<2x3xf32>, tensor<2x3xf32>)
  %empty10 = tensor.empty() : tensor<2x3xf32>
  %v11 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%v8 : tensor<2x3xf32>) outs(%empty10 : tensor<2x3xf32>) {
  ^bb0(%a: f32, %o: f32):
    %r = arith.divf %a, %c6 : f32
    linalg.yield %r : f32
  } -> (tensor<2x3xf32>)
  %empty12 = tensor.empty() : tensor<2x3xf32>
  %v13 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%v9, %v11 : tensor<2x3xf32>, tensor<2x3xf32>) outs(%empty12 : tensor<2x3xf32>) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %mean = arith.divf %a, %c6 : f32
    %square = arith.mulf %b, %b : f32
    %spread = arith.subf %mean, %square : f32
    %safe = arith.addf %spread, %c7 : f32
    %r = math.rsqrt %safe : f32
    linalg.yield %r : f32
  } -> (tensor<2x3xf32>)
  %empty14 = tensor.empty() : tensor<2x3x2x7x7xf32>
  %v15 = linalg.generic {
      indexing_maps = [affine_map<(i, j, k, l, m) -> (i, j, k, l, m)>, affine_map<(i, j, k, l, m) -> (i, j)>, affine_map<(i, j, k, l, m) -> (i, j)>, affine_map<(i, j, k, l, m) -> (i, j, k, l, m)>],
      iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel"]}
      ins(%v2, %v11, %v13 : tensor<2x3x2x7x7xf32>, tensor<2x3xf32>, tensor<2x3xf32>) outs(%empty14 : tensor<2x3x2x7x7xf32>) {
  ^bb0(%a: f32, %b: f32, %c: f32, %o: f32):
    %centred = arith.subf %a, %b : f32
    %r = arith.mulf %centred, %c : f32
    linalg.yield %r : f32
  } -> (tensor<2x3x2x7x7xf32>)
  %v16 = tensor.collapse_shape %v15 [[0], [1, 2], [3], [4]] : tensor<2x3x2x7x7xf32> into tensor<2x6x7x7xf32>
  return %v16 : tensor<2x6x7x7xf32>
}
