// check: illegal
// The last two elements would never be negated.
!t = tensor<8xf32>
!half = tensor<2xf32>
func.func @f(%x: !t, %y: !t) -> !t {
  %start = linalg.negf ins(%x : !t) outs(%y : !t) -> !t
  %result = scf.forall (%at) = (0) to (6) step (2) shared_outs(%out = %start) -> !t {
    %slice = tensor.extract_slice %out[%at] [2] [1] : !t to !half
    %square = linalg.square ins(%slice : !half) outs(%slice : !half) -> !half
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %square into %out[%at] [2] [1] : !half into !t
    }
  }
  return %result : !t
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %producer = transform.structured.match ops{["linalg.negf"]} in %root : (!op) -> !op
    %loop = transform.structured.match ops{["scf.forall"]} in %root : (!op) -> !op
    %fused:2 = transform.structured.fuse_into_containing_op %producer into %loop : (!op, !op) -> (!op, !op)
    // ^ error: overwrites only part
    transform.yield
  }
}

// -----
// check: legal
// The nearest legal twin.
!t = tensor<8xf32>
!half = tensor<2xf32>
func.func @f(%x: !t, %y: !t) -> !t {
  %start = linalg.negf ins(%x : !t) outs(%y : !t) -> !t
  %result = scf.forall (%at) = (0) to (8) step (2) shared_outs(%out = %start) -> !t {
    %slice = tensor.extract_slice %out[%at] [2] [1] : !t to !half
    %square = linalg.square ins(%slice : !half) outs(%slice : !half) -> !half
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %square into %out[%at] [2] [1] : !half into !t
    }
  }
  return %result : !t
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %producer = transform.structured.match ops{["linalg.negf"]} in %root : (!op) -> !op
    %loop = transform.structured.match ops{["scf.forall"]} in %root : (!op) -> !op
    %fused:2 = transform.structured.fuse_into_containing_op %producer into %loop : (!op, !op) -> (!op, !op)
    transform.yield
  }
}
