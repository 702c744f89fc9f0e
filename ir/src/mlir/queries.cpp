// Questions about IR that MLIR's C API cannot ask. Wrapped by queries.rs.

#include "bridge.h"

#include "mlir/Analysis/Presburger/Simplex.h"
#include "mlir/Analysis/Presburger/Utils.h"
#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Transform/IR/Utils.h"
#include "mlir/Dialect/Transform/Interfaces/MatchInterfaces.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/Interfaces/TilingInterface.h"
#include "mlir/Interfaces/ValueBoundsOpInterface.h"
#include "mlir/Parser/Parser.h"

using namespace mlir;

namespace {
// In the order of the Rust enums of the same names.
enum class Trait : uint8_t {
  Isolated,
  Pure,
  Transform,
  Matcher,
  RepeatsHandles,
  Recursive,
  Rewrites,
  Tileable,
  Commutative
};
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

// Takes an op out of the IR, and leaves it allocated.
void schedUnlink(MlirOperation op) {
  unwrap(op)->dropAllReferences();
  unwrap(op)->remove();
}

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
  case Trait::Rewrites:
    return isa<transform::TransformOpInterface>(op) &&
           transform::doesModifyPayload(cast<transform::TransformOpInterface>(op));
  case Trait::Tileable:
    return isa<TilingInterface>(op);
  case Trait::Commutative:
    return op->hasTrait<OpTrait::IsCommutative>();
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

// The operand that a result of a destination-style op starts from, or null.
MlirValue schedTiedInit(MlirValue wrapped) {
  auto result = cast<OpResult>(unwrap(wrapped));
  auto op = dyn_cast<DestinationStyleOpInterface>(result.getOwner());
  return wrap(op && op.hasPureTensorSemantics() ? op.getTiedOpOperand(result)->get() : Value());
}

// Runs the verifier of one op, without the dominance check, whose cost grows with the function.
bool schedVerifyOne(MlirOperation wrapped) {
  Operation *op = unwrap(wrapped);
  return succeeded(op->getName().verifyInvariants(op)) &&
         succeeded(op->getName().verifyRegionInvariants(op));
}

// What the one result of `op` is if its operands are these constants, or null.
MlirAttribute schedFold(MlirOperation op, const MlirAttribute *operands, size_t count) {
  // Folding may change the op.
  const OwningOpRef<Operation *> copy(unwrap(op)->clone());
  SmallVector<OpFoldResult> results;
  const auto constants = llvm::map_to_vector(ArrayRef(operands, count),
                                             [](MlirAttribute operand) { return unwrap(operand); });
  if (failed((*copy)->fold(constants, results)) || results.size() != 1)
    return {nullptr};
  if (auto attribute = dyn_cast<Attribute>(results[0]))
    return wrap(attribute);
  for (auto [operand, constant] : llvm::zip(unwrap(op)->getOperands(), constants))
    if (operand == cast<Value>(results[0]))
      return wrap(constant);
  return {nullptr};
}

// Lists the names of the ops of a dialect, as string attributes. False if there is no such dialect.
bool schedOpNames(MlirContext context, MlirStringRef dialect, SchedList out) {
  if (unwrap(context)->getOrLoadDialect(unwrap(dialect)) == nullptr)
    return false;
  for (const RegisteredOperationName name : unwrap(context)->getRegisteredOperations())
    if (name.getDialectNamespace() == unwrap(dialect))
      out.push(0, name.getIdentifier().getAsOpaquePointer());
  return true;
}

// The stored elements of a constant. Empty for a splat, and for a resource that the file lacks.
MlirStringRef schedDenseBytes(MlirAttribute attribute) {
  ArrayRef<char> bytes;
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(unwrap(attribute)))
    bytes = resource.getData();
  else if (auto dense = dyn_cast<DenseIntOrFPElementsAttr>(unwrap(attribute)))
    bytes = dense.isSplat() ? ArrayRef<char>() : dense.getRawData();
  return {bytes.data(), bytes.size()};
}

// Whether integers exist that make each row's sum zero or more. A row ends with its constant.
bool schedHasIntegerSolution(const int64_t *rows, size_t count, size_t width) {
  // Cutting planes are many times quicker here than the basis reduction of `isIntegerEmpty`.
  presburger::LexSimplex set(width - 1);
  for (size_t row = 0; row < count; ++row)
    set.addInequality(presburger::getDynamicAPIntVec(ArrayRef(rows + row * width, width)));
  return !set.findIntegerLexMin().isEmpty();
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
