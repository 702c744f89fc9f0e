// check: illegal
// Each iteration would start from another buffer.
func.func @f(%a: memref<4xf32>, %b: memref<4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %sums = memref.alloc() : memref<4xf32>
  scf.for %i = %c0 to %c16 step %c1 {
    linalg.add ins(%sums, %a : memref<4xf32>, memref<4xf32>) outs(%sums : memref<4xf32>)
    memref.copy %sums, %b : memref<4xf32> to memref<4xf32>
  }
  return
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %alloc = transform.structured.match ops{["memref.alloc"]} in %root : (!op) -> !transform.op<"memref.alloc">
    %new = transform.memref.multibuffer %alloc {factor = 2, skip_analysis} : (!transform.op<"memref.alloc">) -> !op
    // ^ error: reads the buffer before it writes it
    transform.yield
  }
}

// -----
// check: legal
// The nearest legal twin.
func.func @f(%a: memref<4xf32>, %b: memref<4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %sums = memref.alloc() : memref<4xf32>
  scf.for %i = %c0 to %c16 step %c1 {
    memref.copy %b, %sums : memref<4xf32> to memref<4xf32>
    linalg.add ins(%sums, %a : memref<4xf32>, memref<4xf32>) outs(%sums : memref<4xf32>)
    memref.copy %sums, %b : memref<4xf32> to memref<4xf32>
  }
  return
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %alloc = transform.structured.match ops{["memref.alloc"]} in %root : (!op) -> !transform.op<"memref.alloc">
    %new = transform.memref.multibuffer %alloc {factor = 2, skip_analysis} : (!transform.op<"memref.alloc">) -> !op
    transform.yield
  }
}
