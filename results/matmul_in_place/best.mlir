!op = !transform.any_op
!for = !transform.op<"scf.for">
module attributes {transform.with_named_sequence, sched.numerics = "default", sched.cpu = "znver5", sched.threads = "2", sched.choices = "matmul.edges: peel; matmul.order: i j; matmul.threads: i=27; matmul.tile: i=3 j=48; matmul.unroll: 8"} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} attributes{sym_name = "matmul_in_place"} in %root : (!op) -> !op
    transform.apply_patterns to %function {
      transform.apply_patterns.canonicalization
    } : !op
    %ops = transform.structured.match interface{LinalgOp} in %function : (!op) -> !op
    %matmul = transform.split_handle %ops : (!op) -> !op
    transform.annotate %matmul "sched.matmul" : !op

    // matmul: i across threads, in tiles of 27.
    %matmul_1, %threads = transform.structured.tile_using_forall %matmul tile_sizes [27, 0, 0] : (!op) -> (!op, !op)

    // matmul: i in steps of 3.
    %matmul_2, %i_loop = transform.structured.tile_using_for %matmul_1 tile_sizes [3, 0, 0] : (!op) -> (!op, !for)
    %i_full, %i_rest = transform.loop.peel %i_loop : (!for) -> (!for, !for)
    %matmul_3 = transform.structured.match attributes{sched.matmul} in %i_full : (!for) -> !op
    %matmul_4 = transform.structured.match attributes{sched.matmul} in %i_rest : (!for) -> !op
    transform.apply_patterns to %function {
      transform.apply_patterns.canonicalization
    } : !op

    // matmul: j in steps of 48.
    %matmul_5, %j_loop = transform.structured.tile_using_for %matmul_3 tile_sizes [0, 48, 0] : (!op) -> (!op, !for)
    %j_full, %j_rest = transform.loop.peel %j_loop : (!for) -> (!for, !for)
    %matmul_6 = transform.structured.match attributes{sched.matmul} in %j_full : (!for) -> !op
    %matmul_7 = transform.structured.match attributes{sched.matmul} in %j_rest : (!for) -> !op
    transform.apply_patterns to %function {
      transform.apply_patterns.canonicalization
    } : !op

    // matmul: r in steps of 1.
    %matmul_8, %r_loop = transform.structured.tile_using_for %matmul_6 tile_sizes [0, 0, 1] : (!op) -> (!op, !for)
    transform.annotate %r_loop "sched.accumulates" : !for
    transform.annotate %r_loop "sched.unroll8" : !for
    transform.structured.vectorize %matmul_8 : !op

    // matmul: the rest of j.

    // matmul: r in steps of 1.
    %matmul_9, %r_loop_1 = transform.structured.tile_using_for %matmul_7 tile_sizes [0, 0, 1] : (!op) -> (!op, !for)
    transform.annotate %r_loop_1 "sched.accumulates" : !for
    transform.annotate %r_loop_1 "sched.unroll8" : !for
    transform.structured.vectorize %matmul_9 : !op

    // matmul: the rest of i.

    // matmul: j in steps of 48.
    %matmul_10, %j_loop_1 = transform.structured.tile_using_for %matmul_4 tile_sizes [0, 48, 0] : (!op) -> (!op, !for)
    %j_full_1, %j_rest_1 = transform.loop.peel %j_loop_1 : (!for) -> (!for, !for)
    %matmul_11 = transform.structured.match attributes{sched.matmul} in %j_full_1 : (!for) -> !op
    %matmul_12 = transform.structured.match attributes{sched.matmul} in %j_rest_1 : (!for) -> !op
    transform.apply_patterns to %function {
      transform.apply_patterns.canonicalization
    } : !op

    // matmul: r in steps of 1.
    %matmul_13, %r_loop_2 = transform.structured.tile_using_for %matmul_11 tile_sizes [0, 0, 1] : (!op) -> (!op, !for)
    transform.annotate %r_loop_2 "sched.accumulates" : !for
    transform.annotate %r_loop_2 "sched.unroll8" : !for
    transform.structured.vectorize %matmul_13 vector_sizes [2, 48, 1] : !op

    // matmul: the rest of j.

    // matmul: r in steps of 1.
    %matmul_14, %r_loop_3 = transform.structured.tile_using_for %matmul_12 tile_sizes [0, 0, 1] : (!op) -> (!op, !for)
    transform.annotate %r_loop_3 "sched.accumulates" : !for
    transform.annotate %r_loop_3 "sched.unroll8" : !for
    transform.structured.vectorize %matmul_14 vector_sizes [2, 42, 1] : !op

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
      transform.apply_patterns.memref.fold_memref_alias_ops
    } : !op
    %function_1 = transform.structured.hoist_redundant_vector_transfers %function : (!op) -> !op
    transform.apply_patterns to %function_1 {
      transform.apply_patterns.canonicalization
    } : !op
    %unrolled = transform.structured.match attributes{sched.unroll8} in %function_1 : (!op) -> !op
    transform.loop.unroll %unrolled {factor = 8} : !op
    transform.yield
  }
}
