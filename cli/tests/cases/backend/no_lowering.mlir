// check: not compiled
// The error names the op that is left.
func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = tosa.abs %x : (tensor<4xf32>) -> tensor<4xf32>
  // ^ error: no lowering for `tosa.abs`
  return %y : tensor<4xf32>
}
