// check: passes sched-winograd{cpu=x86-64-v3}
// The transform of the input becomes loops over tiles, with the lanes along the channels.
// expect: scf.for
// expect: tensor<1x4x4x16xf32>, vector<8xf32>
// expect: vector<8xf32>, tensor<4x4x1x1x1x16xf32>
// expect: {sched.winograd}
// absent: linalg.winograd_input_transform
func.func @input(%in: tensor<1x4x4x16xf32>, %out: tensor<4x4x1x1x1x16xf32>) -> tensor<4x4x1x1x1x16xf32> {
  %result = linalg.winograd_input_transform fmr(F_2_3)
    ins(%in : tensor<1x4x4x16xf32>) outs(%out : tensor<4x4x1x1x1x16xf32>) -> tensor<4x4x1x1x1x16xf32>
  return %result : tensor<4x4x1x1x1x16xf32>
}
