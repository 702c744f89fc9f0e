// check: illegal
// The loop computes six of the eight elements that are returned.
#each = affine_map<(i) -> (i)>
!t = tensor<8xf32>
!half = tensor<2xf32>
func.func @f(%x: !t, %y: !t, %z: !t) -> (!t, !t) {
  %all = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]} ins(%x : !t) outs(%y : !t) {
  ^bb0(%a: f32, %unused: f32):
    %new = arith.negf %a : f32
    linalg.yield %new : f32
  } -> !t
  %copied = scf.forall (%at) = (0) to (6) step (2) shared_outs(%out = %z) -> !t {
    %slice = tensor.extract_slice %all[%at] [2] [1] : !t to !half
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %slice into %out[%at] [2] [1] : !half into !t
    }
  }
  return %copied, %all : !t, !t
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %producer = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %loop = transform.structured.match ops{["scf.forall"]} in %root : (!op) -> !op
    %fused:2 = transform.structured.fuse_into_containing_op %producer into %loop : (!op, !op) -> (!op, !op)
    // ^ error: computes only part of it
    transform.yield
  }
}

// -----
// check: legal
// The nearest legal twin.
#each = affine_map<(i) -> (i)>
!t = tensor<8xf32>
!half = tensor<2xf32>
func.func @f(%x: !t, %y: !t, %z: !t) -> (!t, !t) {
  %all = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]} ins(%x : !t) outs(%y : !t) {
  ^bb0(%a: f32, %unused: f32):
    %new = arith.negf %a : f32
    linalg.yield %new : f32
  } -> !t
  %copied = scf.forall (%at) = (0) to (8) step (2) shared_outs(%out = %z) -> !t {
    %slice = tensor.extract_slice %all[%at] [2] [1] : !t to !half
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %slice into %out[%at] [2] [1] : !half into !t
    }
  }
  return %copied, %all : !t, !t
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %producer = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %loop = transform.structured.match ops{["scf.forall"]} in %root : (!op) -> !op
    %fused:2 = transform.structured.fuse_into_containing_op %producer into %loop : (!op, !op) -> (!op, !op)
    transform.yield
  }
}
