// check: passes sched-wrap-kernel,sched-bound-buffers,sched-place-buffers
// A small buffer goes on the stack, and a large one into the scratch memory, after its header of 64 bytes.
// expect: memref.alloca() {alignment = 64 : i64} : memref<16xf32>
// expect: llvm.getelementptr %arg2[64]
// expect: memref<16384xi8> to memref<4096xf32>
// absent: memref.alloc(
func.func @staged(%small: memref<16xf32>, %large: memref<4096xf32>) {
  %few = memref.alloc() : memref<16xf32>
  %many = memref.alloc() : memref<4096xf32>
  memref.copy %small, %few : memref<16xf32> to memref<16xf32>
  memref.copy %large, %many : memref<4096xf32> to memref<4096xf32>
  return
}
