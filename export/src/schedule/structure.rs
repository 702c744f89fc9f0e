//! The structure of a function. `describe` in `cpp/structure.inc` gives the same lines.

use rustc_hash::FxHashMap;
use sched_ir::{Attr, Op, Value, ops};

/// The ops that count: all but constants, whose values a schedule does not depend on, and empty tensors.
pub fn ops_of(function: Op) -> impl Iterator<Item = Op> {
    function.walk().into_iter().filter(|op| !op.is(ops::ARITH_CONSTANT) && !op.is(ops::TENSOR_EMPTY))
}

/// The attributes that are the op's own, by name.
pub fn attributes_of(op: Op) -> Vec<(&'static str, Attr)> {
    let mut attrs = op.attrs();
    attrs.retain(|(name, _)| !name.contains('.') && *name != "operandSegmentSizes");
    attrs.sort_by_key(|(name, _)| *name);
    attrs
}

pub fn describe(function: Op) -> Vec<String> {
    let mut numbers = FxHashMap::<Value, usize>::default();
    let line = |op: Op| {
        let operands = op.operands().into_iter().map(|operand| {
            match operand.def_named(ops::ARITH_CONSTANT).filter(|_| operand.ty().is_index()) {
                Some(constant) => format!(" {}", constant.int("value").unwrap_or_default()),
                None => numbers.get(&operand).map_or(" _".to_owned(), |number| format!(" %{number}")),
            }
        });
        let attrs = attributes_of(op).into_iter().map(|(name, value)| format!(" {name}={value}"));
        let types = op.results().into_iter().map(|result| format!(" : {}", result.ty()));
        let line: String =
            [op.name().as_str().to_owned()].into_iter().chain(operands).chain(attrs).chain(types).collect();
        for value in op.results().into_iter().chain(op.blocks().into_iter().flat_map(|block| block.args())) {
            numbers.insert(value, numbers.len());
        }
        if op == function { op.attr("function_type").map_or_default(|ty| ty.to_string()) } else { line }
    };
    ops_of(function).map(line).collect()
}
