// check: illegal
// The result is updated in the same buffer, and then returned.
!t = tensor<8x8xf32>
func.func @f(%a: !t, %b: !t, %c: !t) -> !t {
  %product = linalg.matmul ins(%a, %b : !t, !t) outs(%c : !t) -> !t
  %result = linalg.negf ins(%a : !t) outs(%product : !t) -> !t
  return %result : !t
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %buffer, %new = transform.structured.bufferize_to_allocation %t {bufferize_destination_only, emit_dealloc} : !op
    // ^ error: its tensor leaves that block
    transform.yield
  }
}

// -----
// check: legal
// The nearest legal twin.
!t = tensor<8x8xf32>
func.func @f(%a: !t, %b: !t, %c: !t) -> !t {
  %product = linalg.matmul ins(%a, %b : !t, !t) outs(%c : !t) -> !t
  %result = linalg.negf ins(%product : !t) outs(%a : !t) -> !t
  return %result : !t
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %buffer, %new = transform.structured.bufferize_to_allocation %t {bufferize_destination_only, emit_dealloc} : !op
    transform.yield
  }
}
