// check: passes sched-lower{cpu=x86-64-v3}
// A function on tensors reaches the LLVM dialect, and keeps MLIR's calling convention of memref descriptors.
// expect: llvm.func @negate(%arg0: !llvm.ptr, %arg1: !llvm.ptr, %arg2: i64, %arg3: i64, %arg4: i64) -> !llvm.struct
// absent: tensor<
// absent: memref<
func.func @negate(%in: tensor<8xf32>) -> tensor<8xf32> {
  %result = arith.negf %in : tensor<8xf32>
  return %result : tensor<8xf32>
}

// -----
// check: passes sched-lower{c-entry cpu=x86-64-v3}
// With `c-entry`, the function takes a pointer to each array, and returns a status.
// expect: llvm.func @negate(%arg0: !llvm.ptr, %arg1: !llvm.ptr) -> i32
// absent: tensor<
// absent: memref<
func.func @negate(%in: tensor<8xf32>) -> tensor<8xf32> {
  %result = arith.negf %in : tensor<8xf32>
  return %result : tensor<8xf32>
}
