#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/Utils/Utils.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"

/// Splits off the partial last iteration of each loop, or the first. Returns the two loops.
std::array<Handle, 2> peel(const Handle &loops, bool first) {
  auto step = [&](RewriterBase &rewriter, scf::ForOp loop, auto &made) {
    scf::ForOp peeled;
    if (first && failed(scf::peelForLoopFirstIteration(rewriter, loop, peeled)))
      return failure();
    // An option may give a step that divides the loop, and so leaves nothing to split off.
    if (!first)
      static_cast<void>(scf::peelForLoopAndSimplifyBounds(rewriter, loop, peeled));
    made[0].add(loop.getOperation());
    made[1].add(peeled.getOperation());
    return success();
  };
  return forEach<scf::ForOp, 2>(loops, "peel", step);
}

/// Unrolls each loop.
void unroll(const Handle &loops, int64_t factor) {
  forEach<scf::ForOp, 0>(loops, "unroll", [&](RewriterBase &, scf::ForOp loop, auto &) {
    return success(factor > 0 && succeeded(loopUnrollByFactor(loop, factor)));
  });
}

/// Moves what does not change out of each loop.
void hoistInvariants(const Handle &loops) {
  auto step = [](RewriterBase &, LoopLikeOpInterface loop, auto &) {
    moveLoopInvariantCode(loop);
    return success();
  };
  forEach<LoopLikeOpInterface, 0>(loops, "hoist from", step);
}

/// Has each loop carry the part of a tensor that all of its iterations read and write.
void hoistSubsets(const Handle &loops) {
  auto step = [](RewriterBase &rewriter, LoopLikeOpInterface loop, auto &) {
    hoistLoopInvariantSubsets(rewriter, loop);
    return success();
  };
  forEach<LoopLikeOpInterface, 0>(loops, "hoist from", step);
}

/// Replaces each `scf.if` by one of its branches.
void takeBranch(const Handle &conditions, bool otherwise) {
  auto step = [&](RewriterBase &rewriter, scf::IfOp op, auto &) {
    Block *branch = otherwise ? op.elseBlock() : op.thenBlock();
    if (!branch)
      return failure();
    Operation *yield = branch->getTerminator();
    rewriter.inlineBlockBefore(branch, op);
    rewriter.replaceOp(op, yield->getOperands());
    rewriter.eraseOp(yield);
    return success();
  };
  forEach<scf::IfOp, 0>(conditions, "take a branch of", step);
}
