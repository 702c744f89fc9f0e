//! Short ways to define and call functions.

use sched_ir::{Attr, Builder, Module, Type, Value, ops};

fn attributes(name: &str, arguments: &[Type], results: &[Type]) -> [(&'static str, Attr); 3] {
    let ty = Attr::of_type(Type::function(arguments, results));
    [("sym_name", Attr::string(name)), ("function_type", ty), ("sym_visibility", Attr::string("private"))]
}

/// Defines a function in place of any declaration of it. `body` gets its arguments, and gives its result.
pub(super) fn define(
    module: &Module,
    name: &str,
    arguments: &[Type],
    result: Type,
    body: impl FnOnce(Builder, &[Value]) -> Value,
) {
    module.op().lookup(Attr::symbol(name)).into_iter().for_each(|declaration| declaration.erase());
    let attrs = attributes(name, arguments, &[result]);
    let (_, block) = Builder::at_end(module.body()).op_with_body(ops::FUNC_FUNC, &[], &[], &attrs);
    let arguments: Vec<_> = arguments.iter().map(|ty| block.add_arg(*ty)).collect();
    let builder = Builder::at_end(block);
    builder.op(ops::FUNC_RETURN, &[body(builder, &arguments)], &[], &[]);
}

pub(super) fn declare(module: &Module, name: &str, arguments: &[Type], results: &[Type]) {
    Builder::at_end(module.body()).declaration(ops::FUNC_FUNC, &attributes(name, arguments, results));
}

pub(super) fn call(builder: Builder, name: &str, arguments: &[Value], result: Type) -> Value {
    builder.value(ops::FUNC_CALL, arguments, result, &[("callee", Attr::symbol(name))])
}

/// Calls a function that has no result.
pub(super) fn perform(builder: Builder, name: &str, arguments: &[Value]) {
    builder.op(ops::FUNC_CALL, arguments, &[], &[("callee", Attr::symbol(name))]);
}
