// check: passes sched-prefetch{cpu=x86-64-v3}
// While the inner loop reads one row, it prefetches the next, which starts 1024 bytes further on.
// expect: memref.subview
// expect: [1024]
// expect: scf.for
// expect: llvm.intr.prefetch
// expect: memref.load
func.func @rows(%in: memref<4x256xf32>, %out: memref<256xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c256 = arith.constant 256 : index
  scf.for %i = %c0 to %c4 step %c1 {
    %row = memref.subview %in[%i, 0] [1, 256] [1, 1] : memref<4x256xf32> to memref<256xf32, strided<[1], offset: ?>>
    scf.for %j = %c0 to %c256 step %c1 {
      %x = memref.load %row[%j] : memref<256xf32, strided<[1], offset: ?>>
      memref.store %x, %out[%j] : memref<256xf32>
    }
  } {sched.prefetch_reads}
  return
}
