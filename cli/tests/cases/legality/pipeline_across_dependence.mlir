// check: illegal
// Each iteration reads what the last one wrote.
func.func @f(%a: memref<17xf32>, %b: memref<17xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  scf.for %i = %c0 to %c16 step %c1 {
    %next = arith.addi %i, %c1 : index
    %x = memref.load %a[%i] : memref<17xf32>
    %y = arith.negf %x : f32
    memref.store %y, %a[%next] : memref<17xf32>
  }
  return
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %loop = transform.structured.match ops{["scf.for"]} in %root : (!op) -> !transform.op<"scf.for">
    %new = transform.loop.pipeline %loop : (!transform.op<"scf.for">) -> !op
    // ^ error: move a read before a write
    transform.yield
  }
}

// -----
// check: legal
// The nearest legal twin.
func.func @f(%a: memref<17xf32>, %b: memref<17xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  scf.for %i = %c0 to %c16 step %c1 {
    %next = arith.addi %i, %c1 : index
    %x = memref.load %a[%i] : memref<17xf32>
    %y = arith.negf %x : f32
    memref.store %y, %b[%next] : memref<17xf32>
  }
  return
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %loop = transform.structured.match ops{["scf.for"]} in %root : (!op) -> !transform.op<"scf.for">
    %new = transform.loop.pipeline %loop : (!transform.op<"scf.for">) -> !op
    transform.yield
  }
}
