// A template: lesson 7, with knobs in place of its numbers. Search them, or set them by hand:
//
//     sched tune payloads/linear_relu.mlir --template docs/examples/template.mlir --budget 10s
//     sched apply docs/examples/template.mlir payloads/linear_relu.mlir \
//       --set rows=8 --set columns=32 --set loop=1 --set unroll=4
!op = !transform.any_op
!int = !transform.param<i64>
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %rows = transform.tune.knob<"rows"> options = [4, 8, 2, 16, 1] -> !int
    %columns = transform.tune.knob<"columns"> options = [32, 64, 16, 128] -> !int

    // The sums must fit the registers.
    transform.smt.constrain_params(%rows, %columns) : (!int, !int) -> () {
    ^bb0(%height: !smt.int, %width: !smt.int):
      %sums = smt.int.mul %height, %width
      %room = smt.int.constant 384
      %fits = smt.int.cmp le %sums, %room
      smt.assert %fits
    }

    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %relu = transform.structured.match ops{["linalg.generic"]} in %function : (!op) -> !op
    %tile, %tiles = transform.structured.fuse %relu tile_sizes [%rows, %columns] {use_forall}
      : (!op, !int, !int) -> (!op, !op)
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %tiles : (!op) -> !op
    %step, %k_loop = transform.structured.tile_using_for %matmul tile_sizes [0, 0, 1] : (!op) -> (!op, !op)
    %ops = transform.structured.match interface{LinalgOp} in %function : (!op) -> !op
    transform.structured.vectorize %ops : !op
    transform.apply_patterns to %function { transform.apply_patterns.canonicalization } : !op
    %sum_loop = transform.structured.match ops{["scf.for"]} in %function : (!op) -> !op
    transform.loop.hoist_loop_invariant_subsets %sum_loop : !op
    transform.apply_patterns to %function { transform.apply_patterns.canonicalization } : !op

    // The loop stays as it is, or is unrolled. `factor` takes no parameter, so it is tied to a knob by name.
    transform.tune.alternatives<"loop"> {
    }, {
      %unroll = transform.tune.knob<"unroll"> options = [2, 4, 8] -> !int
      %hoisted = transform.structured.match ops{["scf.for"]} in %function : (!op) -> !op
      transform.loop.unroll %hoisted {factor = 2, sched.knob.factor = "unroll"} : !op
    }
    transform.yield
  }
}
