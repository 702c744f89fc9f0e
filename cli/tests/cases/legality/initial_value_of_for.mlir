// check: illegal
// MLIR refuses this without an error.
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
    %producer = transform.structured.match ops{["linalg.fill"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %t tile_sizes [4] : (!op) -> (!op, !op)
    %fused:2 = transform.structured.fuse_into_containing_op %producer into %loop : (!op, !op) -> (!op, !op)
    // ^ error: only into an `scf.forall`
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
    %producer = transform.structured.match ops{["linalg.fill"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_forall %t tile_sizes [4] : (!op) -> (!op, !op)
    %fused:2 = transform.structured.fuse_into_containing_op %producer into %loop : (!op, !op) -> (!op, !op)
    transform.yield
  }
}
