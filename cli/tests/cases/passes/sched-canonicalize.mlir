// check: passes sched-canonicalize,canonicalize
// A maximum loses its unused index, the cast moves into it, and its two loops become one.
// expect: tensor.collapse_shape
// expect: iterator_types = ["parallel", "reduction"]
// expect: arith.extf
// expect: arith.maximumf
// absent: linalg.index
#all = affine_map<(i, r, s) -> (i, r, s)>
#row = affine_map<(i, r, s) -> (i, 0, 0)>
func.func @largest(%x: tensor<4x5x6xf32>, %start: tensor<4x1x1xf64>, %where: tensor<4x1x1xi64>) -> tensor<4x1x1xf64> {
  %empty = tensor.empty() : tensor<4x5x6xf64>
  %wide = linalg.generic {indexing_maps = [#all, #all], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%x : tensor<4x5x6xf32>) outs(%empty : tensor<4x5x6xf64>) {
  ^bb0(%in: f32, %out: f64):
    %cast = arith.extf %in : f32 to f64
    linalg.yield %cast : f64
  } -> tensor<4x5x6xf64>
  %found:2 = linalg.generic {indexing_maps = [#all, #row, #row], iterator_types = ["parallel", "reduction", "reduction"]}
      ins(%wide : tensor<4x5x6xf64>) outs(%start, %where : tensor<4x1x1xf64>, tensor<4x1x1xi64>) {
  ^bb0(%in: f64, %most: f64, %at: i64):
    %index = linalg.index 1 : index
    %here = arith.index_cast %index : index to i64
    %is_larger = arith.cmpf ogt, %in, %most : f64
    %next_at = arith.select %is_larger, %here, %at : i64
    %next = arith.maximumf %in, %most : f64
    linalg.yield %next, %next_at : f64, i64
  } -> (tensor<4x1x1xf64>, tensor<4x1x1xi64>)
  return %found#0 : tensor<4x1x1xf64>
}

// -----
// check: passes sched-canonicalize,canonicalize
// A lookup at constant, regular indices is a transposition. One at irregular indices stays a lookup.
// expect: @regular
// expect: ins(%arg0 : tensor<3x2xf32>)
// expect: @irregular
// expect: tensor.extract
#all = affine_map<(i, j) -> (i, j)>
func.func @regular(%x: tensor<3x2xf32>, %y: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %rows = arith.constant dense<[[0, 1, 2], [0, 1, 2]]> : tensor<2x3xi64>
  %result = linalg.generic {indexing_maps = [#all, #all], iterator_types = ["parallel", "parallel"]}
      ins(%rows : tensor<2x3xi64>) outs(%y : tensor<2x3xf32>) {
  ^bb0(%in: i64, %out: f32):
    %row = arith.index_cast %in : i64 to index
    %column = linalg.index 0 : index
    %element = tensor.extract %x[%row, %column] : tensor<3x2xf32>
    linalg.yield %element : f32
  } -> tensor<2x3xf32>
  return %result : tensor<2x3xf32>
}
func.func @irregular(%x: tensor<3x2xf32>, %y: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %rows = arith.constant dense<[[0, 1, 2], [0, 1, 1]]> : tensor<2x3xi64>
  %result = linalg.generic {indexing_maps = [#all, #all], iterator_types = ["parallel", "parallel"]}
      ins(%rows : tensor<2x3xi64>) outs(%y : tensor<2x3xf32>) {
  ^bb0(%in: i64, %out: f32):
    %row = arith.index_cast %in : i64 to index
    %column = linalg.index 0 : index
    %element = tensor.extract %x[%row, %column] : tensor<3x2xf32>
    linalg.yield %element : f32
  } -> tensor<2x3xf32>
  return %result : tensor<2x3xf32>
}

// -----
// check: passes sched-canonicalize,canonicalize
// Over inserted zeros, four taps become two for the even results and two for the odd ones.
// expect: , tensor<2xf32>) outs
// expect: , tensor<2xf32>) outs
// absent: tensor<11xf32>
func.func @spread(%x: tensor<4xf32>, %w: tensor<4xf32>, %y: tensor<8xf32>) -> tensor<8xf32> {
  %zeros = arith.constant dense<0.0> : tensor<11xf32>
  %z = tensor.insert_slice %x into %zeros[2] [4] [2] : tensor<4xf32> into tensor<11xf32>
  %result = linalg.conv_1d ins(%z, %w : tensor<11xf32>, tensor<4xf32>) outs(%y : tensor<8xf32>) -> tensor<8xf32>
  return %result : tensor<8xf32>
}

// -----
// check: passes sched-canonicalize{numerics=strict},canonicalize
// Strict numerics keep the products with those zeros.
// expect: tensor<11xf32>, tensor<4xf32>) outs
func.func @spread(%x: tensor<4xf32>, %w: tensor<4xf32>, %y: tensor<8xf32>) -> tensor<8xf32> {
  %zeros = arith.constant dense<0.0> : tensor<11xf32>
  %z = tensor.insert_slice %x into %zeros[2] [4] [2] : tensor<4xf32> into tensor<11xf32>
  %result = linalg.conv_1d ins(%z, %w : tensor<11xf32>, tensor<4xf32>) outs(%y : tensor<8xf32>) -> tensor<8xf32>
  return %result : tensor<8xf32>
}
