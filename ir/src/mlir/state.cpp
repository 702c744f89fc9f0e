// Lets Rust step through a schedule: the C API can only run one whole. Wrapped by state.rs.
//
// MLIR keeps much of TransformState private to its own interpreter loop. Rust takes the place of
// that loop, so this file is compiled with -fno-access-control.

#include "bridge.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.h"

using namespace mlir;
using transform::TransformOpInterface;
using transform::TransformState;

namespace {
// In the order of the Rust enums `Kind` and `Status`.
enum class Kind : uint8_t { Op, Value, Param };
enum class Status : uint8_t { Done, Silenceable, Definite };

Kind kindOf(Value handle) {
  if (isa<transform::TransformHandleTypeInterface>(handle.getType()))
    return Kind::Op;
  return isa<transform::TransformValueHandleTypeInterface>(handle.getType()) ? Kind::Value
                                                                             : Kind::Param;
}

void pushAll(const SchedList &out, ArrayRef<Value> values) {
  for (const Value value : values)
    out.push(0, value.getAsOpaquePointer());
}

// Whether `user` has had its turn by the time that `current` runs.
bool isPast(Operation *user, Operation *current) {
  Operation *beside = current->getBlock()->findAncestorOpInBlock(*user);
  return user == current || (beside != nullptr && beside->isBeforeInBlock(current));
}

// Updates handles as MLIR's listener does, and keeps the reason that a rewrite gives for giving up.
struct Listener : transform::ErrorCheckingTrackingListener {
  Listener(TransformState &state, TransformOpInterface step)
      : ErrorCheckingTrackingListener(state, step, configure(state)) {}

  static transform::TrackingListenerConfig configure(TransformState &state) {
    transform::TrackingListenerConfig config;
    config.skipHandleFn = [&state](Value handle) {
      auto scope = llvm::find_if(state.regionStack, [&](TransformState::RegionScope *open) {
        return open->region == handle.getParentRegion();
      });
      Operation *current = (*scope)->currentTransform;
      return current != nullptr && llvm::all_of(handle.getUsers(), [&](Operation *user) {
               return isPast(user, current);
             });
    };
    return config;
  }

  void notifyMatchFailure(Location location, function_ref<void(Diagnostic &)> explain) override {
    reason.emplace(location, DiagnosticSeverity::Remark);
    explain(*reason);
  }

  std::optional<Diagnostic> reason;
};
} // namespace

extern "C" {

TransformState *schedStateCreate(MlirOperation entry, MlirOperation root) {
  transform::TransformOptions options;
  options.enableExpensiveChecks(false);
  return new TransformState(unwrap(entry)->getParentRegion(), unwrap(root), {}, options);
}

void schedStateDestroy(TransformState *state) { delete state; }

void schedStateEnter(TransformState *state, MlirBlock block) {
  // The scope puts itself on the state's stack, from where schedStateLeave deletes it.
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks)
  new TransformState::RegionScope(*state, *unwrap(block)->getParent());
}

void schedStateLeave(TransformState *state) { delete state->regionStack.back(); }

// Tells the tracking listener which op is running, so that it knows which handles are still needed.
void schedStateSetCurrent(TransformState *state, MlirOperation op) {
  state->regionStack.back()->currentTransform = cast<TransformOpInterface>(unwrap(op));
}

Kind schedHandleKind(MlirValue handle) { return kindOf(unwrap(handle)); }

void schedStateGet(TransformState *state, MlirValue wrapped, SchedList out) {
  const Value handle = unwrap(wrapped);
  const TransformState::Mappings &mappings = state->getMapping(handle, true);
  switch (kindOf(handle)) {
  case Kind::Op:
    for (const Operation *op : mappings.direct.lookup(handle))
      if (op != nullptr)
        out.push(0, op);
    return;
  case Kind::Value:
    pushAll(out, mappings.values.lookup(handle));
    return;
  case Kind::Param:
    for (const Attribute attribute : mappings.params.lookup(handle))
      out.push(0, attribute.getAsOpaquePointer());
  }
}

// `entities` are of the handle's kind. Fails, with a diagnostic, if the handle's type rejects them.
bool schedStateSet(TransformState *state, MlirValue wrapped, void *const *entities, size_t count) {
  const Value handle = unwrap(wrapped);
  const ArrayRef<void *> list(entities, count);
  switch (kindOf(handle)) {
  case Kind::Op:
    return succeeded(state->setPayloadOps(
        handle, llvm::map_to_vector(list, [](void *op) { return static_cast<Operation *>(op); })));
  case Kind::Value:
    return succeeded(
        state->setPayloadValues(handle, llvm::map_to_vector(list, Value::getFromOpaquePointer)));
  case Kind::Param:
    return succeeded(
        state->setParams(handle, llvm::map_to_vector(list, Attribute::getFromOpaquePointer)));
  }
  return false;
}

// Drops an op handle without looking at the ops, which may be gone.
void schedStateForget(TransformState *state, MlirValue handle) {
  if (kindOf(unwrap(handle)) == Kind::Op)
    state->forgetMapping(unwrap(handle), {});
}

void schedStateHandlesOf(TransformState *state, Kind kind, void *entity, bool inCallers,
                         SchedList out) {
  SmallVector<Value> handles;
  if (kind == Kind::Op)
    (void)state->getHandlesForPayloadOp(static_cast<Operation *>(entity), handles, inCallers);
  else if (kind == Kind::Value)
    (void)state->getHandlesForPayloadValue(Value::getFromOpaquePointer(entity), handles, inCallers);
  pushAll(out, handles);
}

// Runs MLIR's own implementation of `op`, and binds its results. The diagnostics of a failure go to
// the handler, and `reason` gets the rewriter's last complaint, which MLIR would drop.
Status schedStateApply(TransformState *state, MlirOperation op, MlirStringCallback reason,
                       void *reasonData) {
  auto step = cast<TransformOpInterface>(unwrap(op));
  Listener listener(*state, step);
  transform::TransformRewriter rewriter(step.getContext(), &listener);
  transform::TransformResults results(step->getNumResults());
  DiagnosedSilenceableFailure outcome = step.apply(rewriter, results, *state);
  state->compactOpHandles();

  DiagnosedSilenceableFailure tracking = listener.checkAndResetError();
  if (outcome.succeeded() && step->hasTrait<transform::ReportTrackingListenerFailuresOpTrait>() &&
      !step->hasAttr(
          transform::FindPayloadReplacementOpInterface::kSilenceTrackingFailuresAttrName))
    outcome = std::move(tracking);
  else
    (void)tracking.silence();

  const bool silenceable = outcome.isSilenceableFailure();
  const bool done = succeeded(outcome.checkAndReport());
  if (!done && listener.reason)
    reason(wrap(listener.reason->str()), reasonData);
  if (!done && !silenceable)
    return Status::Definite;
  if (silenceable)
    results.setRemainingToEmpty(step);
  if (failed(state->updateStateFromResults(results, step->getResults())))
    return Status::Definite;
  return done ? Status::Done : Status::Silenceable;
}

// Turns on MLIR's own handle checks, for an op whose region MLIR walks by itself.
void schedStateCheckHandles(TransformState *state, bool enabled) {
  const_cast<transform::TransformOptions &>(state->getOptions()).enableExpensiveChecks(enabled);
}

// Puts the detached `clone` in the place of `original`, and lets handles follow.
void schedStateReplace(TransformState *state, MlirOperation step, MlirOperation original,
                       MlirOperation clone) {
  transform::TrackingListener listener(*state, cast<TransformOpInterface>(unwrap(step)));
  IRRewriter rewriter(unwrap(step)->getContext(), &listener);
  Operation *old = unwrap(original);
  old->getBlock()->getOperations().insert(old->getIterator(), unwrap(clone));
  rewriter.replaceOp(old, unwrap(clone)->getResults());
}

void schedConsumedOperands(MlirOperation op, SchedList out) {
  for (OpOperand *operand : cast<TransformOpInterface>(unwrap(op)).getConsumedHandleOpOperands())
    out.push(operand->getOperandNumber(), nullptr);
}
}
