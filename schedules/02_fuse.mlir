// Lesson 2: fuse. Compute each tile of a producer where it is used, so that it never leaves the cache.
//
//     sched apply schedules/02_fuse.mlir payloads/linear_relu.mlir
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %fill = transform.structured.match ops{["linalg.fill"]} in %root : (!op) -> !op
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %relu = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op

    // Fusion works backwards, so tile the last op first.
    //
    //     fill 64x256
    //     matmul 64x128 * 128x256
    //     for row in 0..64 step 8
    //       relu 8x256
    %relu_rows, %row_loop = transform.structured.tile_using_for %relu tile_sizes [8, 0] : (!op) -> (!op, !op)

    // Then pull in its producers, nearest first. Each computes just the slice that the loop reads.
    //
    //     for row in 0..64 step 8
    //       fill 8x256
    //       matmul 8x128 * 128x256
    //       relu 8x256
    %matmul_rows, %with_matmul = transform.structured.fuse_into_containing_op %matmul into %row_loop
      : (!op, !op) -> (!op, !op)
    %fill_rows, %with_fill = transform.structured.fuse_into_containing_op %fill into %with_matmul
      : (!op, !op) -> (!op, !op)

    // `fuse` does both in one step: it tiles an op, and pulls in every producer that it can.
    // Never let it cut a reduction loop, or the fill would wipe the sum in each step.
    //
    //       for column in 0..256 step 32
    //         fill 8x32, matmul 8x128 * 128x32, relu 8x32
    %relu_tile, %column_loop = transform.structured.fuse %relu_rows tile_sizes [0, 32] : (!op) -> (!op, !op)
    transform.yield
  }
}
