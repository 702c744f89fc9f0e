#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/Transforms/Hoisting.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"

/// Turns each op into vector ops. Given `sizes`, the vectors have those, and are masked.
void vectorize(const Handle &targets, ArrayRef<int64_t> sizes = {}, bool gathers = false) {
  auto step = [&](RewriterBase &rewriter, Operation *op, auto &) {
    SmallVector<bool> scalable(sizes.size(), false);
    if (!linalg::hasVectorizationImpl(op))
      return failure();
    auto vectors = linalg::vectorize(rewriter, op, sizes, scalable, gathers);
    if (succeeded(vectors))
      rewriter.replaceOp(op, vectors->replacements);
    return success(succeeded(vectors));
  };
  forEach<Operation *, 0>(targets, "vectorize", step);
}

/// Splits loops of each op by these sizes, and packs its operands to match.
Handle pack(const Handle &targets, ArrayRef<int64_t> sizes) {
  auto step = [&](RewriterBase &rewriter, linalg::LinalgOp op, auto &made) {
    if (sizes.size() != op.getNumLoops())
      return failure();
    auto packed = linalg::pack(rewriter, op, getAsIndexOpFoldResult(op.getContext(), sizes));
    if (succeeded(packed))
      made[0].add(packed->packedLinalgOp.getOperation());
    return success(succeeded(packed));
  };
  return forEach<linalg::LinalgOp, 1>(targets, "pack", step)[0];
}

/// Reorders the axes of a packed operand of `user`. Returns the new user, pack and unpack.
std::array<Handle, 3> transposePack(const Handle &packs, const Handle &user,
                                    ArrayRef<int64_t> outer, ArrayRef<int64_t> inner) {
  auto step = [&](RewriterBase &rewriter, Operation *op, auto &made) {
    auto structured = dyn_cast_or_null<linalg::LinalgOp>(onlyOp(user));
    auto unpack = dyn_cast<linalg::UnPackOp>(op);
    if (structured && unpack)
      op = structured.getTiedOpOperand(cast<OpResult>(unpack.getSource()))->get().getDefiningOp();
    auto packing = dyn_cast_or_null<linalg::PackOp>(op);
    if (!structured || !packing)
      return failure();
    auto moved = linalg::packTranspose(rewriter, packing, structured, unpack, outer, inner);
    if (failed(moved))
      return failure();
    made[0].add(moved->transposedLinalgOp.getOperation());
    made[1].add(moved->transposedPackOp.getOperation());
    made[2].add(moved->transposedUnPackOp.getOperation());
    return success();
  };
  return forEach<Operation *, 3>(packs, "transpose", step);
}

/// Rewrites each pack as a pad, a reshape and a transposition, and returns those.
std::array<Handle, 3> lowerPack(const Handle &packs, bool padAsInsertion) {
  auto step = [&](RewriterBase &rewriter, linalg::PackOp op, auto &made) {
    auto parts = linalg::lowerPack(rewriter, op, padAsInsertion);
    if (failed(parts))
      return failure();
    made[0].add(parts->padOp.getOperation());
    made[1].add(parts->expandShapeOp.getOperation());
    made[2].add(parts->transposeOp.getOperation());
    return success();
  };
  return forEach<linalg::PackOp, 3>(packs, "lower", step);
}

/// Rewrites each unpack as an empty tensor, a transposition, a reshape and a slice.
std::array<Handle, 4> lowerUnpack(const Handle &unpacks, bool unpadAsSlice) {
  auto step = [&](RewriterBase &rewriter, linalg::UnPackOp op, auto &made) {
    auto parts = linalg::lowerUnPack(rewriter, op, unpadAsSlice);
    if (failed(parts))
      return failure();
    made[0].add(parts->emptyOp.getOperation());
    made[1].add(parts->transposeOp.getOperation());
    made[2].add(parts->collapseShapeOp.getOperation());
    made[3].add(parts->extractSliceOp.getOperation());
    return success();
  };
  return forEach<linalg::UnPackOp, 4>(unpacks, "lower", step);
}

/// Adds an op to a handle if a rewrite has given one.
template <typename Result>
LogicalResult keep(const Handle &handle, FailureOr<Result> result) {
  if (succeeded(result))
    handle.add(static_cast<Operation *>(*result));
  return success(succeeded(result));
}

/// Rewrites each op as a `linalg.generic`.
Handle generalize(const Handle &targets) {
  auto step = [](RewriterBase &rewriter, linalg::LinalgOp op, auto &made) {
    auto generic = dyn_cast<linalg::GenericOp>(op.getOperation());
    return keep(made[0], generic ? generic : linalg::generalizeNamedOp(rewriter, op));
  };
  return forEach<linalg::LinalgOp, 1>(targets, "generalize", step)[0];
}

/// Puts the loops of each op in this order.
Handle interchange(const Handle &targets, ArrayRef<unsigned> order) {
  auto step = [&](RewriterBase &rewriter, linalg::GenericOp op, auto &made) {
    return keep(made[0], order.empty() ? op : linalg::interchangeGenericOp(rewriter, op, order));
  };
  return forEach<linalg::GenericOp, 1>(targets, "reorder", step)[0];
}

/// Has each matrix product read a transposed copy of its left or its right input.
Handle transposeMatmul(const Handle &targets, bool left) {
  auto step = [&](RewriterBase &rewriter, Operation *op, auto &made) {
    if (auto batch = dyn_cast<linalg::BatchMatmulOp>(op))
      return keep(made[0], linalg::transposeBatchMatmul(rewriter, batch, left));
    auto single = dyn_cast<linalg::MatmulOp>(op);
    return single ? keep(made[0], linalg::transposeMatmul(rewriter, single, left)) : failure();
  };
  return forEach<Operation *, 1>(targets, "transpose an input of", step)[0];
}

/// Replaces each convolution by three transforms around a batch of matrix products.
Handle winograd(const Handle &targets, unsigned fmr) {
  auto step = [&](RewriterBase &rewriter, linalg::Conv2DNhwcFhwcOp op, auto &made) {
    return keep(made[0], linalg::winogradConv2D(rewriter, op, linalg::WinogradConv2DFmr(fmr)));
  };
  return forEach<linalg::Conv2DNhwcFhwcOp, 1>(targets, "transform", step)[0];
}

/// Replaces each op, such as a softmax, by the structured ops that it stands for.
Handle decompose(const Handle &targets) {
  auto step = [](RewriterBase &rewriter, linalg::AggregatedOpInterface op, auto &made) {
    auto results = op.decomposeOperation(rewriter);
    if (failed(results))
      return failure();
    rewriter.replaceOp(op, *results);
    for (Value result : *results)
      made[0].add(result.getDefiningOp());
    return success();
  };
  return forEach<linalg::AggregatedOpInterface, 1>(targets, "decompose", step)[0];
}

/// Rewrites each pad as a fill and an insertion.
Handle unpad(const Handle &pads) {
  auto step = [](RewriterBase &rewriter, tensor::PadOp op, auto &made) {
    return keep(made[0], linalg::rewriteInDestinationPassingStyle(rewriter, op));
  };
  return forEach<tensor::PadOp, 1>(pads, "rewrite", step)[0];
}

/// Gives one result of each op a buffer of its own, which fusion does not look behind.
void promote(const Handle &targets, unsigned position) {
  auto step = [&](RewriterBase &rewriter, Operation *op, auto &) {
    Value result = op->getResult(position);
    auto type = cast<RankedTensorType>(result.getType());
    SmallVector<OpOperand *> uses(llvm::make_pointer_range(result.getUses()));
    bool isRead = llvm::any_of(uses, [](OpOperand *use) {
      auto user = dyn_cast<linalg::LinalgOp>(use->getOwner());
      return !user || !user.getMatchingBlockArgument(use).use_empty();
    });
    rewriter.setInsertionPointAfter(op);
    SmallVector<Value> sizes = tensor::createDynamicDimValues(rewriter, op->getLoc(), result);
    Value buffer = bufferization::AllocTensorOp::create(rewriter, op->getLoc(), type, sizes);
    if (isRead)
      buffer = bufferization::MaterializeInDestinationOp::create(rewriter, op->getLoc(), result,
                                                                 buffer)
                   .getResult();
    for (OpOperand *use : uses)
      use->set(buffer);
    return success();
  };
  forEach<Operation *, 0>(targets, "promote a result of", step);
}

/// Keeps vectors in registers that the loops of a function would store and load again.
Handle hoistTransfers(const Handle &functions, bool onlyIfLoopsRun) {
  for (Operation *function : functions.ops())
    linalg::hoistRedundantVectorTransfers(function, onlyIfLoopsRun);
  return functions;
}
