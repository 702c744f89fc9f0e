// check: passes sched-decompose
// A pad becomes an insertion, and only the borders around it are filled.
// expect: tensor.insert_slice %arg0
// expect: linalg.fill
// expect: -> tensor<1xf32>
// expect: linalg.fill
// expect: -> tensor<2xf32>
// absent: tensor.pad
// absent: : tensor<11xf32>) -> tensor<11xf32>
func.func @pad(%in: tensor<8xf32>, %border: f32) -> tensor<11xf32> {
  %padded = tensor.pad %in low[1] high[2] {
  ^bb0(%i: index):
    tensor.yield %border : f32
  } : tensor<8xf32> to tensor<11xf32>
  return %padded : tensor<11xf32>
}
