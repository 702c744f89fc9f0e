// check: passes sched-normalize{cpu=x86-64-v3}
// TOSA becomes linalg, a call of the C math library becomes an op, and a scalable vector gets its least length.
// expect: linalg.generic
// expect: math.exp
// expect: vector<8xf32>
// absent: tosa.
// absent: call @expf
// absent: vector<[8]xf32>
func.func @add(%a: tensor<4xf32>) -> tensor<4xf32> {
  %sum = tosa.add %a, %a : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %sum : tensor<4xf32>
}

func.func private @expf(f32) -> f32

func.func @fill(%x: f32, %out: memref<?xf32>, %i: index) {
  %power = call @expf(%x) : (f32) -> f32
  %lanes = vector.broadcast %power : f32 to vector<[8]xf32>
  vector.store %lanes, %out[%i] : memref<?xf32>, vector<[8]xf32>
  return
}
