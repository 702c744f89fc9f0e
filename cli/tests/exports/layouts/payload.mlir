!t = tensor<16x16xf32>
func.func @layouts(%x: !t, %y: !t, %z: !t, %small: tensor<14x16xf32>) -> !t {
  %zero = arith.constant 0.0 : f32
  %padded = tensor.pad %small low[1, 0] high[1, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %zero : f32
  } : tensor<14x16xf32> to !t
  %sum = arith.addf %x, %padded : !t
  %first = linalg.matmul {first} ins(%sum, %y : !t, !t) outs(%z : !t) -> !t
  %second = linalg.matmul {second} ins(%first, %y : !t, !t) outs(%z : !t) -> !t
  return %second : !t
}
