// check: passes sched-prove-bounds
// The loop's range shows that each read ends inside %whole. The last write passes the end of %short.
// expect: {in_bounds = [true]} : memref<64xf32>
// absent: {in_bounds = [true]} : memref<60xf32>
func.func @copy(%whole: memref<64xf32>, %short: memref<60xf32>) {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %zero = arith.constant 0.0 : f32
  scf.for %i = %c0 to %c64 step %c8 {
    %lanes = vector.transfer_read %whole[%i], %zero : memref<64xf32>, vector<8xf32>
    vector.transfer_write %lanes, %short[%i] : vector<8xf32>, memref<60xf32>
  }
  return
}
