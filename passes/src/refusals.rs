//! Errors for ops that cannot be lowered, in place of a crash further on.

use sched_ir::{Diagnostic, Module, Op};
use sched_machine::Cpu;

/// Call this after bufferization.
pub(crate) fn refuse_tensors(module: &Module) -> Result<(), Diagnostic> {
    refuse_leftovers(module, |op| op.operands().iter().chain(&op.results()).any(|value| value.ty().is_tensor()))
}

/// LLVM aborts on the instructions of other processors.
pub(crate) fn refuse_foreign_ops(module: &Module, cpu: &Cpu) -> Result<(), Diagnostic> {
    const FEATURES: [(&str, &str); 4] =
        [("amx", "amx-tile"), ("arm_neon", "neon"), ("arm_sme", "sme"), ("arm_sve", "sve")];
    let lacks = |op: &Op| FEATURES.iter().any(|(dialect, feature)| op.dialect() == *dialect && !cpu.has(feature));
    let Some(op) = module.op().walk().into_iter().find(lacks) else { return Ok(()) };
    Err(op.error(format!("the CPU `{}` has no instruction for `{}`", cpu.name, op.name())))
}

/// Refuses the first op that a stage should have removed. Glue is blamed only if nothing else is left.
pub(crate) fn refuse_leftovers(module: &Module, is_left: impl Fn(Op) -> bool) -> Result<(), Diagnostic> {
    let left = module.op().walk().into_iter().filter(|op| is_left(*op));
    let culprit = left.min_by_key(|op| matches!(op.dialect(), "builtin" | "bufferization"));
    culprit.map_or(Ok(()), |op| Err(op.error(format!("there is no lowering for `{}` on these types", op.name()))))
}
