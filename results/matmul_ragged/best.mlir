!op = !transform.any_op
!for = !transform.op<"scf.for">
module attributes {transform.with_named_sequence, sched.numerics = "default", sched.cpu = "znver5", sched.threads = "2", sched.choices = "matmul.edges: peel; matmul.order: j i; matmul.pack.1: false; matmul.threads: i=36; matmul.tile: i=3 j=96; matmul.unroll: 2"} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} attributes{sym_name = "matmul_ragged"} in %root : (!op) -> !op
    transform.apply_patterns to %function {
      transform.apply_patterns.canonicalization
    } : !op
    %ops = transform.structured.match interface{LinalgOp} in %function : (!op) -> !op
    %fill, %matmul = transform.split_handle %ops : (!op) -> (!op, !op)
    transform.annotate %fill "sched.fill" : !op
    transform.annotate %matmul "sched.matmul" : !op

    // matmul: i across threads, in tiles of 36.
    %matmul_1, %threads = transform.structured.fuse %matmul tile_sizes [36, 0, 0] {use_forall} : (!op) -> (!op, !op)
    transform.apply_dce to %threads : !op

    // matmul: j in steps of 96.
    %matmul_2, %j_loop = transform.structured.fuse %matmul_1 tile_sizes [0, 96, 0] : (!op) -> (!op, !for)
    transform.apply_dce to %j_loop : !for
    %j_full, %j_rest = transform.loop.peel %j_loop : (!for) -> (!for, !for)
    %matmul_3 = transform.structured.match attributes{sched.matmul} in %j_full : (!for) -> !op
    %matmul_4 = transform.structured.match attributes{sched.matmul} in %j_rest : (!for) -> !op
    transform.apply_patterns to %function {
      transform.apply_patterns.canonicalization
    } : !op

    // matmul: i in steps of 3.
    %matmul_5, %i_loop = transform.structured.fuse %matmul_3 tile_sizes [3, 0, 0] : (!op) -> (!op, !for)
    transform.apply_dce to %i_loop : !for
    %i_full, %i_rest = transform.loop.peel %i_loop : (!for) -> (!for, !for)
    %fill_1 = transform.structured.match attributes{sched.fill} in %i_full : (!for) -> !op
    %matmul_6 = transform.structured.match attributes{sched.matmul} in %i_full : (!for) -> !op
    %fill_2 = transform.structured.match attributes{sched.fill} in %i_rest : (!for) -> !op
    %matmul_7 = transform.structured.match attributes{sched.matmul} in %i_rest : (!for) -> !op
    transform.apply_patterns to %function {
      transform.apply_patterns.canonicalization
    } : !op
    transform.structured.vectorize %fill_1 : !op

    // matmul: r in steps of 1.
    %matmul_8, %r_loop = transform.structured.tile_using_for %matmul_6 tile_sizes [0, 0, 1] : (!op) -> (!op, !for)
    transform.annotate %r_loop "sched.accumulates" : !for
    transform.annotate %r_loop "sched.unroll2" : !for
    transform.structured.vectorize %matmul_8 : !op

    // matmul: the rest of i.
    transform.structured.vectorize %fill_2 vector_sizes [2, 96] : !op

    // matmul: r in steps of 1.
    %matmul_9, %r_loop_1 = transform.structured.tile_using_for %matmul_7 tile_sizes [0, 0, 1] : (!op) -> (!op, !for)
    transform.annotate %r_loop_1 "sched.accumulates" : !for
    transform.annotate %r_loop_1 "sched.unroll2" : !for
    transform.structured.vectorize %matmul_9 vector_sizes [2, 96, 1] : !op

    // matmul: the rest of j.

    // matmul: i in steps of 6.
    %matmul_10, %i_loop_1 = transform.structured.fuse %matmul_4 tile_sizes [6, 0, 0] : (!op) -> (!op, !for)
    transform.apply_dce to %i_loop_1 : !for
    %i_full_1, %i_rest_1 = transform.loop.peel %i_loop_1 : (!for) -> (!for, !for)
    %fill_3 = transform.structured.match attributes{sched.fill} in %i_full_1 : (!for) -> !op
    %matmul_11 = transform.structured.match attributes{sched.matmul} in %i_full_1 : (!for) -> !op
    %fill_4 = transform.structured.match attributes{sched.fill} in %i_rest_1 : (!for) -> !op
    %matmul_12 = transform.structured.match attributes{sched.matmul} in %i_rest_1 : (!for) -> !op
    transform.apply_patterns to %function {
      transform.apply_patterns.canonicalization
    } : !op
    transform.structured.vectorize %fill_3 : !op

    // matmul: r in steps of 1.
    %matmul_13, %r_loop_2 = transform.structured.tile_using_for %matmul_11 tile_sizes [0, 0, 1] : (!op) -> (!op, !for)
    transform.annotate %r_loop_2 "sched.accumulates" : !for
    transform.annotate %r_loop_2 "sched.unroll2" : !for
    transform.structured.vectorize %matmul_13 : !op

    // matmul: the rest of i.
    transform.structured.vectorize %fill_4 vector_sizes [5, 35] : !op

    // matmul: r in steps of 1.
    %matmul_14, %r_loop_3 = transform.structured.tile_using_for %matmul_12 tile_sizes [0, 0, 1] : (!op) -> (!op, !for)
    transform.annotate %r_loop_3 "sched.accumulates" : !for
    transform.annotate %r_loop_3 "sched.unroll2" : !for
    transform.structured.vectorize %matmul_14 vector_sizes [5, 35, 1] : !op

    // Keep tiles in registers from one op to the next, and across reduction loops.
    transform.apply_patterns to %function {
      transform.apply_patterns.canonicalization
      transform.apply_patterns.tensor.fold_tensor_empty
      transform.apply_patterns.vector.lower_masked_transfers
    } : !op
    transform.apply_cse to %function : !op
    %reductions = transform.structured.match attributes{sched.accumulates} in %function : (!op) -> !op
    transform.apply_licm to %reductions : !op
    transform.loop.hoist_loop_invariant_subsets %reductions : !op
    transform.apply_patterns to %function {
      transform.apply_patterns.canonicalization
    } : !op
    %unrolled = transform.structured.match attributes{sched.unroll2} in %function : (!op) -> !op
    transform.loop.unroll %unrolled {factor = 2} : !op
    transform.yield
  }
}
