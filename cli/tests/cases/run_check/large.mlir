// check: accepted
// Only some rows are computed.
!m = tensor<2051x2051xf32>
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
    %op = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %tile, %loops:3 = transform.structured.tile_using_for %op tile_sizes [24, 32, 16] : (!op) -> (!op, !op, !op, !op)
    transform.yield
  }
}

// -----
// check: refused
// The pass loses the transposition.
!m = tensor<2048x2048xf32>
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
    // ^ error: changes the result
    transform.yield
  }
}

// -----
// check: refused
// MLIR reads neighbouring columns.
!table = tensor<1500x3000xf32>
!m = tensor<1500x1500xf32>
func.func @even_columns(%table: !table, %b: !m, %c: !m) -> !m {
  %empty = tensor.empty() : !m
  %a = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      outs(%empty : !m) {
  ^bb0(%unused: f32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %twice = arith.addi %j, %j : index
    %element = tensor.extract %table[%i, %twice] : !table
    linalg.yield %element : f32
  } -> !m
  %result = linalg.matmul ins(%a, %b : !m, !m) outs(%c : !m) -> !m
  return %result : !m
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %tile, %loops:2 = transform.structured.tile_using_for %op tile_sizes [1, 4] : (!op) -> (!op, !op, !op)
    transform.structured.vectorize %tile {vectorize_nd_extract} : !op
    // ^ error: changes the result
    transform.yield
  }
}

// -----
// check: accepted
// Each row of the second product needs all of the first.
!m = tensor<1100x1100xf32>
func.func @chain(%a: !m, %b: !m, %c: !m) -> !m {
  %first = linalg.matmul ins(%a, %b : !m, !m) outs(%c : !m) -> !m
  %second = linalg.matmul ins(%b, %first : !m, !m) outs(%c : !m) -> !m
  return %second : !m
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %op tile_sizes [100] : (!op) -> (!op, !op)
    transform.yield
  }
}
