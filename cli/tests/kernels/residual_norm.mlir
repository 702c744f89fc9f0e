func.func @residual_norm(%in1: tensor<13x70xbf16>, %in2: tensor<13x70xbf16>) -> (tensor<13x70xbf16>, tensor<13x70xbf16>) {
  %empty3 = tensor.empty() : tensor<13x70xbf16>
  %v4 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%in1, %in2 : tensor<13x70xbf16>, tensor<13x70xbf16>) outs(%empty3 : tensor<13x70xbf16>) {
  ^bb0(%a: bf16, %b: bf16, %o: bf16):
    %r = arith.addf %a, %b : bf16
    linalg.yield %r : bf16
  } -> (tensor<13x70xbf16>)
  %empty5 = tensor.empty() : tensor<13x70xf32>
  %v6 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%v4 : tensor<13x70xbf16>) outs(%empty5 : tensor<13x70xf32>) {
  ^bb0(%a: bf16, %o: f32):
    %r = arith.extf %a : bf16 to f32
    linalg.yield %r : f32
  } -> (tensor<13x70xf32>)
  %empty7 = tensor.empty() : tensor<13x70xf32>
  %v8 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%v6 : tensor<13x70xf32>) outs(%empty7 : tensor<13x70xf32>) {
  ^bb0(%a: f32, %o: f32):
    %r = arith.mulf %a, %a : f32
    linalg.yield %r : f32
  } -> (tensor<13x70xf32>)
  %c9 = arith.constant 0.0 : f32
  %empty10 = tensor.empty() : tensor<13xf32>
  %v11 = linalg.fill ins(%c9 : f32) outs(%empty10 : tensor<13xf32>) -> tensor<13xf32>
  %v12 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%v8 : tensor<13x70xf32>) outs(%v11 : tensor<13xf32>) {
  ^bb0(%a: f32, %o: f32):
    %r = arith.addf %a, %o : f32
    linalg.yield %r : f32
  } -> (tensor<13xf32>)
  %empty13 = tensor.empty() : tensor<13xf32>
  %v14 = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%v12 : tensor<13xf32>) outs(%empty13 : tensor<13xf32>) {
  ^bb0(%a: f32, %o: f32):
    %r = math.rsqrt %a : f32
    linalg.yield %r : f32
  } -> (tensor<13xf32>)
  %empty15 = tensor.empty() : tensor<13x70xbf16>
  %v16 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%v6, %v14 : tensor<13x70xf32>, tensor<13xf32>) outs(%empty15 : tensor<13x70xbf16>) {
  ^bb0(%a: f32, %b: f32, %o: bf16):
    %wide = arith.mulf %a, %b : f32
    %r = arith.truncf %wide : f32 to bf16
    linalg.yield %r : bf16
  } -> (tensor<13x70xbf16>)
  return %v4, %v16 : tensor<13x70xbf16>, tensor<13x70xbf16>
}
