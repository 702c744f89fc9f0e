// check: passes sched-select-vectors{cpu=x86-64-v3}
// With AVX2, sixteen floats take two registers.
// expect: arith.addf
// expect: vector<8xf32>
// expect: arith.addf
// expect: vector<8xf32>
// absent: vector<16xf32>
func.func @double(%array: memref<16xf32>) {
  %c0 = arith.constant 0 : index
  %lanes = vector.load %array[%c0] : memref<16xf32>, vector<16xf32>
  %twice = arith.addf %lanes, %lanes : vector<16xf32>
  vector.store %twice, %array[%c0] : memref<16xf32>, vector<16xf32>
  return
}

// -----
// check: passes sched-select-vectors{cpu=x86-64-v4}
// With AVX-512, sixteen floats take one register.
// expect: arith.addf
// expect: vector<16xf32>
// absent: vector<8xf32>
func.func @double(%array: memref<16xf32>) {
  %c0 = arith.constant 0 : index
  %lanes = vector.load %array[%c0] : memref<16xf32>, vector<16xf32>
  %twice = arith.addf %lanes, %lanes : vector<16xf32>
  vector.store %twice, %array[%c0] : memref<16xf32>, vector<16xf32>
  return
}
