#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/Utils/Utils.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Interfaces/CastInterfaces.h"
#include <array>
#include <memory>

/// The op of the same kind that takes the place of `op`, behind any casts and reshapes.
Operation *successorOf(Operation *op, ValueRange values) {
  Operation *next = values.empty() ? nullptr : values.front().getDefiningOp();
  if (!next || llvm::any_of(values, [&](Value value) { return value.getDefiningOp() != next; }))
    return nullptr;
  if (!isa<CastOpInterface>(next) &&
      (next->getName() == op->getName() || next->hasTrait<OpTrait::ConstantLike>()))
    return next;
  auto extract = dyn_cast<tensor::ExtractSliceOp>(next);
  auto insert = dyn_cast<tensor::InsertSliceOp>(next);
  bool onlyReshapes =
      isa<CastOpInterface, tensor::ExpandShapeOp, tensor::CollapseShapeOp, tensor::ReshapeOp>(next) ||
      (extract && tensor::isCastLikeExtractSliceOp(extract)) ||
      (insert && tensor::isCastLikeInsertSliceOp(insert));
  return onlyReshapes ? successorOf(op, next->getOperands().take_front()) : nullptr;
}

/// Keeps lists of ops up to date through the rewrites of its rewriter, and remembers the first
/// step that failed. Steps after that do nothing.
class Tracker : public RewriterBase::Listener {
public:
  using Ops = SmallVector<Operation *, 2>;

  explicit Tracker(MLIRContext *context) : rewriter(context, this) {}

  void follow(Operation *op, const std::shared_ptr<Ops> &list) { lists[op].push_back(list); }

  void fail(const Twine &why) {
    if (failure.empty())
      failure = why.str();
  }

  IRRewriter rewriter;
  std::string failure;

private:
  using RewriterBase::Listener::notifyOperationReplaced;

  void notifyOperationErased(Operation *op) override { redirect(op, nullptr); }

  void notifyOperationReplaced(Operation *op, ValueRange values) override {
    if (lists.contains(op))
      redirect(op, successorOf(op, values));
  }

  void redirect(Operation *op, Operation *successor) {
    auto holders = lists.lookup(op);
    lists.erase(op);
    for (const std::weak_ptr<Ops> &holder : holders) {
      std::shared_ptr<Ops> list = holder.lock();
      if (!list)
        continue;
      std::replace(list->begin(), list->end(), op, successor);
      if (successor)
        follow(successor, list);
    }
  }

  DenseMap<Operation *, SmallVector<std::weak_ptr<Ops>, 2>> lists;
};

/// A list of ops. One that is replaced gives way to its successor, and one that is erased leaves.
class Handle {
public:
  Handle(Tracker &tracker, ArrayRef<Operation *> ops = {})
      : tracker(tracker), list(std::make_shared<Tracker::Ops>()) {
    add(ops);
  }

  void add(ArrayRef<Operation *> ops) const {
    for (Operation *op : llvm::make_filter_range(ops, [](Operation *op) { return op; })) {
      list->push_back(op);
      tracker.follow(op, list);
    }
  }

  Tracker::Ops ops() const {
    if (!tracker.failure.empty())
      return {};
    return llvm::filter_to_vector<2>(*list, [](Operation *op) { return op; });
  }

  /// A handle to each of the ops.
  std::vector<Handle> each() const {
    std::vector<Handle> handles;
    for (Operation *op : ops())
      handles.emplace_back(tracker, op);
    return handles;
  }

  Tracker &tracker;

private:
  std::shared_ptr<Tracker::Ops> list;
};

/// Several handles to nothing yet.
template <size_t... positions>
auto emptyHandles(Tracker &tracker, std::index_sequence<positions...>) {
  return std::array<Handle, sizeof...(positions)>{(static_cast<void>(positions), Handle(tracker))...};
}

/// Calls `step(rewriter, op, made)` for each target, which must be an `OpType`. The step adds what
/// it makes to the `count` handles in `made`. `verb` is for the message if it fails.
template <typename OpType, size_t count, typename Step>
std::array<Handle, count> forEach(const Handle &targets, StringRef verb, Step step) {
  Tracker &tracker = targets.tracker;
  std::array<Handle, count> made = emptyHandles(tracker, std::make_index_sequence<count>());
  for (Operation *target : targets.ops()) {
    StringRef name = target->getName().getStringRef();
    if (target->getBlock())
      tracker.rewriter.setInsertionPoint(target);
    OpType op = nullptr;
    if constexpr (std::is_same_v<OpType, Operation *>)
      op = target;
    else
      op = dyn_cast<OpType>(target);
    if (!op || failed(step(tracker.rewriter, op, made))) {
      tracker.fail("cannot " + verb + " a `" + name + "`");
      break;
    }
  }
  return made;
}

/// The op of a handle that must have just one.
Operation *onlyOp(const Handle &handle) {
  Tracker::Ops ops = handle.ops();
  if (ops.size() == 1)
    return ops.front();
  handle.tracker.fail("a step needs one op, and gets " + Twine(ops.size()));
  return nullptr;
}
