// check: illegal
// The inner loop does not run when i is 0.
func.func @f(%a: memref<17xf32>, %x: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  scf.for %i = %c0 to %c16 step %c1 {
    scf.for %j = %c0 to %i step %c1 {
      memref.store %x, %a[%i] : memref<17xf32>
    }
  }
  return
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %store = transform.structured.match ops{["memref.store"]} in %root : (!op) -> !op
    %loop = transform.get_parent_op %store : (!op) -> !transform.op<"scf.for">
    %parts:2 = transform.loop.peel %loop {peel_front = true} : (!transform.op<"scf.for">) -> (!op, !op)
    // ^ error: can have no iterations
    transform.yield
  }
}

// -----
// check: legal
// The nearest legal twin.
func.func @f(%a: memref<17xf32>, %x: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  scf.for %i = %c1 to %c16 step %c1 {
    scf.for %j = %c0 to %i step %c1 {
      memref.store %x, %a[%i] : memref<17xf32>
    }
  }
  return
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %store = transform.structured.match ops{["memref.store"]} in %root : (!op) -> !op
    %loop = transform.get_parent_op %store : (!op) -> !transform.op<"scf.for">
    %parts:2 = transform.loop.peel %loop {peel_front = true} : (!transform.op<"scf.for">) -> (!op, !op)
    transform.yield
  }
}
