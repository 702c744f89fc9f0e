// Sequences, loops over handles, knobs, siblings and the guard of a tiled pad.
!op = !transform.any_op
!for = !transform.op<"scf.for">
!size = !transform.param<i64>
module attributes {transform.with_named_sequence} {
  transform.named_sequence @columns(%target: !op {transform.consumed}, %width: !size {transform.readonly}) -> !op {
    %tile, %loop = transform.structured.tile_using_for %target tile_sizes [0, %width] : (!op, !size) -> (!op, !op)
    transform.yield %loop : !op
  }

  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %ops = transform.structured.match interface{LinalgOp} in %root : (!op) -> !op
    %add, %mul = transform.split_handle %ops : (!op) -> (!op, !op)
    %add_rows, %add_loop = transform.structured.fuse %add tile_sizes [6, 0] : (!op) -> (!op, !op)
    %mul_rows, %mul_loop = transform.structured.tile_using_for %mul tile_sizes [6, 0] : (!op) -> (!op, !op)
    transform.apply_dce to %function : !op
    transform.apply_cse to %function : !op
    %rows = transform.loop.fuse_sibling %add_loop into %mul_loop : (!op, !op) -> !op
    %pad = transform.structured.match ops{["tensor.pad"]} in %rows : (!op) -> !op
    %guard = transform.get_parent_op %pad {op_name = "scf.if", allow_empty_results} : (!op) -> !op
    transform.scf.take_assumed_branch %guard take_else_branch : (!op) -> ()
    %typed = transform.cast %rows : !op to !for
    %full, %rest = transform.loop.peel %typed : (!for) -> (!op, !op)
    %in_full = transform.structured.match interface{LinalgOp} in %full : (!op) -> !op
    %in_rest = transform.structured.match interface{LinalgOp} in %rest : (!op) -> !op
    %tiles = transform.merge_handles %in_full, %in_rest : !op
    %width = transform.tune.knob<"width"> = 8 from options = [4, 8] -> !size
    %loops = transform.foreach %tiles : !op -> !op {
    ^bb0(%tile: !op):
      %loop = transform.include @columns failures(propagate) (%tile, %width) : (!op, !size) -> !op
      transform.yield %loop : !op
    }
    %note = transform.param.constant "a \"quoted\" note??/" -> !transform.any_param
    transform.annotate %loops "note" = %note : !op, !transform.any_param
    transform.tune.alternatives<"hoist"> selected_region = 1 {
      transform.yield
    }, {
      transform.apply_licm to %loops : !op
      transform.yield
    }
    transform.apply_patterns to %function {
      transform.apply_patterns.scf.for_loop_canonicalization
      transform.apply_patterns.linalg.tiling_canonicalization
      transform.apply_patterns.linalg.decompose_pad
      transform.apply_patterns.tensor.fold_tensor_empty
    } : !op
    transform.yield
  }
}
