// check: passes sched-wrap-kernel,sched-store-weights
// Only sched's JIT has a block for weights. Under mlir-opt they stay in the IR, and so does the work on them.
// expect: arith.constant dense<
// expect: linalg.transpose
// absent: sched_data
func.func @transposed() -> tensor<2x2xf32> {
  %weights = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %empty = tensor.empty() : tensor<2x2xf32>
  %result = linalg.transpose ins(%weights : tensor<2x2xf32>) outs(%empty : tensor<2x2xf32>) permutation = [1, 0]
  return %result : tensor<2x2xf32>
}
