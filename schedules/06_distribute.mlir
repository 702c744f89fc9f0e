// Lesson 6: distribute. Share independent tiles among threads.
//
//     sched bench payloads/linear_relu.mlir schedules/06_distribute.mlir --threads 2
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %fill = transform.structured.match ops{["linalg.fill"]} in %root : (!op) -> !op
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %relu = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op

    // The iterations of an `scf.forall` may run at the same time, so they must write different
    // elements: cut only parallel loops. Each thread takes an equal run of the 8 tiles.
    //
    //     forall row in 0..64 step 16, column in 0..256 step 128
    //       relu 16x128
    %tile, %tiles = transform.structured.tile_using_forall %relu tile_sizes [16, 128] : (!op) -> (!op, !op)

    // Threads wait for each other at the end of every `scf.forall`. Fuse the whole layer into one.
    //
    //       fill 16x128, matmul 16x128 * 128x128, relu 16x128
    %matmul_tile, %with_matmul = transform.structured.fuse_into_containing_op %matmul into %tiles
      : (!op, !op) -> (!op, !op)
    %fill_tile, %with_fill = transform.structured.fuse_into_containing_op %fill into %with_matmul
      : (!op, !op) -> (!op, !op)
    transform.yield
  }
}
