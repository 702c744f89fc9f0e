!t = tensor<20x16xf32>
func.func @control(%x: !t, %y: !t, %small: tensor<18x16xf32>) -> (!t, !t) {
  %zero = arith.constant 0.0 : f32
  %padded = tensor.pad %small low[1, 0] high[1, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %zero : f32
  } : tensor<18x16xf32> to !t
  %first = tensor.empty() : !t
  %second = tensor.empty() : !t
  %sum = linalg.add ins(%x, %padded : !t, !t) outs(%first : !t) -> !t
  %product = linalg.mul ins(%x, %y : !t, !t) outs(%second : !t) -> !t
  return %sum, %product : !t, !t
}
