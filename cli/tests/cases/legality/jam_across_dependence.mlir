// check: illegal
// The second row reads its upper-right neighbour before the first has written it.
func.func @f(%grid: memref<8x8xf32>) {
  affine.for %i = 1 to 7 {
    affine.for %j = 1 to 7 {
      %near = affine.load %grid[%i - 1, %j + 1] : memref<8x8xf32>
      %own = affine.load %grid[%i, %j] : memref<8x8xf32>
      %sum = arith.addf %near, %own : f32
      affine.store %sum, %grid[%i, %j] : memref<8x8xf32>
    }
  }
  return
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %loops = transform.structured.match ops{["affine.for"]} in %root : (!op) -> !op
    %inner, %outer = transform.split_handle %loops : (!op) -> (!op, !op)
    transform.loop.unroll_and_jam %outer {factor = 2} : !op
    // ^ error: move a read before a write
    transform.yield
  }
}

// -----
// check: legal
// The upper-left neighbour is written in time.
func.func @f(%grid: memref<8x8xf32>) {
  affine.for %i = 1 to 7 {
    affine.for %j = 1 to 7 {
      %near = affine.load %grid[%i - 1, %j - 1] : memref<8x8xf32>
      %own = affine.load %grid[%i, %j] : memref<8x8xf32>
      %sum = arith.addf %near, %own : f32
      affine.store %sum, %grid[%i, %j] : memref<8x8xf32>
    }
  }
  return
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %loops = transform.structured.match ops{["affine.for"]} in %root : (!op) -> !op
    %inner, %outer = transform.split_handle %loops : (!op) -> (!op, !op)
    transform.loop.unroll_and_jam %outer {factor = 2} : !op
    transform.yield
  }
}
