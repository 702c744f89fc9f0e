// check: passes sched-select-math{cpu=x86-64-v3}
// By default a product may fuse with a sum, and the exponential becomes a polynomial.
// expect: arith.mulf %arg0, %arg0 fastmath<contract>
// expect: %arg0 fastmath<contract>
// absent: math.exp
func.func @formula(%x: vector<8xf32>) -> vector<8xf32> {
  %square = arith.mulf %x, %x : vector<8xf32>
  %sum = arith.addf %square, %x : vector<8xf32>
  %power = math.exp %sum : vector<8xf32>
  return %power : vector<8xf32>
}

// -----
// check: passes sched-select-math{cpu=x86-64-v3 numerics=strict}
// Strict numerics allow neither fusion nor approximation.
// expect: math.exp
// absent: fastmath
func.func @formula(%x: vector<8xf32>) -> vector<8xf32> {
  %square = arith.mulf %x, %x : vector<8xf32>
  %sum = arith.addf %square, %x : vector<8xf32>
  %power = math.exp %sum : vector<8xf32>
  return %power : vector<8xf32>
}
