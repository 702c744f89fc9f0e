// check: passes sched-bufferize
// Without a kernel, a function takes and returns dense memrefs.
// expect: @exp(%arg0: memref<8xf32>) -> memref<8xf32>
// expect: memref.alloc
// expect: linalg.exp
// absent: tensor
func.func @exp(%in: tensor<8xf32>) -> tensor<8xf32> {
  %empty = tensor.empty() : tensor<8xf32>
  %result = linalg.exp ins(%in : tensor<8xf32>) outs(%empty : tensor<8xf32>) -> tensor<8xf32>
  return %result : tensor<8xf32>
}
