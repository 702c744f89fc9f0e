// What LLVM knows of a named CPU. Its C API describes only the host.

#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>

#include <cstring>
#include <memory>
#include <string>

// The features as "+a,+b", to be freed with LLVMDisposeMessage, or null if the triple has no such
// CPU.
extern "C" char *sched_cpu_features(const char *tripleName, const char *name) {
  const llvm::Triple triple(tripleName);
  std::string text;
  const llvm::Target *target = llvm::TargetRegistry::lookupTarget(triple, text);
  using Info = std::unique_ptr<llvm::MCSubtargetInfo>;
  if (target == nullptr ||
      !Info(target->createMCSubtargetInfo(triple, "", ""))->isCPUStringValid(name))
    return nullptr;
  const Info info(target->createMCSubtargetInfo(triple, name, ""));
  for (const llvm::SubtargetFeatureKV &feature : info->getEnabledProcessorFeatures())
    text.append(text.empty() ? "+" : ",+").append(feature.Key);
  return strdup(text.c_str());
}
