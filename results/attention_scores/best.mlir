!op = !transform.any_op
!for = !transform.op<"scf.for">
!pack = !transform.op<"linalg.pack">
!pad = !transform.op<"tensor.pad">
!expand = !transform.op<"tensor.expand_shape">
!transpose = !transform.op<"linalg.transpose">
module attributes {transform.with_named_sequence, sched.numerics = "default", sched.cpu = "znver5", sched.threads = "2", sched.choices = "contract.edges: peel; contract.order: i k j; contract.pack.1: true; contract.threads: i=2; contract.tile: j=7 k=32; contract.unroll: 2"} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} attributes{sym_name = "attention_scores"} in %root : (!op) -> !op
    transform.apply_patterns to %function {
      transform.apply_patterns.canonicalization
    } : !op
    %ops = transform.structured.match interface{LinalgOp} in %function : (!op) -> !op
    %fill, %contract, %mulf = transform.split_handle %ops : (!op) -> (!op, !op, !op)
    transform.annotate %fill "sched.fill" : !op
    transform.annotate %contract "sched.contract" : !op
    transform.annotate %mulf "sched.mulf" : !op

    // mulf: i across threads, in tiles of 2.
    %mulf_1, %threads = transform.structured.fuse %mulf tile_sizes [2, 0, 0] {use_forall} : (!op) -> (!op, !op)
    transform.apply_dce to %threads : !op

    // mulf: i in steps of 1.
    %mulf_2, %i_loop = transform.structured.fuse %mulf_1 tile_sizes [1, 0, 0] : (!op) -> (!op, !for)
    transform.apply_dce to %i_loop : !for

    // mulf: k in steps of 32.
    %mulf_3, %k_loop = transform.structured.fuse %mulf_2 tile_sizes [0, 0, 32] : (!op) -> (!op, !for)
    transform.apply_dce to %k_loop : !for
    %contract_1 = transform.structured.match attributes{sched.contract} in %k_loop : (!for) -> !op

    // contract: pack its inputs in the order in which they are read.
    %contract_2 = transform.structured.pack %contract_1 packed_sizes = [0, 0, 0, 1] : (!op) -> !op
    %pack = transform.get_producer_of_operand %contract_2[0] : (!op) -> !pack
    %no_pad, %expand, %identity = transform.structured.lower_pack %pack {lowerPadLikeWithInsertSlice = false} : (!pack) -> (!pad, !expand, !transpose)
    %pack_1 = transform.get_producer_of_operand %contract_2[1] : (!op) -> !pack
    %contract_3, %pack_2, %no_unpack = transform.structured.pack_transpose %pack_1 with_compute_op(%contract_2) outer_perm = [0, 2, 1] : (!pack, !op) -> (!op, !pack, !op)
    %no_pad_1, %expand_1, %contract_input1_4 = transform.structured.lower_pack %pack_2 {lowerPadLikeWithInsertSlice = false} : (!pack) -> (!pad, !expand, !transpose)
    transform.annotate %contract_input1_4 "sched.contract_input1_4" : !transpose
    transform.annotate %contract_3 "sched.contract" : !op
    transform.apply_patterns to %function {
      transform.apply_patterns.canonicalization
    } : !op

    // contract_input1_4: j in steps of 16.
    %contract_input1_4_1, %j_loop = transform.structured.tile_using_for %contract_input1_4 tile_sizes [0, 16, 0, 0] : (!transpose) -> (!op, !for)

    // contract_input1_4: k in steps of 16.
    %contract_input1_4_2, %k_loop_1 = transform.structured.tile_using_for %contract_input1_4_1 tile_sizes [0, 0, 16, 0] : (!op) -> (!op, !for)
    transform.structured.vectorize %contract_input1_4_2 : !op

    // mulf: j in steps of 7.
    %mulf_4, %j_loop_1 = transform.structured.fuse %mulf_3 tile_sizes [0, 7, 0] : (!op) -> (!op, !for)
    transform.apply_dce to %j_loop_1 : !for
    %j_full, %j_rest = transform.loop.peel %j_loop_1 : (!for) -> (!for, !for)
    %fill_1 = transform.structured.match attributes{sched.fill} in %j_full : (!for) -> !op
    %contract_4 = transform.structured.match attributes{sched.contract} in %j_full : (!for) -> !op
    %mulf_5 = transform.structured.match attributes{sched.mulf} in %j_full : (!for) -> !op
    %fill_2 = transform.structured.match attributes{sched.fill} in %j_rest : (!for) -> !op
    %contract_5 = transform.structured.match attributes{sched.contract} in %j_rest : (!for) -> !op
    %mulf_6 = transform.structured.match attributes{sched.mulf} in %j_rest : (!for) -> !op
    transform.apply_patterns to %function {
      transform.apply_patterns.canonicalization
    } : !op
    transform.structured.vectorize %fill_1 : !op

    // contract: r in steps of 1.
    %contract_6, %r_loop = transform.structured.tile_using_for %contract_4 tile_sizes [0, 0, 0, 1, 0] : (!op) -> (!op, !for)
    transform.annotate %r_loop "sched.accumulates" : !for
    transform.annotate %r_loop "sched.unroll2" : !for
    transform.structured.vectorize %contract_6 : !op
    transform.structured.vectorize %mulf_5 : !op

    // mulf: the rest of j.
    transform.structured.vectorize %fill_2 : !op

    // contract: r in steps of 1.
    %contract_7, %r_loop_1 = transform.structured.tile_using_for %contract_5 tile_sizes [0, 0, 0, 1, 0] : (!op) -> (!op, !for)
    transform.annotate %r_loop_1 "sched.accumulates" : !for
    transform.annotate %r_loop_1 "sched.unroll2" : !for
    transform.structured.vectorize %contract_7 : !op
    transform.structured.vectorize %mulf_6 : !op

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
