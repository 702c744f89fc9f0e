#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"
#include "mlir/Dialect/Tensor/Transforms/Transforms.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

/// Adds the canonicalization patterns of all that is loaded.
void populateCanonicalization(RewritePatternSet &patterns) {
  MLIRContext *context = patterns.getContext();
  for (Dialect *dialect : context->getLoadedDialects())
    dialect->getCanonicalizationPatterns(patterns);
  for (RegisteredOperationName name : context->getRegisteredOperations())
    name.getCanonicalizationPatterns(patterns, context);
}

/// Applies the patterns that `populate` adds inside each op, until none matches.
void applyPatterns(const Handle &scopes, function_ref<void(RewritePatternSet &)> populate) {
  auto step = [&](RewriterBase &, Operation *scope, auto &) {
    RewritePatternSet patterns(scope->getContext());
    populate(patterns);
    GreedyRewriteConfig config;
    config.setListener(&scopes.tracker).setMaxIterations(GreedyRewriteConfig::kNoLimit);
    if (scope->hasTrait<OpTrait::IsIsolatedFromAbove>())
      return applyPatternsGreedily(scope, std::move(patterns), config);
    SmallVector<Operation *> inside;
    scope->walk([&](Operation *op) { inside.push_back(op); });
    inside.pop_back();
    return applyOpPatternsGreedily(inside, std::move(patterns), config);
  };
  forEach<Operation *, 0>(scopes, "apply patterns to", step);
}

/// Brings what is inside each op into its canonical form.
void canonicalize(const Handle &scopes) { applyPatterns(scopes, populateCanonicalization); }

/// Merges the ops inside each op that compute the same.
void mergeDuplicates(const Handle &scopes) {
  for (Operation *scope : scopes.ops()) {
    DominanceInfo dominance;
    eliminateCommonSubExpressions(scopes.tracker.rewriter, dominance, scope);
  }
}

/// Erases the ops inside each op that nothing needs.
void eraseUnused(const Handle &scopes) {
  for (Operation *scope : scopes.ops())
    scope->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
      if (op != scope && isOpTriviallyDead(op))
        scopes.tracker.rewriter.eraseOp(op);
    });
}

/// Runs a registered pass on each op.
Handle runPass(const Handle &targets, StringRef name) {
  auto step = [&](RewriterBase &, Operation *op, auto &) {
    PassManager manager(op->getName());
    return success(succeeded(parsePassPipeline(name, manager)) && succeeded(manager.run(op)));
  };
  forEach<Operation *, 0>(targets, "run a pass on", step);
  return targets;
}
