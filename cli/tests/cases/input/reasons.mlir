// check: refused
// MLIR says only that it failed.
func.func @f(%x: tensor<7xf32>, %y: tensor<4xf32>, %init: tensor<4xf32>) -> tensor<4xf32> {
  %result = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i + k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x, %y : tensor<7xf32>, tensor<4xf32>) outs(%init : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32, %acc: f32):
    %term = arith.mulf %a, %b : f32
    %new = arith.addf %term, %acc : f32
    linalg.yield %new : f32
  } -> tensor<4xf32>
  return %result : tensor<4xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    transform.structured.vectorize %t : !op
    // ^ error: it indexes an operand by `d0 + d1`
    transform.yield
  }
}

// -----
// check: refused
// A dynamic size needs a mask.
func.func @product(%a: tensor<9x7xf32>, %b: tensor<7x10xf32>, %c: tensor<9x10xf32>) -> tensor<9x10xf32> {
  %result = linalg.matmul ins(%a, %b : tensor<9x7xf32>, tensor<7x10xf32>) outs(%c : tensor<9x10xf32>) -> tensor<9x10xf32>
  return %result : tensor<9x10xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %t tile_sizes [4] : (!op) -> (!op, !op)
    transform.structured.vectorize %tile : !op
    // ^ error: the size of loop 0 is dynamic
    // ^ help: vector_sizes
    transform.yield
  }
}

// -----
// check: refused
// MLIR drops the reason that its rewrite gives.
func.func @f(%x: tensor<6x12xf32>, %init: tensor<6xf32>) -> tensor<6xf32> {
  %result = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<6x12xf32>) outs(%init : tensor<6xf32>) {
  ^bb0(%a: f32, %acc: f32):
    %new = arith.addf %a, %acc : f32
    linalg.yield %new : f32
  } -> tensor<6xf32>
  return %result : tensor<6xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %results:4 = transform.structured.split_reduction %t {split_factor = 5} : (!op) -> (!op, !op, !op, !op)
    // ^ error: not divisible by split ratio
    transform.yield
  }
}

// -----
// check: refused
// Here it has none.
func.func @product(%a: tensor<9x7xf32>, %b: tensor<7x10xf32>, %c: tensor<9x10xf32>) -> tensor<9x10xf32> {
  %result = linalg.matmul ins(%a, %b : tensor<9x7xf32>, tensor<7x10xf32>) outs(%c : tensor<9x10xf32>) -> tensor<9x10xf32>
  return %result : tensor<9x10xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %result = transform.structured.decompose %t : (!op) -> !op
    // ^ error: failed
    // ^ help: needs a named 2-D convolution
    transform.yield
  }
}

// -----
// check: refused --checks handles
// MLIR prints nothing.
func.func @product(%a: tensor<9x7xf32>, %b: tensor<7x10xf32>, %c: tensor<9x10xf32>) -> tensor<9x10xf32> {
  %result = linalg.matmul ins(%a, %b : tensor<9x7xf32>, tensor<7x10xf32>) outs(%c : tensor<9x10xf32>) -> tensor<9x10xf32>
  return %result : tensor<9x10xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %results:3 = transform.structured.tile_using_for %t tile_sizes [4, 5] interchange = [1, 1] : (!op) -> (!op, !op, !op)
    // ^ error: not a permutation
    transform.yield
  }
}

// -----
// check: refused --checks handles
// The verifier blames the payload.
func.func @product(%a: tensor<9x7xf32>, %b: tensor<7x10xf32>, %c: tensor<9x10xf32>) -> tensor<9x10xf32> {
  %result = linalg.matmul ins(%a, %b : tensor<9x7xf32>, tensor<7x10xf32>) outs(%c : tensor<9x10xf32>) -> tensor<9x10xf32>
  return %result : tensor<9x10xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %generic = transform.structured.generalize %t : (!op) -> !op
    transform.annotate %generic "iterator_types" : !op
    // ^ error: leaves invalid IR
    transform.yield
  }
}

// -----
// check: refused --checks handles
// MLIR crashes.
func.func @product(%a: tensor<9x7xf32>, %b: tensor<7x10xf32>, %c: tensor<9x10xf32>) -> tensor<9x10xf32> {
  %result = linalg.matmul ins(%a, %b : tensor<9x7xf32>, tensor<7x10xf32>) outs(%c : tensor<9x10xf32>) -> tensor<9x10xf32>
  return %result : tensor<9x10xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %results:2 = transform.structured.tile_using_forall %t tile_sizes [0, 0] : (!op) -> (!op, !op)
    // ^ error: crashed with SIGSEGV
    transform.yield
  }
}

// -----
// check: refused
// MLIR would go on with a pointer to the erased loop.
func.func @product(%a: tensor<9x7xf32>, %b: tensor<7x10xf32>, %c: tensor<9x10xf32>) -> tensor<9x10xf32> {
  %result = linalg.matmul ins(%a, %b : tensor<9x7xf32>, tensor<7x10xf32>) outs(%c : tensor<9x10xf32>) -> tensor<9x10xf32>
  return %result : tensor<9x10xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %tile, %loop:2 = transform.structured.tile_using_for %t tile_sizes [9, 5] : (!op) -> (!op, !op, !op)
    %loops = transform.structured.match ops{["scf.for"]} in %root : (!op) -> !op
    transform.foreach %loops : !op {
    // ^ error: was erased or replaced by an earlier round
    ^bb0(%each: !op):
      transform.apply_patterns to %function { transform.apply_patterns.canonicalization } : !op
    }
    transform.yield
  }
}
