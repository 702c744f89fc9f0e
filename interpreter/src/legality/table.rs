//! The one table of what is known about each transform op.

use super::{
    Case, Verdict, bodies, buffers, fusion, loops, masks, padding, patterns, ranges, reductions, tiling, vectorize,
};
use sched_ir::Op;

pub(crate) struct Row {
    /// The op's name after `transform.`.
    pub op: &'static str,
    pub(super) check: Option<fn(&mut Case) -> Verdict>,
    /// What the op needs of its target, to tell the user when it fails.
    pub needs: &'static str,
}

const fn checked(op: &'static str, check: fn(&mut Case) -> Verdict, needs: &'static str) -> Row {
    Row { op, check: Some(check), needs }
}

/// An op that is listed as safe, but whose failures MLIR does not explain.
const fn explained(op: &'static str, needs: &'static str) -> Row {
    Row { op, check: None, needs }
}

const TILEABLE: &str = "a structured op, a pad, a pack, an unpack or a softmax";
const REDUCTION: &str = "a structured op on tensors whose body ends in one associative op on the accumulator";
const PAD_IN_LOOPS: &str = "a `tensor.pad` of a slice of a tensor from outside the loops, with a constant padding value, \
    in `scf.for` loops of bounded trip count";

#[rustfmt::skip]
pub(crate) const TABLE: &[Row] = &[
    checked("structured.tile_using_for", tiling::using_for, TILEABLE),
    checked("structured.tile_using_forall", tiling::using_forall, TILEABLE),
    checked("structured.scalarize", tiling::scalarize, "a structured op"),
    checked("structured.split", tiling::split, "a structured op"),
    checked("structured.interchange", tiling::interchange, "a `linalg.generic`: generalize a named op first"),
    checked("structured.multitile_sizes", tiling::size_query, "a structured op whose loop can be covered by the two sizes"),
    checked("structured.continuous_tile_sizes", tiling::size_query, "a structured op"),
    checked("structured.fuse", fusion::fuse, "an op on tensors that can be tiled"),
    checked("structured.fuse_into_containing_op", fusion::into_containing_op,
        "a producer that is used inside the loop, or that is the initial value of an `scf.forall`"),
    checked("structured.tile_reduction_using_for", reductions::tile, REDUCTION),
    checked("structured.tile_reduction_using_forall", reductions::tile, REDUCTION),
    checked("structured.split_reduction", reductions::split,
        "a structured op with one result and one reduction loop, whose static size the factor divides"),
    checked("structured.pad", padding::pad, "a structured op on tensors, whose padded sizes have constant bounds"),
    checked("structured.pad_tiling_interface", padding::pad_tiling_interface, "a structured op on tensors"),
    checked("structured.pack", padding::pack,
        "a structured op on tensors, and a size for each loop; a packed loop must index its operands alone, not in a sum"),
    checked("structured.pack_greedily", padding::pack, "a structured op on tensors that holds a matrix product"),
    checked("structured.pack_transpose", padding::pack_transpose, "a pack or unpack that belongs to the compute op"),
    checked("structured.promote", padding::promote, "a structured op on memrefs, with operands that are subviews: tile it first"),
    checked("structured.hoist_pad", padding::hoist, PAD_IN_LOOPS),
    checked("structured.hoist_pad.build_packing_loop_nest", padding::hoist, PAD_IN_LOOPS),
    checked("structured.vectorize", vectorize::one, "a structured op, a pad, a pack, an unpack or an `insert_slice`"),
    checked("structured.vectorize_children_and_apply_patterns", vectorize::children, "a function or a module"),
    checked("structured.specialize", bodies::same_computation, "a `linalg.generic` that matches one of the named ops"),
    checked("structured.transpose_matmul", bodies::same_body, "a `linalg.matmul` or `batch_matmul` on tensors, with the default maps"),
    checked("structured.transpose_conv2d", bodies::same_body, "a `linalg.conv_2d_nhwc_fhwc`"),
    checked("structured.convert_conv2d_to_img2col", bodies::same_body, "a named 2-D convolution on tensors, with static sizes and no dilation"),
    checked("structured.decompose", bodies::same_body,
        "a named 2-D convolution or pooling on tensors, whose window and output are both 1 high or both 1 wide: tile it first"),
    checked("structured.flatten_elementwise", bodies::flatten, "an elementwise op whose operands all have one layout"),
    checked("structured.replace", bodies::replace, "an op without operands"),
    checked("structured.winograd_conv2d", bodies::winograd, "a `linalg.conv_2d_nhwc_fhwc` with static sizes, whose filter fits `fmr`"),
    checked("structured.bufferize_to_allocation", buffers::to_allocation, "an op on tensors that can be bufferized"),
    checked("structured.hoist_redundant_vector_transfers", buffers::hoist_transfers, "a function"),
    checked("memref.multibuffer", buffers::multibuffer, "a `memref.alloc` that one loop overwrites in full at the start of each iteration"),
    checked("apply_patterns", patterns::apply, "a target that does not hold the schedule, and patterns that come to rest"),
    checked("apply_conversion_patterns", patterns::convert, "patterns that leave no op which is marked illegal"),
    checked("apply_registered_pass", patterns::run_pass, "a target on which the pass can run"),
    checked("annotate", bodies::annotate, "one parameter, or one for each target"),
    checked("bufferization.one_shot_bufferize", masks::survive_bufferization, "a function or a module whose ops can be bufferized"),
    checked("loop.hoist_loop_invariant_subsets", masks::survive_hoisting, "a loop"),
    checked("affine.simplify_bounded_affine_ops", bodies::take_bounds, "`affine.min` or `affine.max` ops"),
    checked("loop.unroll", loops::unroll, "an `scf.for` or `affine.for`"),
    checked("loop.unroll_and_jam", loops::unroll_and_jam,
        "a loop without results, whose constant trip count the factor divides, around loops whose bounds do not depend on it"),
    checked("loop.fuse_sibling", loops::fuse_sibling, "two loops of one kind in one block, with the same bounds and steps"),
    checked("loop.pipeline", loops::pipeline, "an `scf.for` with constant bounds and more iterations than stages"),
    checked("loop.peel", ranges::peel, "an `scf.for` whose step is above 1 and does not already divide its range"),
    checked("scf.take_assumed_branch", loops::take_assumed_branch, "an `scf.if` that has the branch"),
    checked("loop.coalesce", ranges::coalesce, "the outermost of several perfectly nested loops, whose bounds do not depend on each other"),
    explained("loop.forall_to_for", "an `scf.forall` without results: bufferize first"),
    explained("loop.forall_to_parallel", "an `scf.forall` without results: bufferize first"),
    explained("loop.outline", "an op with regions"),
    explained("structured.generalize", "a named structured op"),
    explained("structured.convert_to_loops", "an op on memrefs that can be tiled: bufferize first"),
    explained("structured.decompose_interface", "a `linalg.softmax`, or another op that is made of simpler ones"),
    explained("structured.lower_pack", "a `linalg.pack` with static tile sizes"),
    explained("structured.lower_unpack", "a `linalg.unpack` with static tile sizes"),
    explained("structured.rewrite_in_destination_passing_style", "a `tensor.pad`, `tensor.generate` or `tensor.from_elements`"),
];

pub(crate) fn row(step: Op) -> Option<&'static Row> {
    let name = step.name().as_str().strip_prefix("transform.")?;
    TABLE.iter().find(|row| row.op == name)
}
