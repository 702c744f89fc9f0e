//! Schedules that stand in the same module as their payload.
//!
//! ```text
//! module attributes {transform.with_named_sequence} {          module {
//!   func.func @f(...)                                    =>      func.func @f(...)
//!   transform.named_sequence @__transform_main(...)            }
//! }
//! ```

use crate::mlir::{Module, Op};
use crate::ops;

/// The attribute of a module that holds named sequences.
pub const HOLDS_SEQUENCES: &str = "transform.with_named_sequence";

/// Erases the transform IR in a payload's module.
pub fn strip_schedules(payload: &Module) {
    fn strip(module: Op) {
        for op in module.body_ops() {
            let held_sequences = op.attr(HOLDS_SEQUENCES).is_some();
            if op.is(ops::BUILTIN_MODULE) {
                strip(op);
            }
            let emptied = held_sequences && op.body().is_some_and(|body| body.first().is_none());
            if emptied || (op.dialect() == "transform" && op.results().iter().all(|result| result.is_unused())) {
                op.erase();
            }
        }
        module.remove_attr(HOLDS_SEQUENCES);
    }
    strip(payload.op());
}
