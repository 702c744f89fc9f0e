//! Turns TOSA into linalg, by upstream's passes.
//!
//! ```text
//! tosa.add %a, %b   =>   linalg.generic ins(%a, %b) { arith.addf }
//! ```

use sched_ir::{Diagnostic, Module, Op, TOSA_PASSES};

/// Lowers the TOSA that a schedule has left. Returns whether there was any.
pub fn lower_tosa(module: &Module) -> Result<bool, Diagnostic> {
    let is_tosa = |op: &Op| op.dialect() == "tosa";
    if !module.op().walk().iter().any(is_tosa) {
        return Ok(false);
    }
    let passes = TOSA_PASSES.map(|(name, flag)| format!("{name}{{{}}}", flag.unwrap_or_default()));
    module.run_passes(&format!("func.func({})", passes.join(",")))?;
    Ok(true)
}
