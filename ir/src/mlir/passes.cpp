// A pass whose work is a Rust function. MLIR's C API can make one, but not register it by name.

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassRegistry.h"

using namespace mlir;

// What Rust knows of a pass. It lives as long as the process.
struct SchedPass {
  MlirStringRef name;
  MlirStringRef summary;
  bool (*run)(const SchedPass *pass, MlirOperation op, MlirStringRef options);
};

namespace {
class RustPass : public Pass {
public:
  explicit RustPass(const SchedPass *pass) : Pass(TypeID::getFromOpaquePointer(pass)), pass(pass) {}

  StringRef getName() const override { return unwrap(pass->name); }
  StringRef getArgument() const override { return unwrap(pass->name); }
  StringRef getDescription() const override { return unwrap(pass->summary); }
  bool canScheduleOn(RegisteredOperationName /*name*/) const override { return true; }
  std::unique_ptr<Pass> clonePass() const override { return std::make_unique<RustPass>(*this); }

  // Rust reads the options when the pass runs.
  LogicalResult initializeOptions(StringRef text,
                                  function_ref<LogicalResult(const Twine &)> /*fail*/) override {
    options = text.str();
    return success();
  }

  void runOnOperation() override {
    if (!pass->run(pass, wrap(getOperation()), wrap(StringRef(options))))
      signalPassFailure();
  }

private:
  const SchedPass *pass;
  std::string options;
};
} // namespace

extern "C" void schedRegisterPass(const SchedPass *pass) {
  registerPass([pass] { return std::make_unique<RustPass>(pass); });
}
