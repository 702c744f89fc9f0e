func.func @adam(%in1: tensor<1500xf32>, %in2: tensor<1500xf32>, %in3: tensor<1500xf32>, %in4: tensor<1500xf32>) -> (tensor<1500xf32>, tensor<1500xf32>, tensor<1500xf32>) {
  %c5 = arith.constant 0.9 : f32
  %c6 = arith.constant 0.1 : f32
  %empty7 = tensor.empty() : tensor<1500xf32>
  %v8 = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%in3, %in2 : tensor<1500xf32>, tensor<1500xf32>) outs(%empty7 : tensor<1500xf32>) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %x = arith.mulf %a, %c5 : f32
    %y = arith.mulf %b, %c6 : f32
    %r = arith.addf %x, %y : f32
    linalg.yield %r : f32
  } -> (tensor<1500xf32>)
  %c9 = arith.constant 0.99 : f32
  %empty10 = tensor.empty() : tensor<1500xf32>
  %v11 = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%in4, %in2 : tensor<1500xf32>, tensor<1500xf32>) outs(%empty10 : tensor<1500xf32>) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %u = math.absf %a : f32
    %x = arith.mulf %u, %c9 : f32
    %y = arith.mulf %b, %b : f32
    %r = arith.addf %x, %y : f32
    linalg.yield %r : f32
  } -> (tensor<1500xf32>)
  %c12 = arith.constant 0.001 : f32
  %empty13 = tensor.empty() : tensor<1500xf32>
  %v14 = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>, affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%in1, %v8, %v11 : tensor<1500xf32>, tensor<1500xf32>, tensor<1500xf32>) outs(%empty13 : tensor<1500xf32>) {
  ^bb0(%a: f32, %b: f32, %c: f32, %o: f32):
    %s = math.sqrt %c : f32
    %t = arith.addf %s, %c12 : f32
    %q = arith.divf %b, %t : f32
    %r = arith.subf %a, %q : f32
    linalg.yield %r : f32
  } -> (tensor<1500xf32>)
  return %v14, %v8, %v11 : tensor<1500xf32>, tensor<1500xf32>, tensor<1500xf32>
}
