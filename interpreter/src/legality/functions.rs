//! Rewrites of a function's interface.
//!
//! ```text
//! func @f(%a, %b);  call @f(%x, %y)      becomes      func @f(%b, %a);  call @f(%y, %x)
//! ```

use super::case::{Case, Verdict};
use sched_ir::{Function, ops};

/// Without `adjust_func_calls`, the calls keep the old order, and MLIR's verifier sees that only if the types differ.
pub(crate) fn reorder(case: &mut Case) -> Verdict {
    let Some(function) = named_function(case) else { return Ok(()) };
    let is_called = case.target.find_all(ops::FUNC_CALL).iter().any(|call| call.callee() == Some(function.op()));
    if is_called && !case.flag("adjust_func_calls") {
        let why = format!("the calls of `@{}` would keep the old order", function.name());
        return Err(case.illegal(why, "add `{adjust_func_calls}`"));
    }
    change_interface(case)
}

/// Callers outside the module must follow a change to a public function, which only the author can promise.
pub(crate) fn change_interface(case: &mut Case) -> Verdict {
    if named_function(case).is_some_and(|function| !function.is_private()) {
        case.asserts("changes the interface of a public function");
    }
    Ok(())
}

/// The function that the step names. If there is none, the step itself fails.
fn named_function(case: &Case) -> Option<Function> {
    Function::of(case.target.lookup(case.step.attr("function_name")?)?)
}
