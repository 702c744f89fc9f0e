//! One row for each transform op that sched knows. `docs/checks.md` describes each row that has a check.

use super::row::Results::*;
use super::row::{Control, Legality, TransformOp};
use crate::legality::{
    Check, bodies, buffers, functions, fusion, loops, masks, padding, patterns, ranges, reductions, tiling, vectorize,
};
use crate::lists::Parameters::{AfterTarget, Group};
use crate::lists::Tuning::{Count, Fixed, FollowsSizes, Order, Sizes};
use crate::lists::{NumberList, Parameters, Tuning};

/// The row for every op that [`ROWS`] lacks.
pub(super) static UNKNOWN: TransformOp = TransformOp::new("", Legality::Unproved);

#[rustfmt::skip]
pub(super) static ROWS: &[TransformOp] = &[
    // Tiling and fusion.
    checked("structured.tile_using_for", tiling::using_for)
        .needs(TILEABLE)
        .results(TileAndLoops)
        .lists(&[
            mixed("static_sizes", "tile_sizes", AfterTarget, Sizes),
            plain("interchange", Order),
        ]),
    checked("structured.tile_using_forall", tiling::using_forall)
        .needs(TILEABLE)
        .results(TileAndLoops)
        .lists(&[
            mixed("static_tile_sizes", "tile_sizes", Group(2), Sizes),
            mixed("static_num_threads", "num_threads", Group(1), Count),
        ]),
    checked("structured.scalarize", tiling::scalarize).needs("a structured op").results(InPlace),
    checked("structured.split", tiling::split).needs("a structured op").results(InPlace),
    checked("structured.interchange", tiling::interchange)
        .needs("a `linalg.generic`: generalize a named op first")
        .results(InPlace)
        .lists(&[plain("iterator_interchange", Order)]),
    checked("structured.multitile_sizes", tiling::size_query)
        .needs("a structured op whose loop can be covered by the two sizes"),
    checked("structured.continuous_tile_sizes", tiling::size_query).needs("a structured op"),
    checked("structured.fuse", fusion::fuse)
        .needs("an op on tensors that can be tiled")
        .results(TileAndLoops)
        .lists(&[
            mixed("static_tile_sizes", "tile_sizes", Group(1), Sizes),
            mixed("static_tile_interchange", "interchange", Group(2), Order),
        ]),
    checked("structured.fuse_into_containing_op", fusion::into_containing_op)
        .needs("a producer that is used inside the loop, or that is the initial value of an `scf.forall`")
        .results(InsideContainer),
    checked("structured.tile_reduction_using_for", reductions::tile)
        .needs(REDUCTION)
        .results(PartialReduction)
        .lists(&[plain("tile_sizes", Sizes)]),
    checked("structured.tile_reduction_using_forall", reductions::tile)
        .needs(REDUCTION)
        .results(PartialReduction)
        .lists(&[plain("tile_sizes", Sizes), plain("num_threads", Count)]),
    checked("structured.split_reduction", reductions::split)
        .needs("a structured op with one result and one reduction loop, whose static size the factor divides")
        .results(InPlace)
        .lists(&[plain("split_factor", Count)]),

    // Padding and packing.
    checked("structured.pad", padding::pad)
        .needs("a structured op on tensors, whose padded sizes have constant bounds")
        .lists(&[mixed("static_pad_to_multiple_of", "pad_to_multiple_of", AfterTarget, FollowsSizes)]),
    checked("structured.pad_tiling_interface", padding::pad_tiling_interface)
        .needs("a structured op on tensors")
        .lists(&[mixed("static_padding_sizes", "padding_sizes", AfterTarget, Fixed)]),
    checked("structured.pack", padding::pack)
        .needs("a structured op on tensors, and a size for each loop; a packed loop must index its operands alone, not in a sum")
        .results(InPlace)
        .lists(&[mixed("static_packed_sizes", "packed_sizes", AfterTarget, Sizes)]),
    checked("structured.pack_greedily", padding::pack)
        .needs("a structured op on tensors that holds a matrix product")
        .results(InPlace)
        .lists(&[mixed("static_matmul_packed_sizes", "matmul_packed_sizes", AfterTarget, Sizes)]),
    checked("structured.pack_transpose", padding::pack_transpose)
        .needs("a pack or unpack that belongs to the compute op"),
    checked("structured.promote", padding::promote)
        .needs("a structured op on memrefs, with operands that are subviews: tile it first"),
    checked("structured.hoist_pad", padding::hoist)
        .needs(PAD_IN_LOOPS)
        .lists(&[NumberList { keyword: "by", ..plain("num_loops", Count) }]),
    checked("structured.hoist_pad.build_packing_loop_nest", padding::hoist).needs(PAD_IN_LOOPS),

    // Vectorization.
    checked("structured.vectorize", vectorize::one)
        .needs("a structured op, a pad, a pack, an unpack or an `insert_slice`")
        .lists(&[mixed("static_vector_sizes", "vector_sizes", AfterTarget, FollowsSizes)])
        .explained_by(vectorize::explain),
    checked("structured.vectorize_children_and_apply_patterns", vectorize::children).needs("a function or a module"),

    // One op in place of another.
    checked("structured.specialize", bodies::same_computation)
        .needs("a `linalg.generic` that matches one of the named ops")
        .results(InPlace),
    checked("structured.transpose_matmul", bodies::same_body)
        .needs("a `linalg.matmul` or `batch_matmul` on tensors, with the default maps"),
    checked("structured.transpose_conv2d", bodies::same_body).needs("a `linalg.conv_2d_nhwc_fhwc`"),
    checked("structured.convert_conv2d_to_img2col", bodies::same_body)
        .needs("a named 2-D convolution on tensors, with static sizes and no dilation"),
    checked("structured.decompose", bodies::same_body)
        .needs("a named 2-D convolution or pooling on tensors, whose window and output are both 1 high or both 1 wide: tile it first")
        .results(InPlace),
    checked("structured.flatten_elementwise", bodies::flatten)
        .needs("an elementwise op whose operands all have one layout"),
    checked("structured.replace", bodies::replace).needs("an op without operands"),
    checked("structured.winograd_conv2d", bodies::winograd)
        .needs("a `linalg.conv_2d_nhwc_fhwc` with static sizes, whose filter fits `fmr`"),

    // Buffers.
    checked("structured.bufferize_to_allocation", buffers::to_allocation)
        .needs("an op on tensors that can be bufferized"),
    checked("structured.hoist_redundant_vector_transfers", buffers::hoist_transfers).needs("a function"),
    checked("memref.multibuffer", buffers::multibuffer)
        .needs("a `memref.alloc` that one loop overwrites in full at the start of each iteration"),
    checked("memref.erase_dead_alloc_and_stores", buffers::erase_dead),

    // Functions.
    checked("func.replace_func_signature", functions::reorder),
    checked("func.deduplicate_func_args", functions::change_interface),
    checked("func.cast_and_call", bodies::replace),

    // Patterns, passes and other rewrites of all that a target holds.
    checked("apply_patterns", patterns::apply)
        .needs("a target that does not hold the schedule, and patterns that come to rest")
        .defaults(&[("max_iterations", "-1 : i64"), ("max_num_rewrites", "-1 : i64")]),
    checked("apply_conversion_patterns", patterns::convert).needs("patterns that leave no op which is marked illegal"),
    checked("apply_registered_pass", patterns::run_pass).needs("a target on which the pass can run"),
    checked("annotate", bodies::annotate).needs("one parameter, or one for each target"),
    checked("bufferization.one_shot_bufferize", masks::survive_bufferization)
        .needs("a function or a module whose ops can be bufferized"),
    checked("loop.hoist_loop_invariant_subsets", masks::survive_hoisting).needs("a loop"),
    checked("affine.simplify_bounded_affine_ops", bodies::take_bounds).needs("`affine.min` or `affine.max` ops"),

    // Loops and branches.
    checked("loop.unroll", loops::unroll).needs("an `scf.for` or `affine.for`").lists(&[plain("factor", Count)]),
    checked("loop.unroll_and_jam", loops::unroll_and_jam)
        .needs("a loop without results, whose constant trip count the factor divides, around loops whose bounds do not depend on it")
        .lists(&[plain("factor", Count)]),
    checked("loop.fuse_sibling", loops::fuse_sibling)
        .needs("two loops of one kind in one block, with the same bounds and steps"),
    checked("loop.pipeline", loops::pipeline)
        .needs("an `scf.for` with constant bounds and more iterations than stages"),
    checked("loop.peel", ranges::peel)
        .needs("an `scf.for` whose step is above 1 and does not already divide its range")
        .results(InPlace),
    checked("scf.take_assumed_branch", loops::take_assumed_branch).needs("an `scf.if` that has the branch"),
    checked("loop.coalesce", ranges::coalesce)
        .needs("the outermost of several perfectly nested loops, whose bounds do not depend on each other"),

    // Rewrites that cannot change a result.
    safe("apply_cse", MOVES_PURE_OPS),
    safe("apply_dce", MOVES_PURE_OPS),
    safe("apply_licm", MOVES_PURE_OPS),
    safe("loop.forall_to_for", INDEPENDENT_ITERATIONS).needs("an `scf.forall` without results: bufferize first"),
    safe("loop.forall_to_parallel", INDEPENDENT_ITERATIONS).needs("an `scf.forall` without results: bufferize first"),
    safe("loop.parallel_for_to_nested_fors", INDEPENDENT_ITERATIONS),
    safe("gpu.map_forall_to_blocks", INDEPENDENT_ITERATIONS),
    safe("gpu.map_nested_forall_to_threads", INDEPENDENT_ITERATIONS),
    safe("structured.gpu.map_copy_to_threads", INDEPENDENT_ITERATIONS),
    safe("loop.outline", LEAVES_REGION).needs("an op with regions"),
    safe("loop.promote_if_one_iteration", LEAVES_REGION),
    safe("structured.generalize", BY_DEFINITION).needs("a named structured op").results(InPlace),
    safe("structured.convert_to_loops", BY_DEFINITION).needs("an op on memrefs that can be tiled: bufferize first"),
    safe("structured.decompose_interface", BY_DEFINITION)
        .needs("a `linalg.softmax`, or another op that is made of simpler ones")
        .results(InPlace),
    safe("structured.lower_pack", BY_DEFINITION)
        .needs("a `linalg.pack` with static tile sizes")
        .defaults(&[("lowerPadLikeWithInsertSlice", "true")]),
    safe("structured.lower_unpack", BY_DEFINITION)
        .needs("a `linalg.unpack` with static tile sizes")
        .defaults(&[("lowerUnpadLikeWithExtractSlice", "true")]),
    safe("structured.rewrite_in_destination_passing_style", BY_DEFINITION)
        .needs("a `tensor.pad`, `tensor.generate` or `tensor.from_elements`"),
    safe("structured.insert_slice_to_copy", BY_DEFINITION),
    safe("structured.linalg_copy_to_memref", BY_DEFINITION),
    safe("structured.decompose_winograd_op", BY_DEFINITION),
    safe("structured.promote_tensor", ONLY_STORAGE),
    safe("structured.eliminate_empty_tensors", ONLY_STORAGE),
    safe("bufferization.eliminate_empty_tensors", ONLY_STORAGE),
    safe("bufferization.empty_tensor_to_alloc_tensor", ONLY_STORAGE),
    safe("bufferization.buffer_loop_hoisting", ONLY_STORAGE),
    safe("memref.make_loop_independent", ONLY_ENLARGES),
    safe("tensor.make_loop_independent", ONLY_ENLARGES),
    safe("affine.simplify_min_max_affine_ops", PROVES_BOUNDS),

    // Control flow.
    looks("sequence").runs(Control::Sequence),
    looks("include").runs(Control::Include),
    looks("foreach").runs(Control::Foreach),
    looks("alternatives").runs(Control::Alternatives),
    looks("tune.alternatives").runs(Control::SelectedAlternative),
    looks("smt.constrain_params").runs(Control::Constraint),
    looks("foreach_match").runs(Control::ForeachMatch),
    looks("collect_matching").runs(Control::CollectMatching),
    looks("named_sequence"),
    looks("with_pdl_patterns"),
    looks("yield"),

    // Handles and parameters.
    looks("structured.match").results(InsideTarget),
    looks("get_parent_op").results(AroundTarget).defaults(&[("nth_parent", "1 : i64")]),
    looks("get_result").results(Target),
    looks("cast").results(Target),
    looks("replicate").results(OtherOperands),
    looks("merge_handles").results(AllOperands),
    looks("select").results(PartsOfTarget),
    looks("split_handle")
        .results(PartsOfTarget)
        .defaults(&[("fail_on_payload_too_small", "true"), ("pass_through_empty_handle", "true")]),
    looks("get_*"),
    looks("match.*"),
    looks("sparse_tensor.match.*"),
    looks("pdl_match"),
    looks("irdl.collect_matching"),
    looks("dlti.query"),
    looks("num_associations"),
    looks("param.constant"),
    looks("tune.*"),
    looks("smt.*"),
    looks("print"),
    looks("debug.*"),
    looks("verify"),
];

// What several ops need of their targets.
const TILEABLE: &str = "a structured op, a pad, a pack, an unpack or a softmax";
const REDUCTION: &str = "a structured op on tensors whose body ends in one associative op on the accumulator";
const PAD_IN_LOOPS: &str = "a `tensor.pad` of a slice of a tensor from outside the loops, with a constant padding value, \
    in `scf.for` loops of bounded trip count";

// The reasons for which ops are safe.
const MOVES_PURE_OPS: &str = "It moves or drops only ops without effects, by what each op declares of itself.";
const INDEPENDENT_ITERATIONS: &str = "The iterations are independent by definition, so any order or placement serves.";
const LEAVES_REGION: &str = "It moves ops, unchanged and in their order, out of a region.";
const BY_DEFINITION: &str = "It replaces an op by its definition.";
const ONLY_STORAGE: &str = "It chooses only where values are stored.";
const ONLY_ENLARGES: &str = "It makes a buffer or a pad larger, and goes on using the same part of it.";
const PROVES_BOUNDS: &str = "It proves each bound that it removes.";

/// A rewrite that is legal on the targets that `check` accepts.
const fn checked(name: &'static str, check: Check) -> TransformOp {
    TransformOp::new(name, Legality::Checked(check))
}

/// A rewrite that is legal on any target.
const fn safe(name: &'static str, reason: &'static str) -> TransformOp {
    TransformOp::new(name, Legality::Safe(reason))
}

/// An op that does not itself change the payload.
const fn looks(name: &'static str) -> TransformOp {
    TransformOp::new(name, Legality::OnlyLooks)
}

/// Numbers that are always written out, after the name of their attribute.
const fn plain(attribute: &'static str, tuning: Tuning) -> NumberList {
    mixed(attribute, attribute, Parameters::None, tuning)
}

/// A list in which a parameter may stand for a number.
const fn mixed(attribute: &'static str, keyword: &'static str, parameters: Parameters, tuning: Tuning) -> NumberList {
    NumberList { attribute, keyword, parameters, tuning }
}
