// check: illegal
// A pass that is not listed as safe is unproved.
!m = tensor<8x8xf32>
func.func @product(%a: !m, %b: !m, %c: !m) -> !m {
  %result = linalg.generic {iterator_types = ["parallel", "parallel", "reduction"], indexing_maps =
      [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (i, j)>]}
      ins(%a, %b : !m, !m) outs(%c : !m) {
  ^bb0(%x: f32, %y: f32, %sum: f32):
    %term = arith.mulf %x, %y : f32
    %next = arith.addf %sum, %term : f32
    linalg.yield %next : f32
  } -> !m
  return %result : !m
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %new = transform.apply_registered_pass "linalg-specialize-generic-ops" to %f : (!op) -> !op
    // ^ error: does not list the pass
    transform.yield
  }
}

// -----
// check: legal
// This one is listed.
!m = tensor<8x8xf32>
func.func @product(%a: !m, %b: !m, %c: !m) -> !m {
  %result = linalg.generic {iterator_types = ["parallel", "parallel", "reduction"], indexing_maps =
      [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (i, j)>]}
      ins(%a, %b : !m, !m) outs(%c : !m) {
  ^bb0(%x: f32, %y: f32, %sum: f32):
    %term = arith.mulf %x, %y : f32
    %next = arith.addf %sum, %term : f32
    linalg.yield %next : f32
  } -> !m
  return %result : !m
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %new = transform.apply_registered_pass "cse" to %f : (!op) -> !op
    transform.yield
  }
}

// -----
// check: illegal
// So it is with patterns.
!m = tensor<8x8xf32>
func.func @product(%a: !m, %b: !m, %c: !m) -> !m {
  %result = linalg.generic {iterator_types = ["parallel", "parallel", "reduction"], indexing_maps =
      [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (i, j)>]}
      ins(%a, %b : !m, !m) outs(%c : !m) {
  ^bb0(%x: f32, %y: f32, %sum: f32):
    %term = arith.mulf %x, %y : f32
    %next = arith.addf %sum, %term : f32
    linalg.yield %next : f32
  } -> !m
  return %result : !m
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    transform.apply_patterns to %f {
    // ^ error: does not list the patterns
      transform.apply_patterns.linalg.fold_add_into_dest
    } : !op
    transform.yield
  }
}

// -----
// check: illegal
// And with ops.
!m = tensor<8x8xf32>
func.func @product(%a: !m, %b: !m, %c: !m) -> !m {
  %result = linalg.generic {iterator_types = ["parallel", "parallel", "reduction"], indexing_maps =
      [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (i, j)>]}
      ins(%a, %b : !m, !m) outs(%c : !m) {
  ^bb0(%x: f32, %y: f32, %sum: f32):
    %term = arith.mulf %x, %y : f32
    %next = arith.addf %sum, %term : f32
    linalg.yield %next : f32
  } -> !m
  return %result : !m
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %hoisted = transform.structured.hoist_redundant_vector_broadcasts %f : (!op) -> !op
    // ^ error: has no check for it
    transform.yield
  }
}

// -----
// check: illegal
// Folding drops the mask of a copy.
func.func @copy(%source: tensor<8xf32>, %target: tensor<8xf32>, %mask: vector<8xi1>) -> tensor<8xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %lanes = vector.transfer_read %source[%c0], %zero {in_bounds = [true]} : tensor<8xf32>, vector<8xf32>
  %copy = vector.transfer_write %lanes, %target[%c0], %mask {in_bounds = [true]} : vector<8xf32>, tensor<8xf32>
  return %copy : tensor<8xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %new = transform.apply_registered_pass "canonicalize" to %f : (!op) -> !op
    // ^ error: drop its mask
    transform.yield
  }
}

// -----
// check: illegal
// Bufferization drops what the mask keeps.
func.func @copy(%source: tensor<8xf32>, %target: tensor<8xf32>, %mask: vector<8xi1>) -> tensor<8xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %lanes = vector.transfer_read %source[%c0], %zero {in_bounds = [true]} : tensor<8xf32>, vector<8xf32>
  %copy = vector.transfer_write %lanes, %target[%c0], %mask {in_bounds = [true]} : vector<8xf32>, tensor<8xf32>
  return %copy : tensor<8xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %new = transform.bufferization.one_shot_bufferize %f : (!op) -> !op
    // ^ error: mask keeps
    transform.yield
  }
}
