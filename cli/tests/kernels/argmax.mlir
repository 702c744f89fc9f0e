func.func @argmax(%in1: tensor<21x37xf32>) -> (tensor<21xf32>, tensor<21xi32>) {
  %c2 = arith.constant 0xFF800000 : f32
  %empty3 = tensor.empty() : tensor<21xf32>
  %v4 = linalg.fill ins(%c2 : f32) outs(%empty3 : tensor<21xf32>) -> tensor<21xf32>
  %c5 = arith.constant 0 : i32
  %empty6 = tensor.empty() : tensor<21xi32>
  %v7 = linalg.fill ins(%c5 : i32) outs(%empty6 : tensor<21xi32>) -> tensor<21xi32>
  %v8, %v9 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%in1 : tensor<21x37xf32>) outs(%v4, %v7 : tensor<21xf32>, tensor<21xi32>) {
  ^bb0(%a: f32, %o: f32, %p: i32):
    %at = linalg.index 1 : index
    %here = arith.index_cast %at : index to i32
    %more = arith.cmpf ogt, %a, %o : f32
    %r = arith.select %more, %a, %o : f32
    %where = arith.select %more, %here, %p : i32
    linalg.yield %r, %where : f32, i32
  } -> (tensor<21xf32>, tensor<21xi32>)
  return %v8, %v9 : tensor<21xf32>, tensor<21xi32>
}
