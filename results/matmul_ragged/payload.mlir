// A product whose sizes are primes, so that every tile leaves an edge.
!result = tensor<67x131xf32>

func.func @matmul_ragged(%a: tensor<67x43xf32>, %b: tensor<43x131xf32>) -> !result {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !result
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !result) -> !result
  %product = linalg.matmul ins(%a, %b : tensor<67x43xf32>, tensor<43x131xf32>) outs(%zeros : !result) -> !result
  return %product : !result
}
