//! Checks a schedule before it is exported as a pass or as a transform library.

use sched_backend::{ApplyOptions, Payload, Reference, apply, chosen_function};
use sched_interpreter::Program;
use sched_ir::{Diagnostic, Function, Op, ops, reached_from};
use sched_machine::Target;
use std::time::Duration;

/// The size of the largest function that compiles in a time which suits an export.
const MOST_OPS: usize = 1000;

/// Checks that `program` can be exported, and that its code for `target` gives the right results. Further sizes,
/// beyond those that must be checked, get `patience`. Returns the name of its function. Call it in a child process.
pub fn check_exportable(
    program: &Program,
    target: &Target,
    patience: Duration,
    on_remark: &dyn Fn(Diagnostic),
) -> Result<String, Diagnostic> {
    let module = program.parse_payload()?;
    let function = chosen_function(&module, program)?;
    refuse_calls(function)?;
    if let Ok(payload) = load_if_small(program)
        && let Ok(object) = payload.compile(program, target, &drop)
    {
        Reference::verify(&payload, program, &object, 0, patience)?;
    } else {
        // A pass may well serve a payload that sched cannot run.
        apply(program, &ApplyOptions::default(), on_remark)?;
    }
    Ok(Function::of(function).expect("a function was chosen").name().to_owned())
}

fn refuse_calls(function: Op) -> Result<(), Diagnostic> {
    let Some(&callee) = reached_from(function).get(1) else { return Ok(()) };
    let call = function.find_all(ops::FUNC_CALL).into_iter().find(|call| call.callee() == Some(callee));
    let message = "an exported schedule matches one function at a time, and this one calls another";
    Err(call.unwrap_or(function).error(message).with_help("tune the payload as `mlir-opt --inline` leaves it"))
}

/// The payload, unless it is too large to compile during an export.
pub fn load_if_small(program: &Program) -> Result<Payload, Diagnostic> {
    let payload = Payload::load(program)?;
    if payload.function().walk().len() > MOST_OPS {
        return Err(payload.signature.error(format!("it has more than {MOST_OPS} ops")));
    }
    Ok(payload)
}
