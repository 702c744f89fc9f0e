!op = !transform.any_op
!for = !transform.op<"scf.for">
module attributes {transform.with_named_sequence, sched.numerics = "default", sched.cpu = "znver5", sched.threads = "2", sched.choices = "matmul.order: i j; matmul.pack.1: false; matmul.threads: i=32; matmul.tile: i=8 j=32; matmul.unroll: 2"} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} attributes{sym_name = "linear_relu"} in %root : (!op) -> !op
    transform.apply_patterns to %function {
      transform.apply_patterns.canonicalization
    } : !op
    %ops = transform.structured.match interface{LinalgOp} in %function : (!op) -> !op
    %fill, %matmul, %maximumf = transform.split_handle %ops : (!op) -> (!op, !op, !op)
    transform.annotate %fill "sched.fill" : !op
    transform.annotate %matmul "sched.matmul" : !op
    transform.annotate %maximumf "sched.maximumf" : !op

    // maximumf: i across threads, in tiles of 32.
    %maximumf_1, %threads = transform.structured.fuse %maximumf tile_sizes [32, 0] {use_forall} : (!op) -> (!op, !op)
    transform.apply_dce to %threads : !op

    // maximumf: i in steps of 8.
    %maximumf_2, %i_loop = transform.structured.fuse %maximumf_1 tile_sizes [8, 0] : (!op) -> (!op, !for)
    transform.apply_dce to %i_loop : !for

    // maximumf: j in steps of 32.
    %maximumf_3, %j_loop = transform.structured.fuse %maximumf_2 tile_sizes [0, 32] : (!op) -> (!op, !for)
    transform.apply_dce to %j_loop : !for
    %fill_1 = transform.structured.match attributes{sched.fill} in %j_loop : (!for) -> !op
    %matmul_1 = transform.structured.match attributes{sched.matmul} in %j_loop : (!for) -> !op
    transform.structured.vectorize %fill_1 : !op

    // matmul: r in steps of 1.
    %matmul_2, %r_loop = transform.structured.tile_using_for %matmul_1 tile_sizes [0, 0, 1] : (!op) -> (!op, !for)
    transform.annotate %r_loop "sched.accumulates" : !for
    transform.annotate %r_loop "sched.unroll2" : !for
    transform.structured.vectorize %matmul_2 : !op
    transform.structured.vectorize %maximumf_3 : !op

    // Keep tiles in registers from one op to the next, and across reduction loops.
    transform.apply_patterns to %function {
      transform.apply_patterns.canonicalization
      transform.apply_patterns.tensor.fold_tensor_empty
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
