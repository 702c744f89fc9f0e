// check: accepted
// An external function is never called.
func.func private @adjust(tensor<9x10xf32>) -> tensor<9x10xf32>
func.func @product(%a: tensor<9x7xf32>, %b: tensor<7x10xf32>, %c: tensor<9x10xf32>) -> tensor<9x10xf32> {
  %result = linalg.matmul ins(%a, %b : tensor<9x7xf32>, tensor<7x10xf32>) outs(%c : tensor<9x10xf32>) -> tensor<9x10xf32>
  %adjusted = call @adjust(%result) : (tensor<9x10xf32>) -> tensor<9x10xf32>
  return %adjusted : tensor<9x10xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %t tile_sizes [2] : (!op) -> (!op, !op)
    // ^ said: `@adjust` is not defined
    transform.yield
  }
}

// -----
// check: accepted
// Nor is inline assembly run.
func.func @product(%a: tensor<9x7xf32>, %b: tensor<7x10xf32>, %c: tensor<9x10xf32>) -> tensor<9x10xf32> {
  %result = linalg.matmul ins(%a, %b : tensor<9x7xf32>, tensor<7x10xf32>) outs(%c : tensor<9x10xf32>) -> tensor<9x10xf32>
  llvm.inline_asm has_side_effects "ud2", "" : () -> ()
  return %result : tensor<9x10xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %t tile_sizes [2] : (!op) -> (!op, !op)
    // ^ said: cannot hold `llvm.inline_asm`
    transform.yield
  }
}

// -----
// check: accepted
// The matmul starts from an empty tensor.
!t = tensor<8x8xf32>
func.func @f(%a: !t, %b: !t) -> !t {
  %empty = tensor.empty() : !t
  %product = linalg.matmul ins(%a, %b : !t, !t) outs(%empty : !t) -> !t
  %result = linalg.transpose ins(%product : !t) outs(%a : !t) permutation = [1, 0]
  return %result : !t
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %t tile_sizes [2] : (!op) -> (!op, !op)
    // ^ said: reads uninitialised memory
    transform.yield
  }
}

// -----
// check: accepted
// The author replaces an op.
func.func @f() -> f32 {
  %one = arith.constant 1.0 : f32
  return %one : f32
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %one = transform.structured.match ops{["arith.constant"]} in %root : (!op) -> !op
    %two = transform.structured.replace %one {
      %value = arith.constant 2.0 : f32
    } : (!op) -> !op
    // ^ said: puts the author's own op
    transform.yield
  }
}
