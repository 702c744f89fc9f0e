func.func @squared_error(%in1: tensor<240006xf32>, %in2: tensor<240006xf32>) -> (tensor<f32>) {
  %empty3 = tensor.empty() : tensor<240006xf32>
  %v4 = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%in1, %in2 : tensor<240006xf32>, tensor<240006xf32>) outs(%empty3 : tensor<240006xf32>) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %d = arith.subf %a, %b : f32
    %r = arith.mulf %d, %d : f32
    linalg.yield %r : f32
  } -> (tensor<240006xf32>)
  %c5 = arith.constant 0.0 : f32
  %empty6 = tensor.empty() : tensor<f32>
  %v7 = linalg.fill ins(%c5 : f32) outs(%empty6 : tensor<f32>) -> tensor<f32>
  %v8 = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>],
      iterator_types = ["reduction"]}
      ins(%v4 : tensor<240006xf32>) outs(%v7 : tensor<f32>) {
  ^bb0(%a: f32, %o: f32):
    %r = arith.addf %a, %o : f32
    linalg.yield %r : f32
  } -> (tensor<f32>)
  return %v8 : tensor<f32>
}
