#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/TileUsingInterface.h"
#include "mlir/Dialect/Tensor/Transforms/Transforms.h"

/// The options for tiles of these sizes. A size of 0 leaves its loop whole.
scf::SCFTilingOptions tilesOf(OpBuilder &builder, ArrayRef<int64_t> sizes, bool parallel,
                              ArrayRef<int64_t> order = {}) {
  using LoopType = scf::SCFTilingOptions::LoopType;
  return scf::SCFTilingOptions()
      .setTileSizes(getAsIndexOpFoldResult(builder.getContext(), sizes))
      .setLoopType(parallel ? LoopType::ForallOp : LoopType::ForOp)
      .setInterchange(order);
}

/// Tiles each op with `loops` nested `scf.for`. Returns the tile, and the loops from the outside in.
template <size_t loops>
std::array<Handle, 1 + loops> tile(const Handle &targets, ArrayRef<int64_t> sizes,
                                   ArrayRef<int64_t> order = {}) {
  auto step = [&](RewriterBase &rewriter, TilingInterface op, auto &made) {
    auto tiled = scf::tileUsingSCF(rewriter, op, tilesOf(rewriter, sizes, false, order));
    if (failed(tiled) || tiled->loops.size() != loops)
      return failure();
    rewriter.replaceOp(op, tiled->replacements);
    made[0].add(tiled->tiledOps);
    for (auto [handle, loop] : llvm::zip(llvm::drop_begin(made), tiled->loops))
      handle.add(loop.getOperation());
    return success();
  };
  return forEach<TilingInterface, 1 + loops>(targets, "tile", step);
}

/// Makes a loop that starts at 0 count its iterations, not the elements that they cover.
void countIterations(RewriterBase &rewriter, scf::ForallOp &loop) {
  SmallVector<OpFoldResult> steps = loop.getMixedStep(), counts;
  if (llvm::all_of(steps, isOneInteger))
    return;
  AffineExpr counter = rewriter.getAffineDimExpr(0), step = rewriter.getAffineSymbolExpr(0),
             end = rewriter.getAffineSymbolExpr(1);
  rewriter.setInsertionPoint(loop);
  for (auto [size, bound] : llvm::zip(steps, loop.getMixedUpperBound()))
    counts.push_back(affine::makeComposedFoldedAffineApply(rewriter, loop.getLoc(),
                                                           end.ceilDiv(step), {size, bound}));
  auto counted = scf::ForallOp::create(rewriter, loop.getLoc(), counts, loop.getOutputs(),
                                       loop.getMapping());
  rewriter.eraseOp(counted.getTerminator());
  rewriter.setInsertionPointToStart(counted.getBody());
  SmallVector<Value> arguments(counted.getBody()->getArguments());
  for (auto [argument, size] : llvm::zip(arguments, steps)) {
    OpFoldResult offset = affine::makeComposedFoldedAffineApply(rewriter, loop.getLoc(),
                                                                counter * step, {argument, size});
    argument = getValueOrCreateConstantIndexOp(rewriter, loop.getLoc(), offset);
  }
  rewriter.mergeBlocks(loop.getBody(), counted.getBody(), arguments);
  rewriter.replaceOp(std::exchange(loop, counted), counted);
}

/// Tiles each op with one `scf.forall`, by the sizes of the tiles or else by their counts.
std::array<Handle, 2> tileInParallel(const Handle &targets, ArrayRef<int64_t> sizes,
                                     ArrayRef<int64_t> counts = {}) {
  auto step = [&](RewriterBase &rewriter, TilingInterface op, auto &made) {
    auto options = scf::SCFTilingOptions().setLoopType(scf::SCFTilingOptions::LoopType::ForallOp);
    if (counts.empty())
      options = tilesOf(rewriter, sizes, true);
    else
      options.setNumThreads(getAsIndexOpFoldResult(op.getContext(), counts));
    auto tiled = scf::tileUsingSCF(rewriter, op, options);
    if (failed(tiled) || tiled->loops.empty())
      return failure();
    rewriter.replaceOp(op, tiled->replacements);
    auto loop = cast<scf::ForallOp>(tiled->loops.front().getOperation());
    countIterations(rewriter, loop);
    made[0].add(tiled->tiledOps);
    made[1].add(loop.getOperation());
    return success();
  };
  return forEach<TilingInterface, 2>(targets, "tile", step);
}

/// Tiles each op, and computes in its tiles all producers that can be tiled. With `throughSlices`,
/// that includes those behind slices and reshapes.
template <size_t loops>
std::array<Handle, 1 + loops> tileAndFuse(const Handle &targets, ArrayRef<int64_t> sizes,
                                          bool parallel, bool throughSlices,
                                          ArrayRef<int64_t> order = {}) {
  auto step = [&](RewriterBase &rewriter, TilingInterface op, auto &made) {
    scf::SCFTileAndFuseOptions options;
    options.setTilingOptions(tilesOf(rewriter, sizes, parallel, order));
    if (throughSlices) {
      RewritePatternSet patterns(op.getContext());
      tensor::ExtractSliceOp::getCanonicalizationPatterns(patterns, op.getContext());
      tensor::populateMergeConsecutiveInsertExtractSlicePatterns(patterns);
      tensor::populateBubbleUpExtractSliceOpPatterns(patterns);
      options.cleanupPatterns = std::move(patterns);
    }
    auto fused = scf::tileConsumerAndFuseProducersUsingSCF(rewriter, op, options);
    if (failed(fused) || fused->loops.size() != loops)
      return failure();
    rewriter.replaceOp(op, llvm::map_to_vector(op->getResults(), [&](Value result) {
                         return fused->replacements.lookup(result);
                       }));
    for (Operation *producer : fused->fusedProducers)
      if (producer->use_empty())
        rewriter.eraseOp(producer);
    made[0].add(fused->tiledAndFusedOps.front());
    for (auto [handle, loop] : llvm::zip(llvm::drop_begin(made), fused->loops))
      handle.add(loop.getOperation());
    return success();
  };
  return forEach<TilingInterface, 1 + loops>(targets, "tile and fuse", step);
}

/// Splits the reduction loops `dims`, or all, of ops with `results` results into partial sums.
/// Returns the fills of the sums, the tile, the ops that add the sums up, and the loop.
template <size_t results>
std::array<Handle, 2 * results + 2> tileReduction(const Handle &targets, ArrayRef<int64_t> sizes,
                                                  ArrayRef<unsigned> dims, bool parallel) {
  auto step = [&](RewriterBase &rewriter, PartialReductionOpInterface op, auto &made) {
    SmallVector<unsigned> split(dims);
    for (auto [dim, type] : llvm::enumerate(op.getLoopIteratorTypes()))
      if (dims.empty() && type == utils::IteratorType::reduction)
        split.push_back(dim);
    auto strategy = parallel ? ReductionTilingStrategy::PartialReductionOuterParallel
                             : ReductionTilingStrategy::PartialReductionOuterReduction;
    auto options = tilesOf(rewriter, sizes, parallel);
    options.setReductionTilingStrategy(strategy).setReductionDims(split);
    auto tiled = scf::tileUsingSCF(rewriter, op, options);
    if (failed(tiled) || tiled->mergeOps.size() != results || tiled->loops.empty())
      return failure();
    rewriter.replaceOp(op, tiled->replacements);
    for (size_t result = 0; result < results; ++result) {
      made[result].add(tiled->initialValues[result].getDefiningOp());
      made[results + 1 + result].add(tiled->mergeOps[result]);
    }
    made[results].add(tiled->tiledOps);
    made.back().add(tiled->loops.front().getOperation());
    return success();
  };
  return forEach<PartialReductionOpInterface, 2 * results + 2>(targets, "split", step);
}
