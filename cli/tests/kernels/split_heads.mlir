func.func @split_heads(%in1: tensor<7x60xf32>, %in2: tensor<60xf32>) -> (tensor<3x7x20xf32>) {
  %empty3 = tensor.empty() : tensor<7x60xf32>
  %v4 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%in1, %in2 : tensor<7x60xf32>, tensor<60xf32>) outs(%empty3 : tensor<7x60xf32>) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %r = arith.addf %a, %b : f32
    linalg.yield %r : f32
  } -> (tensor<7x60xf32>)
  %v5 = tensor.expand_shape %v4 [[0], [1, 2]] output_shape [7, 3, 20] : tensor<7x60xf32> into tensor<7x3x20xf32>
  %empty6 = tensor.empty() : tensor<3x7x20xf32>
  %v7 = linalg.transpose ins(%v5 : tensor<7x3x20xf32>) outs(%empty6 : tensor<3x7x20xf32>) permutation = [1, 0, 2]
  return %v7 : tensor<3x7x20xf32>
}
