#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

/// The ops in `scope`, itself included, that `isWanted` accepts. Inner ones come first.
Handle find(const Handle &scope, function_ref<bool(Operation *)> isWanted) {
  Handle found(scope.tracker);
  if (Operation *root = scope.ops().empty() ? nullptr : onlyOp(scope))
    root->walk([&](Operation *op) {
      if (isWanted(op))
        found.add(op);
    });
  return found;
}

/// The ops in `scope` that have an attribute of this name.
Handle findMarked(const Handle &scope, StringRef name) {
  return find(scope, [&](Operation *op) { return op->hasAttr(name); });
}

/// Whether an op has one of these names.
bool isNamed(Operation *op, ArrayRef<StringRef> names) {
  return llvm::is_contained(names, op->getName().getStringRef());
}

/// Whether an op has an attribute that MLIR writes as `text`.
bool hasAttribute(Operation *op, StringRef name, StringRef text) {
  return op->hasAttr(name) && op->getAttr(name) == parseAttribute(text, op->getContext());
}

/// Gives each op an attribute that MLIR writes as `text`.
void annotate(const Handle &targets, StringRef name, StringRef text = "unit") {
  for (Operation *op : targets.ops())
    op->setAttr(name, parseAttribute(text, op->getContext()));
}

/// A handle to each of `count` ops.
template <size_t count>
std::array<Handle, count> split(const Handle &all) {
  auto parts = emptyHandles(all.tracker, std::make_index_sequence<count>());
  Tracker::Ops ops = all.ops();
  if (!ops.empty() && ops.size() != count)
    all.tracker.fail("expected " + Twine(count) + " ops, and found " + Twine(ops.size()));
  for (auto [part, op] : llvm::zip(parts, ops))
    part.add(op);
  return parts;
}

/// One handle to the ops of several.
Handle merge(ArrayRef<Handle> handles) {
  Handle all(handles.front().tracker);
  for (const Handle &handle : handles)
    all.add(handle.ops());
  return all;
}

/// The op that defines one operand of each target.
Handle producerOf(const Handle &targets, unsigned operand) {
  auto step = [&](RewriterBase &, Operation *op, auto &made) {
    Operation *producer =
        operand < op->getNumOperands() ? op->getOperand(operand).getDefiningOp() : nullptr;
    made[0].add(producer);
    return success(producer);
  };
  return forEach<Operation *, 1>(targets, "find a producer of", step)[0];
}

/// The nearest op around each target that has this name, or any if that is empty.
Handle parentOf(const Handle &targets, StringRef name, bool mayLack) {
  auto step = [&](RewriterBase &, Operation *op, auto &made) {
    do
      op = op->getParentOp();
    while (op && !name.empty() && !isNamed(op, name));
    made[0].add(op);
    return success(op || mayLack);
  };
  return forEach<Operation *, 1>(targets, "find the parent of", step)[0];
}
