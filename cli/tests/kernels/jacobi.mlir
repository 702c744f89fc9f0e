func.func @jacobi(%in1: tensor<25x25xf32>) -> (tensor<21x21xf32>) {
  %c2 = arith.constant 0.25 : f32
  %v3 = tensor.extract_slice %in1[0, 1] [23, 23] [1, 1] : tensor<25x25xf32> to tensor<23x23xf32>
  %v4 = tensor.extract_slice %in1[2, 1] [23, 23] [1, 1] : tensor<25x25xf32> to tensor<23x23xf32>
  %v5 = tensor.extract_slice %in1[1, 0] [23, 23] [1, 1] : tensor<25x25xf32> to tensor<23x23xf32>
  %v6 = tensor.extract_slice %in1[1, 2] [23, 23] [1, 1] : tensor<25x25xf32> to tensor<23x23xf32>
  %empty7 = tensor.empty() : tensor<23x23xf32>
  %v8 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%v3, %v4, %v5, %v6 : tensor<23x23xf32>, tensor<23x23xf32>, tensor<23x23xf32>, tensor<23x23xf32>) outs(%empty7 : tensor<23x23xf32>) {
  ^bb0(%a: f32, %b: f32, %c: f32, %d: f32, %o: f32):
    %rows = arith.addf %a, %b : f32
    %columns = arith.addf %c, %d : f32
    %all = arith.addf %rows, %columns : f32
    %r = arith.mulf %all, %c2 : f32
    linalg.yield %r : f32
  } -> (tensor<23x23xf32>)
  %v9 = tensor.extract_slice %v8[0, 1] [21, 21] [1, 1] : tensor<23x23xf32> to tensor<21x21xf32>
  %v10 = tensor.extract_slice %v8[2, 1] [21, 21] [1, 1] : tensor<23x23xf32> to tensor<21x21xf32>
  %v11 = tensor.extract_slice %v8[1, 0] [21, 21] [1, 1] : tensor<23x23xf32> to tensor<21x21xf32>
  %v12 = tensor.extract_slice %v8[1, 2] [21, 21] [1, 1] : tensor<23x23xf32> to tensor<21x21xf32>
  %empty13 = tensor.empty() : tensor<21x21xf32>
  %v14 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%v9, %v10, %v11, %v12 : tensor<21x21xf32>, tensor<21x21xf32>, tensor<21x21xf32>, tensor<21x21xf32>) outs(%empty13 : tensor<21x21xf32>) {
  ^bb0(%a: f32, %b: f32, %c: f32, %d: f32, %o: f32):
    %rows = arith.addf %a, %b : f32
    %columns = arith.addf %c, %d : f32
    %all = arith.addf %rows, %columns : f32
    %r = arith.mulf %all, %c2 : f32
    linalg.yield %r : f32
  } -> (tensor<21x21xf32>)
  return %v14 : tensor<21x21xf32>
}
