// Lesson 4: vectorize. Turn a small tile into vector ops, which the backend cuts into registers.
//
//     sched apply schedules/04_vectorize.mlir payloads/linear_relu.mlir
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %relu = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op

    // The vectors get the shape of the op, so tile first: a whole op would be thousands of registers.
    //
    //     for row in 0..64 step 4
    //       for column in 0..256 step 32
    //         for k in 0..128
    //           result[4x32] += x[4x1] * w[1x32]
    %step, %loops:3 = transform.structured.tile_using_for %matmul tile_sizes [4, 32, 1] : (!op) -> (!op, !op, !op, !op)
    transform.structured.vectorize %step : !op

    // 48 does not divide 256, so this tile's size is dynamic. `vector_sizes` gives its bound, and
    // a mask turns off the lanes past the edge. The sizes must not be smaller than the tile.
    //
    //     for row in 0..64
    //       for column in 0..256 step 48
    //         relu[1x48], masked to 16 in the last step
    %run, %relu_loops:2 = transform.structured.tile_using_for %relu tile_sizes [1, 48] : (!op) -> (!op, !op, !op)
    transform.structured.vectorize %run vector_sizes [1, 48] : !op
    transform.yield
  }
}
