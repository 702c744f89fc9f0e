// Lesson 7: a linear layer from naive to peak. Each stage is a sequence of its own, which adds one idea
// to the one before. Time any of them:
//
//     sched bench payloads/linear_relu.mlir schedules/07_naive_to_peak.mlir --threads 1 --entry-point fused
//
// The tile of 8x32 is 16 registers of AVX-512. With AVX2, try 4x16.
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  // Stage 0. Three passes over the result, and one sum at a time, each step waiting for the last.
  transform.named_sequence @naive(%root: !op {transform.readonly}) {
    transform.yield
  }

  // Stage 1. One pass, in tiles that are small enough for the registers. This gains nothing yet.
  //
  //     forall row in 0..64 step 8, column in 0..256 step 32
  //       fill 8x32, matmul 8x128 * 128x32, relu 8x32
  transform.named_sequence @fused(%root: !op {transform.readonly}) {
    %relu = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
    %tile, %tiles = transform.structured.fuse %relu tile_sizes [8, 32] {use_forall} : (!op) -> (!op, !op)
    transform.yield
  }

  // Stage 2. Each step of k updates all 256 sums of the tile, which are independent.
  //
  //       sums = 0
  //       for k in 0..128
  //         load sums; sums += x[8x1] * w[1x32]; store sums
  //       relu(sums + bias)
  transform.named_sequence @vectorized(%root: !op {transform.readonly}) {
    transform.include @fused failures(propagate) (%root) : (!op) -> ()
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %step, %k_loop = transform.structured.tile_using_for %matmul tile_sizes [0, 0, 1] : (!op) -> (!op, !op)
    %ops = transform.structured.match interface{LinalgOp} in %root : (!op) -> !op
    transform.structured.vectorize %ops : !op
    transform.yield
  }

  // Stage 3. The sums stay in registers from the fill to the relu, so the loop only loads its inputs.
  //
  //       sums = 0
  //       for k in 0..128
  //         sums += x[8x1] * w[1x32]
  //       relu(sums + bias)
  transform.named_sequence @in_registers(%root: !op {transform.readonly}) {
    transform.include @vectorized failures(propagate) (%root) : (!op) -> ()
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    transform.apply_patterns to %function { transform.apply_patterns.canonicalization } : !op
    %k_loop = transform.structured.match ops{["scf.for"]} in %function : (!op) -> !op
    transform.loop.hoist_loop_invariant_subsets %k_loop : !op
    // A read of what was just written becomes that value, so the tile needs no buffer at all.
    transform.apply_patterns to %function { transform.apply_patterns.canonicalization } : !op
    transform.yield
  }

  // Stage 4. Less counting and branching for each multiply-add, which helps a narrow core.
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    transform.include @in_registers failures(propagate) (%root) : (!op) -> ()
    %k_loop = transform.structured.match ops{["scf.for"]} in %root : (!op) -> !op
    transform.loop.unroll %k_loop {factor = 4} : !op
    transform.yield
  }
}
