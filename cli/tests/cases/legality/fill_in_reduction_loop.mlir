// check: illegal
// The fill wipes the sum in each step. A reduction loop of one step is harmless.
!t = tensor<8x8xf32>
func.func @f(%a: !t, %b: !t) -> !t {
  %one = arith.constant 1.0 : f32
  %empty = tensor.empty() : !t
  %ones = linalg.fill ins(%one : f32) outs(%empty : !t) -> !t
  %result = linalg.matmul ins(%a, %b : !t, !t) outs(%ones : !t) -> !t
  return %result : !t
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %results:3 = transform.structured.fuse %t tile_sizes [4, 0, 4] : (!op) -> (!op, !op, !op)
    // ^ error: fused into the reduction loop 2
    transform.yield
  }
}

// -----
// check: legal
// The nearest legal twin.
!t = tensor<8x8xf32>
func.func @f(%a: !t, %b: !t) -> !t {
  %one = arith.constant 1.0 : f32
  %empty = tensor.empty() : !t
  %ones = linalg.fill ins(%one : f32) outs(%empty : !t) -> !t
  %result = linalg.matmul ins(%a, %b : !t, !t) outs(%ones : !t) -> !t
  return %result : !t
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %results:3 = transform.structured.fuse %t tile_sizes [4, 0, 8] : (!op) -> (!op, !op, !op)
    transform.yield
  }
}
