// Questions about IR that MLIR's C API cannot ask. Wrapped by queries.rs.

#include "bridge.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Transform/IR/Utils.h"
#include "mlir/Dialect/Transform/Interfaces/MatchInterfaces.h"
#include "mlir/Interfaces/ValueBoundsOpInterface.h"
#include "mlir/Parser/Parser.h"

using namespace mlir;

namespace {
// In the order of the Rust enums of the same names.
enum class Trait : uint8_t { Isolated, Pure, Transform, Matcher, RepeatsHandles, Recursive };
enum class Effect : uint8_t { Read, Write, Allocate, Free };

Effect classify(const MemoryEffects::Effect *effect) {
  if (isa<MemoryEffects::Read>(effect))
    return Effect::Read;
  if (isa<MemoryEffects::Write>(effect))
    return Effect::Write;
  return isa<MemoryEffects::Allocate>(effect) ? Effect::Allocate : Effect::Free;
}
} // namespace

extern "C" {

// Unlike mlirModuleCreateParse, gives locations the file's name. `text` is followed by a zero byte.
MlirOperation schedParse(MlirContext context, MlirStringRef text, MlirStringRef name) {
  const ParserConfig config(unwrap(context));
  ModuleOp module = parseSourceString<ModuleOp>(unwrap(text), config, unwrap(name)).release();
  return wrap(module.getOperation());
}

void schedOmitOpsFromDiagnostics(MlirContext context) {
  unwrap(context)->printOpOnDiagnostic(false);
}

// Takes ownership of `library`.
bool schedMergeSymbols(MlirOperation target, MlirOperation library) {
  return succeeded(transform::detail::mergeSymbolsInto(unwrap(target),
                                                       OwningOpRef<Operation *>(unwrap(library))));
}

MlirOperation schedLookupSymbol(MlirOperation from, MlirAttribute symbol) {
  auto reference = dyn_cast<SymbolRefAttr>(unwrap(symbol));
  return wrap(reference ? SymbolTable::lookupNearestSymbolFrom(unwrap(from), reference) : nullptr);
}

bool schedHasTrait(MlirOperation wrapped, Trait trait) {
  Operation *op = unwrap(wrapped);
  switch (trait) {
  case Trait::Isolated:
    return op->hasTrait<OpTrait::IsIsolatedFromAbove>();
  case Trait::Pure:
    return isMemoryEffectFree(op);
  case Trait::Transform:
    return isa<transform::TransformOpInterface>(op);
  case Trait::Matcher:
    return isa<transform::MatchOpInterface>(op);
  case Trait::RepeatsHandles:
    return isa<transform::TransformOpInterface>(op) &&
           cast<transform::TransformOpInterface>(op).allowsRepeatedHandleOperands();
  case Trait::Recursive:
    return op->hasTrait<OpTrait::HasRecursiveMemoryEffects>();
  }
  return false;
}

// Lists the op's own effects with the values they are on. False if the op does not declare them.
bool schedEffects(MlirOperation op, SchedList out) {
  auto interface = dyn_cast<MemoryEffectOpInterface>(unwrap(op));
  if (!interface)
    return false;
  SmallVector<MemoryEffects::EffectInstance> effects;
  interface.getEffects(effects);
  for (const MemoryEffects::EffectInstance &effect : effects)
    out.push(static_cast<int64_t>(classify(effect.getEffect())),
             effect.getValue().getAsOpaquePointer());
  return true;
}

// Returns the indexing maps of a structured op, or null, and lists which loops reduce.
MlirAttribute schedStructure(MlirOperation op, SchedList reductions, int64_t *inputCount) {
  auto structured = dyn_cast<linalg::LinalgOp>(unwrap(op));
  if (!structured)
    return {nullptr};
  for (const utils::IteratorType type : structured.getIteratorTypesArray())
    reductions.push(type == utils::IteratorType::reduction ? 1 : 0, nullptr);
  *inputCount = structured.getNumDpsInputs();
  SmallVector<Attribute> maps;
  for (const AffineMap map : structured.getIndexingMapsArray())
    maps.push_back(AffineMapAttr::get(map));
  return wrap(ArrayAttr::get(structured->getContext(), maps));
}

MlirAttribute schedDenseElement(MlirAttribute dense, int64_t index) {
  return wrap(cast<DenseElementsAttr>(unwrap(dense)).getValues<Attribute>()[index]);
}

// The closed upper bound of an index, or of one size of a shaped value if `axis` is not negative.
bool schedUpperBound(MlirValue value, int64_t axis, int64_t *bound) {
  using Bounds = ValueBoundsConstraintSet;
  const Bounds::Variable variable(unwrap(value),
                                  axis < 0 ? std::nullopt : std::optional<int64_t>(axis));
  const std::optional<int64_t> found =
      Bounds::computeConstantBound(presburger::BoundType::UB, variable, nullptr, true);
  *bound = found.value_or(0);
  return found.has_value();
}
}
