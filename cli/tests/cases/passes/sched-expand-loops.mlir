// check: passes sched-expand-loops
// A strided copy becomes a loop, since MLIR would call into its own runtime for it.
// expect: scf.for
// expect: memref.load
// expect: memref.store
// absent: memref.copy
func.func @every_other(%in: memref<8xf32, strided<[2]>>, %out: memref<8xf32>) {
  memref.copy %in, %out : memref<8xf32, strided<[2]>> to memref<8xf32>
  return
}

// -----
// check: passes sched-expand-loops{cpu=x86-64-v3}
// Beside vector code, a fill writes a register at a time.
// expect: scf.for
// expect: vector<8xf32>, memref<20xf32>
// absent: linalg.fill
func.func @fill(%lanes: vector<4xf32>, %out: memref<20xf32>) {
  %sum = vector.reduction <add>, %lanes : vector<4xf32> into f32
  linalg.fill ins(%sum : f32) outs(%out : memref<20xf32>)
  return
}
