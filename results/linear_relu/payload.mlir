// A linear layer: relu(x * w + bias). The lessons in schedules/ are written for this payload.
#each = affine_map<(row, column) -> (row, column)>
#column = affine_map<(row, column) -> (column)>
!result = tensor<64x256xf32>

func.func @linear_relu(%x: tensor<64x128xf32>, %w: tensor<128x256xf32>, %bias: tensor<256xf32>) -> !result {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !result
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !result) -> !result
  %product = linalg.matmul ins(%x, %w : tensor<64x128xf32>, tensor<128x256xf32>) outs(%zeros : !result) -> !result
  %activated = linalg.generic {indexing_maps = [#each, #column, #each], iterator_types = ["parallel", "parallel"]}
      ins(%product, %bias : !result, tensor<256xf32>) outs(%empty : !result) {
  ^bb0(%sum: f32, %offset: f32, %unused: f32):
    %biased = arith.addf %sum, %offset : f32
    %positive = arith.maximumf %biased, %zero : f32
    linalg.yield %positive : f32
  } -> !result
  return %activated : !result
}
