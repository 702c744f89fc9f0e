// check: passes sched-distribute
// Each thread loops over its own run of the outer scf.forall. The inner one stays.
// expect: omp.parallel
// expect: scf.for %
// expect: in (8)
// absent: in (4)
func.func @fill(%x: f32, %out: memref<4x8xf32>) {
  scf.forall (%i) in (4) {
    scf.forall (%j) in (8) {
      memref.store %x, %out[%i, %j] : memref<4x8xf32>
    }
  }
  return
}
