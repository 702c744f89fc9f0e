//! TOSA, which upstream's passes turn into linalg.

use sched_interpreter::Diagnostic;
use sched_interpreter::ir::{Module, Op};

/// Those passes, each with the flag that it is given. They run on a function, in a schedule or here.
pub const TOSA_PASSES: [(&str, Option<&str>); 7] = [
    ("tosa-to-scf", None),
    ("tosa-optional-decompositions", None),
    ("tosa-make-broadcastable", None),
    ("tosa-to-linalg-named", None),
    ("tosa-to-linalg", None),
    ("tosa-to-arith", Some("include-apply-rescale")),
    ("tosa-to-tensor", None),
];

/// Lowers the TOSA that a schedule has left. Returns whether there was any.
pub(crate) fn lower(module: &Module) -> Result<bool, Diagnostic> {
    let is_tosa = |op: &Op| op.dialect() == "tosa";
    if !module.op().walk().iter().any(is_tosa) {
        return Ok(false);
    }
    let passes = TOSA_PASSES.map(|(name, flag)| format!("{name}{{{}}}", flag.unwrap_or_default()));
    module.run_passes(&format!("func.func({})", passes.join(",")))?;
    Ok(true)
}
