// check: illegal
// The second loop reads ahead of the first.
func.func @f(%a: memref<17xf32>, %b: memref<17xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  scf.for %i = %c0 to %c16 step %c1 {
    %x = memref.load %a[%i] : memref<17xf32>
    %y = arith.negf %x : f32
    memref.store %y, %a[%i] : memref<17xf32>
  }
  scf.for %i = %c0 to %c16 step %c1 {
    %next = arith.addi %i, %c1 : index
    %x = memref.load %a[%next] : memref<17xf32>
    memref.store %x, %b[%i] : memref<17xf32>
  }
  return
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %loops = transform.structured.match ops{["scf.for"]} in %root : (!op) -> !op
    %first, %second = transform.split_handle %loops : (!op) -> (!op, !op)
    %fused = transform.loop.fuse_sibling %first into %second : (!op, !op) -> !op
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
    %x = memref.load %a[%i] : memref<17xf32>
    %y = arith.negf %x : f32
    memref.store %y, %a[%i] : memref<17xf32>
  }
  scf.for %i = %c0 to %c16 step %c1 {
    %next = arith.addi %i, %c1 : index
    %x = memref.load %a[%i] : memref<17xf32>
    memref.store %x, %b[%i] : memref<17xf32>
  }
  return
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %loops = transform.structured.match ops{["scf.for"]} in %root : (!op) -> !op
    %first, %second = transform.split_handle %loops : (!op) -> (!op, !op)
    %fused = transform.loop.fuse_sibling %first into %second : (!op, !op) -> !op
    transform.yield
  }
}

// -----
// check: illegal
// The body of the loop that is fused comes first.
func.func @f(%a: memref<17xf32>, %b: memref<17xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  scf.for %i = %c0 to %c16 step %c1 {
    %x = memref.load %a[%i] : memref<17xf32>
    %y = arith.negf %x : f32
    memref.store %y, %a[%i] : memref<17xf32>
  }
  scf.for %i = %c0 to %c16 step %c1 {
    %next = arith.addi %i, %c1 : index
    %x = memref.load %a[%i] : memref<17xf32>
    memref.store %x, %b[%i] : memref<17xf32>
  }
  return
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %loops = transform.structured.match ops{["scf.for"]} in %root : (!op) -> !op
    %first, %second = transform.split_handle %loops : (!op) -> (!op, !op)
    %fused = transform.loop.fuse_sibling %second into %first : (!op, !op) -> !op
    // ^ error: move a read before a write
    transform.yield
  }
}
