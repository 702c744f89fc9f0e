//! Turns a failed `cf.assert` of the payload into a status, where MLIR would print a message and abort the process.
//!
//! ```text
//! llvm.call @puts(%message)
//! llvm.call @abort()           =>    llvm.return 5
//! llvm.unreachable
//! ```

use crate::entry;
use crate::status::Status;
use sched_ir::{Attr, Builder, Module, Op, Type, ops};

/// Runs on the LLVM dialect. An assertion that threads check still aborts, as they cannot leave their region.
pub(crate) fn return_status(module: &Module) {
    let Some(kernel) = entry::find(module) else { return };
    let calls = |op: &Op, name: &str| op.is(ops::LLVM_CALL) && op.text("callee") == Some(name);
    for block in kernel.blocks() {
        let ops = block.ops();
        let [.., abort, end] = ops[..] else { continue };
        if !calls(&abort, "abort") || !end.is(ops::LLVM_UNREACHABLE) {
            continue;
        }
        let (builder, word) = (Builder::before(end), Type::int(32));
        let code = [("value", Attr::int(word, Status::AssertionFailed as i64))];
        let status = builder.value(ops::LLVM_MLIR_CONSTANT, &[], word, &code);
        builder.op(ops::LLVM_RETURN, &[status], &[], &[]);
        ops.into_iter().filter(|op| calls(op, "puts")).for_each(Op::erase);
        abort.erase();
        end.erase();
    }
}
