//! Who calls whom, and which calls only watch the work.

use sched_ir::{Op, Value, libm, ops, reached_from};

/// An op that watches the work, and adds nothing to it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Observer {
    /// It gives the time.
    Timer,
    /// It hands values to the outside, which cannot change them.
    Print,
}

impl Observer {
    pub fn of(op: Op) -> Option<Observer> {
        if op.is(ops::VECTOR_PRINT) {
            return Some(Observer::Print);
        }
        let external = op.callee().filter(|callee| callee.body().is_none() && !libm::is_math_call(op))?;
        let name = name_of(external).to_lowercase();
        let name = name.trim_prefix("_mlir_ciface_");

        let is_named_as_timer = ["clock", "time", "rdtsc"].iter().any(|word| name.contains(word));
        let gives_numbers = op.results().iter().all(|result| result.ty().bits().is_some());
        if is_named_as_timer && op.operands().is_empty() && gives_numbers {
            return Some(Observer::Timer);
        }
        if !op.results().iter().all(|result| result.is_unused()) {
            return None;
        }
        // These are the names in MLIR's runner utilities, and in C's library.
        let is_named_as_print =
            name.starts_with("print") || ["printf", "puts", "putchar"].iter().any(|end| name.ends_with(end));
        let could_be_written = |operand: &Value| operand.ty().is_buffer() || operand.ty().to_string().contains("ptr");
        let only_reads = is_named_as_print || !op.operands().iter().any(could_be_written);
        only_reads.then_some(Observer::Print)
    }
}

/// What an observer is called in a message.
pub(super) fn describe(observer: Op) -> String {
    observer.callee().map_or_else(|| observer.name().as_str().to_owned(), reference_to)
}

/// The name of a function or a global, without the `@`.
pub(super) fn name_of(symbol: Op) -> &'static str {
    symbol.symbol_name().expect("a symbol has a name")
}

/// The name of a function or a global, with the `@`.
pub(super) fn reference_to(symbol: Op) -> String {
    format!("@{}", name_of(symbol))
}

/// The function that holds `op`.
pub(super) fn holder(op: Op) -> Option<Op> {
    op.ancestors().find(|ancestor| ancestor.is(ops::FUNC_FUNC))
}

/// The calls of `function` in the functions that it does not reach.
pub(super) fn callers_of(function: Op) -> Vec<Op> {
    let mut calls = function.parent().map_or_default(|module| module.find_all(ops::FUNC_CALL));
    calls.retain(|call| call.text("callee") == Some(name_of(function)) && call.callee() == Some(function));
    if !calls.is_empty() {
        let reached = reached_from(function);
        calls.retain(|call| holder(*call).is_none_or(|caller| !reached.contains(&caller)));
    }
    calls
}
