// check: passes sched-wrap-kernel
// The kernel takes pointers to the input, the output and scratch memory, and returns a status. The payload is inlined.
// expect: @sched.kernel(%arg0: !llvm.ptr {llvm.noalias}, %arg1: !llvm.ptr {llvm.noalias}, %arg2: !llvm.ptr {llvm.noalias}) -> i32
// expect: bufferization.to_tensor
// expect: arith.negf
// expect: bufferization.materialize_in_destination
// absent: @negate
func.func @negate(%in: tensor<8xf32>) -> tensor<8xf32> {
  %result = arith.negf %in : tensor<8xf32>
  return %result : tensor<8xf32>
}
