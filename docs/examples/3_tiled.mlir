// Blocks of 64x64 of all three matrices, each of which is used 64 times while it is in a cache.
//
//     for i, j, k in steps of 64:  c[64x64] += a[64x64] * bt[64x64]
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %by_rows = transform.structured.transpose_matmul %matmul <rhs> : (!op) -> !op
    %block, %loops:3 = transform.structured.tile_using_for %by_rows tile_sizes [64, 64, 64] : (!op) -> (!op, !op, !op, !op)
    transform.yield
  }
}
