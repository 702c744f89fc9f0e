// Lesson 3: pack. Copy operands into the order in which the loops read them.
//
//     sched apply schedules/03_pack.mlir payloads/linear_relu.mlir
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op

    // Packing splits a loop in two, and with it each operand axis that the loop indexes. The inner
    // part becomes the operand's last axis. The result is unpacked again afterwards.
    //
    //     w: 128x256 -> 128x8x32          result: 64x256 -> 64x8x32 -> 64x256
    %packed = transform.structured.pack %matmul packed_sizes = [0, 32, 0] : (!op) -> !op

    // A panel of 32 columns is still spread over all of w. Swapping the outer axes makes it contiguous.
    //
    //     w: 128x256 -> 8x128x32
    %pack_w = transform.get_producer_of_operand %packed[1] : (!op) -> !op
    %by_panel, %panels, %no_unpack = transform.structured.pack_transpose %pack_w with_compute_op(%packed)
      outer_perm = [1, 0] : (!op, !op) -> (!op, !op, !op)

    // The loops are now (row, panel, k, column in the panel). Finish one panel before the next.
    //
    //     for panel in 0..8
    //       product 64x128 * 128x32, from 16 KiB in a row
    %one_panel, %panel_loop = transform.structured.tile_using_for %by_panel tile_sizes [0, 1] : (!op) -> (!op, !op)
    transform.yield
  }
}
