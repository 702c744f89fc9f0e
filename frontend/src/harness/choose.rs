//! Which functions of a file compute, and which only call those.

use super::calls::{Observer, name_of};
use sched_ir::memory::{buffer_of, is_view};
use sched_ir::{Attr, Diagnostic, Effect, Element, Function, Module, Op, Value, callees, is_work, ops, reached_from};

/// The function that MLIR's buffer deallocation adds to a module.
const DEALLOCATION_HELPER: &str = "dealloc_helper";
/// How many functions an error lists.
const MOST_LISTED: usize = 20;

/// The functions that a user would want tuned, in the order of the file.
pub fn computing_functions(module: &Module) -> Result<Vec<Op>, Diagnostic> {
    let all = module.functions();
    let called: Vec<_> = module.op().find_all(ops::FUNC_CALL).iter().filter_map(|call| call.text("callee")).collect();
    let mut roots = all.clone();
    roots.retain(|function| !called.contains(&name_of(*function)));
    if roots.len() > 1 {
        roots.retain(|function| !Function::of(*function).is_some_and(Function::is_private));
    }
    if roots.is_empty() {
        let error = module.op().error("the payload has no public `func.func` to run");
        let has_schedule = !module.op().find_all(ops::TRANSFORM_NAMED_SEQUENCE).is_empty();
        if has_schedule {
            return Err(error.with_help("it holds a schedule: is the payload missing, or are the two swapped?"));
        }
        return Err(error);
    }
    let workers: Vec<_> = roots.iter().flat_map(|root| workers_of(*root, &mut Vec::new())).collect();
    if workers.is_empty() {
        return Ok(roots);
    }
    Ok(all.into_iter().filter(|function| workers.contains(function)).collect())
}

/// The function of this name, or else the only one that computes.
pub fn choose_function(module: &Module, name: Option<&str>) -> Result<Op, Diagnostic> {
    if let Some(name) = name {
        return module.function(name).ok_or_else(|| {
            listing(module.op().error(format!("the payload defines no function `@{name}`")), &module.functions())
        });
    }
    match &computing_functions(module)?[..] {
        [function] => Ok(*function),
        several => Err(listing(several[1].error("the payload has several functions that could be run"), several)),
    }
}

/// Adds the functions to choose from to `error`.
fn listing(error: Diagnostic, functions: &[Op]) -> Diagnostic {
    let line = |function: &Op| {
        let ty = function.attr("function_type").and_then(Attr::as_type).map_or_default(|ty| ty.to_string());
        format!("\n  @{}{ty}", name_of(*function))
    };
    let more = if functions.len() > MOST_LISTED { "\n  and more" } else { "" };
    let lines: String = functions.iter().take(MOST_LISTED).map(line).collect();
    error.with_help(format!("choose one with `--function NAME`:{lines}{more}"))
}

/// The functions that compute among those for which `function` is a harness, or else `function` itself if it computes.
/// `callers` holds the functions on the way here, which ends a recursion.
fn workers_of(function: Op, callers: &mut Vec<Op>) -> Vec<Op> {
    if callers.contains(&function) || name_of(function) == DEALLOCATION_HELPER {
        return Vec::new();
    }
    callers.push(function);
    let inner = if is_harness(function) { callees(function) } else { Vec::new() };
    let inner: Vec<_> = inner.into_iter().flat_map(|callee| workers_of(callee, callers)).collect();
    callers.pop();
    if inner.is_empty() && computes(function) { vec![function] } else { inner }
}

/// Whether the function has an argument that a kernel would take as an array.
pub(super) fn takes_arrays(function: Op) -> bool {
    !array_arguments(function).is_empty()
}

fn array_arguments(function: Op) -> Vec<Value> {
    let mut arguments = function.body_args();
    arguments.retain(|value| (value.ty().is_array() || value.ty().is_vector()) && Element::of(value.ty()).is_some());
    arguments
}

fn returns_arrays(function: Op) -> bool {
    function.returns().iter().flat_map(|end| end.operands()).any(|result| result.ty().is_array())
}

/// Whether the calls in `function` stand for themselves, and are no steps of one computation.
fn is_harness(function: Op) -> bool {
    if callees(function).is_empty() {
        return false;
    }
    let observes = function.walk().into_iter().any(|op| Observer::of(op).is_some());
    if takes_arrays(function) {
        return observes && !returns_arrays(function) && !is_work(function);
    }
    let takes_nothing = function.body().is_some_and(|body| body.args().is_empty());
    observes || name_of(function) == "main" || (takes_nothing && !returns_arrays(function))
}

/// Whether the function makes something of arrays. One that only fills them does not, nor one that only prints them.
fn computes(function: Op) -> bool {
    let arrays = array_arguments(function);
    let has_input = arrays.is_empty() || arrays.into_iter().any(|array| !is_written_first(array, function));
    has_input && reached_from(function).into_iter().any(is_work)
}

/// Whether `array` is a buffer, and the first op of `function` that touches it does not read it.
fn is_written_first(array: Value, function: Op) -> bool {
    if !array.ty().is_buffer() {
        return false;
    }
    let is_array = |value: &Value| value.ty().is_buffer() && buffer_of(*value) == Some(array);
    let touches = |op: &Op| {
        !is_view(*op)
            && !matches!(op.name(), ops::MEMREF_DIM | ops::MEMREF_PREFETCH)
            && op.operands().iter().any(is_array)
    };
    let first = function.walk().into_iter().find(touches);
    let reads = |(effect, on): &(Effect, Option<Value>)| *effect == Effect::Read && on.as_ref().is_none_or(is_array);
    first.and_then(Op::effects).is_some_and(|effects| !effects.iter().any(reads))
}
