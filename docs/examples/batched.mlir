// relu(x * w + bias) for a batch whose size is known only at run time.
//
//     sched tune docs/examples/batched.mlir --dim 0.0=1..512
#all = affine_map<(i, j) -> (i, j)>
#columns = affine_map<(i, j) -> (j)>
!rows = tensor<?x256xf32>
func.func @linear_relu(%x: tensor<?x128xf32>, %w: tensor<128x256xf32>, %bias: tensor<256xf32>) -> !rows {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %batch = tensor.dim %x, %c0 : tensor<?x128xf32>
  %empty = tensor.empty(%batch) : !rows
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !rows) -> !rows
  %product = linalg.matmul ins(%x, %w : tensor<?x128xf32>, tensor<128x256xf32>) outs(%zeros : !rows) -> !rows
  %result = linalg.generic {indexing_maps = [#all, #columns, #all], iterator_types = ["parallel", "parallel"]}
      ins(%product, %bias : !rows, tensor<256xf32>) outs(%empty : !rows) {
  ^bb0(%value: f32, %offset: f32, %out: f32):
    %sum = arith.addf %value, %offset : f32
    %relu = arith.maximumf %sum, %zero : f32
    linalg.yield %relu : f32
  } -> !rows
  return %result : !rows
}
