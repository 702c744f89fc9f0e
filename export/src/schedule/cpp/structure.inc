#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"

/// A line for a function's type, and one for each op in it: its operands by number, its attributes
/// and its types. Constants and empty tensors have no line, and are operand `_`
/// unless they are indices.
std::vector<std::string> describe(func::FuncOp function) {
  DenseMap<const void *, std::string> printed;
  auto print = [&](auto entity) -> const std::string & {
    auto [entry, isNew] = printed.try_emplace(entity.getAsOpaquePointer());
    if (isNew)
      llvm::raw_string_ostream(entry->second) << entity;
    return entry->second;
  };
  std::vector<std::string> lines = {print(function.getFunctionType())};
  DenseMap<Value, size_t> numbers;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<arith::ConstantOp, tensor::EmptyOp>(op))
      return;
    std::string line = op->getName().getStringRef().str();
    for (Value operand : op->getOperands())
      if (auto constant = operand.getDefiningOp<arith::ConstantIndexOp>())
        line += " " + std::to_string(constant.value());
      else
        line += numbers.contains(operand) ? " %" + std::to_string(numbers[operand]) : " _";
    for (NamedAttribute attribute : op->getAttrDictionary())
      if (StringRef name = attribute.getName(); !name.contains('.') && name != "operandSegmentSizes")
        line += " " + name.str() + "=" + print(attribute.getValue());
    for (Value result : op->getResults()) {
      line += " : " + print(result.getType());
      numbers.try_emplace(result, numbers.size());
    }
    for (Region &region : op->getRegions())
      for (Block &block : region)
        for (Value argument : block.getArguments())
          numbers.try_emplace(argument, numbers.size());
    if (op != function)
      lines.push_back(std::move(line));
  });
  return lines;
}

/// The description of the function in `text`. It is empty if `host` lacks a dialect of that
/// function, and so can hold none like it. A running pass must not load dialects into its own
/// context, so the text is parsed in another.
std::vector<std::string> describeText(ArrayRef<const char *> text, MLIRContext &host) {
  MLIRContext context(host.getDialectRegistry(), MLIRContext::Threading::DISABLED);
  context.allowUnregisteredDialects(host.allowsUnregisteredDialects());
  ScopedDiagnosticHandler silence(&context, [](Diagnostic &) { return success(); });
  // The text lacks the symbols that the function refers to, so it would not verify.
  ParserConfig config(&context, /*verifyAfterParse=*/false);
  Block parsed;
  if (failed(parseSourceString(llvm::join(text, "\n"), &parsed, config)))
    return {};
  return describe(cast<func::FuncOp>(parsed.front()));
}

/// A function that a schedule was made for.
struct Case {
  StringRef name;
  ArrayRef<const char *> text;
  std::function<void(const Handle &)> schedule;
  std::vector<std::string> structure = {};
};

/// Runs the schedule of a case on a copy of `function`, which takes its place if all steps succeed.
void scheduleCopy(func::FuncOp function, const Case &chosen, StringRef pass) {
  OwningOpRef<ModuleOp> scratch = ModuleOp::create(function.getLoc());
  func::FuncOp copy = function.clone();
  copy.setName(chosen.name);
  scratch->push_back(copy);
  Tracker tracker(function.getContext());
  chosen.schedule(Handle(tracker, scratch->getOperation()));
  if (!tracker.failure.empty()) {
    emitWarning(function.getLoc()) << pass << " leaves @" << function.getName()
                                   << " as it is: " << tracker.failure;
    return;
  }
  copy.setName(function.getName());
  function->setAttrs(copy->getAttrDictionary());
  function.getBody().takeBody(copy.getBody());
}

/// Schedules each function that has the structure of a case, and says of the others how they differ
/// from the nearest.
void scheduleMatching(ModuleOp module, MutableArrayRef<Case> cases, StringRef pass) {
  for (Case &one : cases)
    one.structure = describeText(one.text, *module.getContext());
  for (auto function : module.getOps<func::FuncOp>()) {
    if (function.isDeclaration())
      continue;
    std::vector<std::string> lines = describe(function);
    auto agreeing = [&](const Case &one) {
      auto ends = std::mismatch(lines.begin(), lines.end(), one.structure.begin(), one.structure.end());
      return static_cast<size_t>(ends.first - lines.begin());
    };
    // Of cases that fit alike, the one with the function's name wins.
    auto fit = [&](const Case &one) {
      return std::tuple(agreeing(one), one.structure.size() == lines.size(),
                        one.name == function.getName());
    };
    const Case &nearest =
        *llvm::max_element(cases, [&](const Case &a, const Case &b) { return fit(a) < fit(b); });
    size_t same = agreeing(nearest);
    if (same == lines.size() && same == nearest.structure.size()) {
      scheduleCopy(function, nearest, pass);
      continue;
    }
    emitRemark(function.getLoc())
        << pass << " leaves @" << function.getName() << " as it is: it has `"
        << (same < lines.size() ? lines[same] : "no more") << "` where @" << nearest.name
        << ", which the schedule is for, has `"
        << (same < nearest.structure.size() ? nearest.structure[same] : "no more") << "`";
  }
}
