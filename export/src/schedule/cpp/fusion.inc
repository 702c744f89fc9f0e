#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Utils/Utils.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Interfaces/TilingInterface.h"

/// The first slice inside `loop` among `users`.
template <typename Users>
tensor::ExtractSliceOp sliceIn(Operation *loop, Users users) {
  for (Operation *user : users)
    if (isa<tensor::ExtractSliceOp>(user) && loop->isProperAncestor(user))
      return cast<tensor::ExtractSliceOp>(user);
  return nullptr;
}

/// Whether a loop that starts from `initial` starts from `value`, here or in a loop around it.
bool startsFrom(Value initial, Value value) {
  auto carried = dyn_cast<BlockArgument>(initial);
  auto outer = carried ? dyn_cast<LoopLikeOpInterface>(carried.getOwner()->getParentOp()) : nullptr;
  auto reaches = [&](Value further) { return startsFrom(further, value); };
  return initial == value || (outer && llvm::any_of(outer.getInits(), reaches));
}

/// Replaces `slice` by the tile of a result of `copy` that it stands for, and erases `copy`.
FailureOr<TilingResult> computeSlice(RewriterBase &rewriter, Operation *copy, unsigned result,
                                     tensor::ExtractSliceOp slice) {
  auto tile = cast<TilingInterface>(copy).generateResultTileValue(
      rewriter, result, slice.getMixedOffsets(), slice.getMixedSizes());
  rewriter.eraseOp(copy);
  if (failed(tile))
    return failure();
  auto value = tensor::ExtractSliceOp::rankReduceIfNeeded(
      rewriter, slice.getLoc(), tile->tiledValues.front(), slice.getType().getShape());
  if (failed(value))
    return failure();
  rewriter.replaceOp(slice, *value);
  return tile;
}

/// If ops after a parallel loop use `whole`, has the loop assemble it for them from its tiles.
void returnTiles(RewriterBase &rewriter, scf::ForallOp loop, OpResult whole, Value tile,
                 ArrayRef<OpFoldResult> offsets, ArrayRef<OpFoldResult> sizes) {
  DominanceInfo dominance;
  auto isLater = [&](OpOperand &use) {
    return !loop->isAncestor(use.getOwner()) && dominance.dominates(loop, use.getOwner());
  };
  SmallVector<OpOperand *> later(
      llvm::make_pointer_range(llvm::make_filter_range(whole.getUses(), isLater)));
  if (later.empty())
    return;
  Value initial = cast<linalg::GenericOp>(whole.getOwner()).getTiedOpOperand(whole)->get();
  SmallVector<Value> outputs(loop.getOutputs());
  outputs.push_back(initial);
  rewriter.setInsertionPoint(loop);
  auto wider = scf::ForallOp::create(rewriter, loop.getLoc(), loop.getMixedLowerBound(),
                                     loop.getMixedUpperBound(), loop.getMixedStep(), outputs,
                                     loop.getMapping());
  rewriter.eraseOp(wider.getTerminator());
  rewriter.mergeBlocks(loop.getBody(), wider.getBody(),
                       wider.getBody()->getArguments().drop_back());
  Value shared = wider.getRegionIterArgs().back();
  rewriter.replaceUsesWithIf(
      initial, shared, [&](OpOperand &use) { return wider->isProperAncestor(use.getOwner()); });
  rewriter.setInsertionPointToStart(wider.getTerminator().getBody());
  SmallVector<OpFoldResult> strides(sizes.size(), rewriter.getIndexAttr(1));
  tensor::ParallelInsertSliceOp::create(rewriter, loop.getLoc(), tile, shared, offsets, sizes,
                                        strides);
  for (OpOperand *use : later)
    use->set(wider.getResults().back());
  rewriter.replaceOp(loop, wider.getResults().drop_back());
}

/// Computes a producer in place of a slice of its result in `loop`.
FailureOr<TilingResult> fuseAtSlice(RewriterBase &rewriter, Operation *producer, Operation *loop,
                                    tensor::ExtractSliceOp slice) {
  rewriter.setInsertionPoint(slice);
  Operation *copy = rewriter.clone(*producer);
  // A producer that writes to the tensor that the loop carries writes to the loop's own.
  auto carrier = dyn_cast<LoopLikeOpInterface>(slice->getParentOp());
  if (auto writer = dyn_cast<DestinationStyleOpInterface>(copy); writer && carrier)
    for (OpOperand &destination : writer.getDpsInitsMutable())
      for (auto [initial, carried] : llvm::zip(carrier.getInits(), carrier.getRegionIterArgs()))
        if (startsFrom(initial, producer->getOperand(destination.getOperandNumber())))
          destination.set(carried);
  auto whole = cast<OpResult>(slice.getSource());
  SmallVector<OpFoldResult> offsets = slice.getMixedOffsets(), sizes = slice.getMixedSizes();
  auto tile = computeSlice(rewriter, copy, whole.getResultNumber(), slice);
  if (succeeded(tile) && isa<scf::ForallOp>(loop) && isa<linalg::GenericOp>(producer))
    returnTiles(rewriter, cast<scf::ForallOp>(loop), whole, tile->tiledValues.front(), offsets,
                sizes);
  return tile;
}

/// Computes the initial value of an output of a parallel loop tile by tile, inside the loop.
FailureOr<TilingResult> fuseAtOutput(RewriterBase &rewriter, scf::ForallOp loop, OpOperand &output) {
  auto whole = cast<OpResult>(output.get());
  Value shared = loop.getTiedBlockArgument(&output);
  tensor::ExtractSliceOp slice = sliceIn(loop, shared.getUsers());
  auto writer = dyn_cast<DestinationStyleOpInterface>(whole.getOwner());
  if (!slice || !writer)
    return failure();
  Value initial = writer.getTiedOpOperand(whole)->get();
  IRMapping inLoop;
  inLoop.map(initial, shared);
  rewriter.setInsertionPoint(slice);
  output.set(initial);
  return computeSlice(rewriter, rewriter.clone(*writer, inLoop), whole.getResultNumber(), slice);
}

/// Moves one use of `producer` into `loop`. Returns the ops that now compute it there.
SmallVector<Operation *> fuseOneUse(RewriterBase &rewriter, Operation *producer, Operation *loop) {
  auto uses = producer->getUses();
  auto output = llvm::find_if(uses, [&](OpOperand &use) { return use.getOwner() == loop; });
  FailureOr<TilingResult> tile = failure();
  tensor::ExtractSliceOp slice = sliceIn(loop, producer->getUsers());
  if (isa<TilingInterface>(producer) && slice)
    tile = fuseAtSlice(rewriter, producer, loop, slice);
  else if (isa<TilingInterface>(producer) && isa<scf::ForallOp>(loop) && output != uses.end())
    tile = fuseAtOutput(rewriter, cast<scf::ForallOp>(loop), *output);
  if (succeeded(tile))
    return tile->tiledOps;
  auto inside = llvm::find_if(uses, [&](OpOperand &use) { return loop->isAncestor(use.getOwner()); });
  if (output != uses.end() || inside == uses.end())
    return {};
  rewriter.setInsertionPoint(inside->getOwner());
  Operation *copy = rewriter.clone(*producer);
  inside->set(copy->getResult(cast<OpResult>(inside->get()).getResultNumber()));
  return {copy};
}

/// Computes the producers inside a loop, as far as it uses them. Returns their tiles and the loop.
std::array<Handle, 2> fuseInto(const Handle &producers, const Handle &loop) {
  Handle tiles(loop.tracker);
  Tracker::Ops waiting = producers.ops();
  while (Operation *container = waiting.empty() ? nullptr : onlyOp(loop)) {
    auto usesInside = [&](Operation *producer) {
      return llvm::count_if(producer->getUsers(),
                            [&](Operation *user) { return container->isAncestor(user); });
    };
    auto *next = llvm::find_if(waiting, usesInside);
    bool isLastUse = next != waiting.end() && usesInside(*next) == 1;
    SmallVector<Operation *> made;
    if (next != waiting.end())
      made = fuseOneUse(loop.tracker.rewriter, *next, container);
    if (made.empty())
      loop.tracker.fail("cannot fuse a `" + waiting.front()->getName().getStringRef() + "`");
    tiles.add(made);
    if (isLastUse)
      waiting.erase(next);
  }
  return {tiles, loop};
}

/// Merges a loop into an independent one with the same bounds.
Handle fuseSibling(const Handle &moved, const Handle &staying) {
  Operation *other = onlyOp(staying);
  auto step = [&](RewriterBase &rewriter, LoopLikeOpInterface loop, auto &made) {
    auto like = dyn_cast<LoopLikeOpInterface>(other);
    if (loop->getName() != other->getName() ||
        loop.getLoopLowerBounds() != like.getLoopLowerBounds() ||
        loop.getLoopUpperBounds() != like.getLoopUpperBounds() ||
        loop.getLoopSteps() != like.getLoopSteps())
      return failure();
    if (auto serial = dyn_cast<scf::ForOp>(loop.getOperation()))
      made[0].add(fuseIndependentSiblingForLoops(serial, cast<scf::ForOp>(other), rewriter)
                      .getOperation());
    else
      made[0].add(fuseIndependentSiblingForallLoops(cast<scf::ForallOp>(loop.getOperation()),
                                                    cast<scf::ForallOp>(other), rewriter)
                      .getOperation());
    return success();
  };
  return forEach<LoopLikeOpInterface, 1>(moved, "merge", step)[0];
}
