// Two functions of MLIR whose cost grows with the whole function, and that some rewrites call for
// each op. The `sched` binary is linked with `--wrap` for both, which sends MLIR's calls here.

#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Operation.h"

using namespace mlir;

// Diagnostic::operator<<(Operation &) verifies the function and numbers all of its values.
// `fuse_into_containing_op` does that twice for each producer, for a message that it then drops.
Diagnostic &describeOp(Diagnostic *diagnostic,
                       Operation &op) asm("__wrap__ZN4mlir10DiagnosticlsERNS_9OperationE");
Diagnostic &describeOp(Diagnostic *diagnostic, Operation &op) {
  return *diagnostic << "`" << op.getName() << "`";
}

// Operation::isBeforeInBlock renumbers the block after insertions. Most pairs are close together.
bool isBeforeByNumber(Operation *op,
                      Operation *other) asm("__real__ZN4mlir9Operation15isBeforeInBlockEPS0_");
bool isBefore(Operation *op,
              Operation *other) asm("__wrap__ZN4mlir9Operation15isBeforeInBlockEPS0_");
bool isBefore(Operation *op, Operation *other) {
  constexpr int reach = 16;
  if (op->getBlock()->isOpOrderValid() && op->hasValidOrder() && other->hasValidOrder())
    return isBeforeByNumber(op, other);
  Operation *ahead = op;
  Operation *behind = op;
  for (int distance = 0; distance < reach; ++distance) {
    ahead = ahead->getNextNode();
    if (behind == other || ahead == nullptr)
      return false;
    behind = behind->getPrevNode();
    if (ahead == other || behind == nullptr)
      return true;
  }
  return isBeforeByNumber(op, other);
}
