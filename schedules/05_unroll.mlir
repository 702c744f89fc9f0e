// Lesson 5: unroll. Repeat a loop's body, so that less time goes to counting and branching.
//
//     sched apply schedules/05_unroll.mlir payloads/linear_relu.mlir
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %step, %row_loop, %column_loop, %k_loop = transform.structured.tile_using_for %matmul tile_sizes [4, 32, 1]
      : (!op) -> (!op, !op, !op, !op)
    transform.structured.vectorize %step : !op

    // 3 does not divide 128, so a second loop does the last two steps.
    //
    //     for k in 0..126 step 3
    //       step k, step k + 1, step k + 2
    //     for k in 126..128
    //       step k
    //
    // Unrolling consumes %k_loop, and with it every handle to an op inside. So unroll last.
    transform.loop.unroll %k_loop {factor = 3} : !op
    transform.yield
  }
}
