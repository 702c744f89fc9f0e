// check: passes sched-vectorize-tiles
// The window of a convolution is read once, and each tap takes its lanes from that vector.
// expect: tensor<9xf32>, vector<9xf32>
// expect: [0, 1, 2, 3, 4, 5, 6, 7] : vector<9xf32>
// expect: [1, 2, 3, 4, 5, 6, 7, 8] : vector<9xf32>
// expect: vector.transfer_write
// absent: linalg.
func.func @taps(%in: tensor<9xf32>, %filter: tensor<2xf32>, %out: tensor<8xf32>) -> tensor<8xf32> {
  %result = linalg.conv_1d {sched.vector_sizes = [8, 2]}
    ins(%in, %filter : tensor<9xf32>, tensor<2xf32>) outs(%out : tensor<8xf32>) -> tensor<8xf32>
  return %result : tensor<8xf32>
}
