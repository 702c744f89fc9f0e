// Lesson 1: tile. Cut an op into blocks, with a loop for each dimension that is cut.
//
//     sched apply schedules/01_tile.mlir payloads/linear_relu.mlir
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    // A handle points to payload ops. This one points to every matmul under %root.
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op

    // A matmul's loops are (row, column, k). A size of 0 leaves a loop whole.
    //
    //     for row in 0..64 step 16
    //       for column in 0..256 step 64
    //         matmul 16x128 * 128x64
    %block, %row_loop, %column_loop = transform.structured.tile_using_for %matmul tile_sizes [16, 64, 0]
      : (!op) -> (!op, !op, !op)

    // Tiling consumed %matmul: the op that it pointed to is gone, and using it now is an error.
    // %block points to the smaller matmul in the loops, which can be tiled again.
    // A size need not divide its loop. Here the last step covers the 32 terms that are left.
    //
    //         for k in 0..128 step 48
    //           matmul 16x? * ?x64
    %step, %k_loop = transform.structured.tile_using_for %block tile_sizes [0, 0, 48] : (!op) -> (!op, !op)
    transform.yield
  }
}
