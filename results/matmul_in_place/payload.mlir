// A payload on buffers: c += a * b. The kernel reads and writes its last argument.
func.func @matmul_in_place(%a: memref<50x70xf32>, %b: memref<70x90xf32>, %c: memref<50x90xf32>) {
  linalg.matmul ins(%a, %b : memref<50x70xf32>, memref<70x90xf32>) outs(%c : memref<50x90xf32>)
  return
}
