!op = !transform.any_op
!for = !transform.op<"scf.for">
module attributes {transform.with_named_sequence, sched.numerics = "default", sched.cpu = "znver3", sched.threads = "1", sched.choices = "matmul.pack.1: false; matmul.tile: i=4 j=24; matmul.unroll: 2"} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} attributes{sym_name = "matmul"} in %root : (!op) -> !op
    transform.apply_patterns to %function {
      transform.apply_patterns.canonicalization
    } : !op
    %ops = transform.structured.match interface{LinalgOp} in %function : (!op) -> !op
    %fill, %matmul = transform.split_handle %ops : (!op) -> (!op, !op)
    transform.annotate %fill "sched.fill" : !op
    transform.annotate %matmul "sched.matmul" : !op

    // matmul: i in steps of 4.
    %matmul_1, %i_loop = transform.structured.fuse %matmul tile_sizes [4, 0, 0] : (!op) -> (!op, !for)
    transform.apply_dce to %i_loop : !for
    %fill_1 = transform.structured.match attributes{sched.fill} in %i_loop : (!for) -> !op
    transform.structured.vectorize %fill_1 : !op

    // matmul: r in steps of 1.
    %matmul_2, %r_loop = transform.structured.tile_using_for %matmul_1 tile_sizes [0, 0, 1] : (!op) -> (!op, !for)
    transform.annotate %r_loop "sched.accumulates" : !for
    transform.annotate %r_loop "sched.unroll2" : !for
    transform.structured.vectorize %matmul_2 : !op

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
