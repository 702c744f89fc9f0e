//! Errors for ops that cannot be lowered, in place of a crash further on.

use sched_ir::libm::is_math_call;
use sched_ir::{Attr, Diagnostic, Module, Op, ops};
use sched_machine::Cpu;

/// Refuses the ops that bufferization has left on tensors.
pub(crate) fn refuse_tensors(module: &Module) -> Result<(), Diagnostic> {
    refuse_leftovers(module, |op| op.operands().iter().chain(&op.results()).any(|value| value.ty().is_tensor()))
}

/// Refuses the instructions of other processors, on which LLVM aborts.
pub(crate) fn refuse_foreign_ops(module: &Module, cpu: &Cpu) -> Result<(), Diagnostic> {
    const FEATURES: [(&str, &str); 4] =
        [("amx", "amx-tile"), ("arm_neon", "neon"), ("arm_sme", "sme"), ("arm_sve", "sve")];
    let lacks = |op: &Op| FEATURES.iter().any(|(dialect, feature)| op.dialect() == *dialect && !cpu.has(feature));
    let Some(op) = module.op().walk().into_iter().find(lacks) else { return Ok(()) };
    Err(op.error(format!("the CPU `{}` has no instruction for `{}`", cpu.name, op.name())))
}

/// Refuses the first op that a stage should have removed. A cast between forms is blamed only if nothing else is left.
pub(crate) fn refuse_leftovers(module: &Module, is_left: impl Fn(Op) -> bool) -> Result<(), Diagnostic> {
    let left = module.op().walk().into_iter().filter(|op| is_left(*op));
    let Some(culprit) = left.min_by_key(|op| matches!(op.dialect(), "builtin" | "bufferization")) else {
        return Ok(());
    };
    Err(culprit.error(format!("there is no lowering for `{}` on these types", culprit.name())))
}

/// Refuses all that would let a kernel reach into the process that runs it.
pub(crate) fn refuse_outside_calls(module: &Module) -> Result<(), Diagnostic> {
    for op in module.op().walk() {
        if let Some(symbol) = symbol_used_by(op)
            && !op.lookup(symbol).is_some_and(is_definition)
            && !is_math_call(op)
        {
            let message = format!("`{symbol}` is not defined in the payload, and a kernel uses nothing outside");
            return Err(op.error(message));
        }
        let is_indirect_call = op.is(ops::LLVM_CALL) && op.attr("callee").is_none();
        if is_indirect_call || matches!(op.name(), ops::LLVM_INLINE_ASM | ops::LLVM_CALL_INTRINSIC | ops::VECTOR_PRINT)
        {
            return Err(op.error(format!("a kernel cannot hold `{}`", op.name())));
        }
    }
    Ok(())
}

/// The function or global that `op` refers to.
fn symbol_used_by(op: Op) -> Option<Attr> {
    match op.name() {
        ops::FUNC_CALL | ops::LLVM_CALL => op.attr("callee"),
        ops::FUNC_CONSTANT => op.attr("value"),
        ops::MEMREF_GET_GLOBAL => op.attr("name"),
        _ => op.attr("global_name"),
    }
}

fn is_definition(symbol: Op) -> bool {
    symbol.body().is_some() || symbol.attr("initial_value").is_some() || symbol.attr("value").is_some()
}
