// A gated layer in TOSA, as an author would keep it: it times itself, and `@main` makes its inputs and prints its result.
!x = tensor<1x64x256xf32>
!w = tensor<1x256x512xf32>
!y = tensor<1x64x512xf32>
!one = tensor<1xf32>

func.func private @rtclock() -> f64
func.func private @printMemrefF32(tensor<*xf32>)

func.func @gated_layer(%x: !x, %gate_weights: !w, %value_weights: !w) -> !y {
  %start = call @rtclock() : () -> f64

  %zero = "tosa.const"() <{values = dense<0.0> : !one}> : () -> !one
  %no_shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %scores = tosa.matmul %x, %gate_weights, %zero, %zero : (!x, !w, !one, !one) -> !y
  %gate = tosa.sigmoid %scores : (!y) -> !y
  %values = tosa.matmul %x, %value_weights, %zero, %zero : (!x, !w, !one, !one) -> !y
  %y = tosa.mul %gate, %values, %no_shift : (!y, !y, tensor<1xi8>) -> !y

  %end = call @rtclock() : () -> f64
  %seconds = arith.subf %end, %start : f64
  vector.print %seconds : f64
  return %y : !y
}

func.func @main() {
  %x = arith.constant dense<0.5> : !x
  %gate_weights = arith.constant dense<0.0> : !w
  %value_weights = arith.constant dense<0.25> : !w
  %y = call @gated_layer(%x, %gate_weights, %value_weights) : (!x, !w, !w) -> !y
  %shown = tensor.cast %y : !y to tensor<*xf32>
  call @printMemrefF32(%shown) : (tensor<*xf32>) -> ()
  return
}
