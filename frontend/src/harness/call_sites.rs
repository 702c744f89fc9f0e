//! The sizes and the integers that a file passes to one of its functions.

use super::calls::callers_of;
use super::ranks::behind_casts;
use sched_ir::memory::{is_view, may_be_written};
use sched_ir::{Attr, Dim, Module, Numbers, Op, Place, Value, ops, strip_schedules};

/// What one call passes, as far as it is constant.
pub struct Call {
    /// Where the call stands.
    pub place: Option<Place>,
    /// The sizes of its arrays, and the values of its integers.
    pub dims: Vec<Dim>,
    /// Whether other calls pass other sizes.
    pub has_rivals: bool,
}

/// Of the calls of the function `name` that give the most sizes, the one on the largest arrays.
pub fn largest_call(file: &Module, name: &str) -> Option<Call> {
    if callers_of(file.function(name)?).is_empty() {
        return None;
    }
    // Once all else is inlined and folded, constants stand right at the calls.
    let module = file.clone();
    strip_schedules(&module);
    module.function(name)?.set_attr("no_inline", Attr::unit());
    module.run_passes("inline,func.func(mem2reg),canonicalize").ok()?;
    let calls: Vec<_> = callers_of(module.function(name)?).into_iter().map(|call| (call, passed_by(call))).collect();
    let log_size = |dims: &[Dim]| dims.iter().map(|dim| (dim.high as f64).ln()).sum::<f64>();
    let compare = |a: &[Dim], b: &[Dim]| a.len().cmp(&b.len()).then(log_size(a).total_cmp(&log_size(b)));
    // The order is reversed so that the first of equal calls wins.
    let (call, dims) = calls.iter().rev().max_by(|(_, a), (_, b)| compare(a, b))?;
    let has_rivals = calls.iter().any(|(_, other)| other != dims);
    Some(Call { place: call.place(), dims: dims.clone(), has_rivals })
}

fn passed_by(call: Op) -> Vec<Dim> {
    let mut numbers = Numbers::default();
    let mut dims = Vec::new();
    for (position, operand) in call.operands().into_iter().map(behind_casts).enumerate() {
        let is_integer = operand.ty().is_int() || operand.ty().is_index();
        let sizes = if is_integer { vec![numbers.integer(operand)] } else { numbers.shape(operand) };
        let known = sizes.into_iter().enumerate().filter_map(|(axis, size)| Dim::checked(position, axis, size?));
        dims.extend(known);
    }
    dims
}

/// Whether `call` passes parts of one buffer to `function` as two arguments, of which one is written.
pub(super) fn passes_overlapping(call: Op, function: Op) -> bool {
    let passed: Vec<_> =
        call.operands().into_iter().filter(|operand| operand.ty().is_buffer()).map(behind_views).collect();
    let arguments = function.body_args().into_iter().filter(|argument| argument.ty().is_buffer());
    let is_same = |a: Value, b: Value| {
        let global = |buffer: Value| buffer.def_named(ops::MEMREF_GET_GLOBAL)?.text("name");
        a == b || global(a).is_some_and(|name| global(b) == Some(name))
    };
    let is_repeated = |buffer: Value| passed.iter().filter(|other| is_same(buffer, **other)).count() > 1;
    arguments.zip(&passed).any(|(argument, buffer)| is_repeated(*buffer) && may_be_written(argument))
}

fn behind_views(buffer: Value) -> Value {
    buffer.def().filter(|op| is_view(*op)).map_or(buffer, |view| behind_views(view.operand(0)))
}
