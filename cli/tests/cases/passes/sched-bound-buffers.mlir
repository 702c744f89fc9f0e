// check: passes sched-wrap-kernel,sched-bound-buffers
// In a kernel, a buffer of at most 32 floats is noted as 128 bytes, and is no longer freed.
// expect: sched.bytes = 128
// absent: memref.dealloc
func.func @bounded(%size: memref<i64>, %out: memref<f32>) {
  %c0 = arith.constant 0 : index
  %loaded = memref.load %size[] : memref<i64>
  %wanted = arith.index_cast %loaded : i64 to index
  %count = affine.min affine_map<(n) -> (n, 32)>(%wanted)
  %buffer = memref.alloc(%count) : memref<?xf32>
  %first = memref.load %buffer[%c0] : memref<?xf32>
  memref.store %first, %out[] : memref<f32>
  memref.dealloc %buffer : memref<?xf32>
  return
}

// -----
// check: passes sched-bound-buffers
// Without a kernel there is no scratch memory, so a buffer stays on the heap, and is freed.
// expect: memref.alloc
// expect: memref.dealloc
// absent: sched.bytes
func.func @on_heap(%x: f32, %out: memref<8xf32>) {
  %buffer = memref.alloc() : memref<8xf32>
  linalg.fill ins(%x : f32) outs(%buffer : memref<8xf32>)
  memref.copy %buffer, %out : memref<8xf32> to memref<8xf32>
  return
}
