// check: passes sched-wrap-kernel,sched-distribute,sched-outline
// The work of a parallel region moves into a function, whose pointers are known not to overlap.
// expect: omp.parallel
// expect: call @sched.region0
// expect: func.func private @sched.region0(%arg0: !llvm.ptr {llvm.noalias}, %arg1: !llvm.ptr {llvm.noalias})
// expect: memref.store
func.func @copy(%in: memref<8xf32>, %out: memref<8xf32>) {
  scf.forall (%i) in (8) {
    %x = memref.load %in[%i] : memref<8xf32>
    memref.store %x, %out[%i] : memref<8xf32>
  }
  return
}
