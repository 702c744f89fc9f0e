//! The kernel's function, and what its arguments say about themselves.

use crate::spelled::pointer_type;
use sched_ir::{Attr, Block, Builder, Dim, Module, Op, Signature, Type, Value, ops};

/// The name of the function that wraps a payload. It takes one pointer for each parameter, the independent sizes, and a
/// pointer to scratch memory. It returns a status.
pub const KERNEL: &str = "sched.kernel";

/// The attribute of each size argument of a kernel. It lists the payload's argument and axis that have this size, the
/// least and the greatest value, and a number that divides the size.
const RANGE: &str = "sched.range";

/// The size arguments of a kernel, each with its range.
pub(crate) type Ranges = [(Value, Dim)];

/// The kernel, if the module has one.
pub(crate) fn find(module: &Module) -> Option<Op> {
    module.op().lookup(Attr::symbol(KERNEL))
}

/// The arguments of a kernel that are sizes, with their ranges. Any other function has none.
pub(crate) fn ranges(kernel: Op) -> Vec<(Value, Dim)> {
    let arguments = kernel.body().map_or_default(Block::args);
    let Some(dictionaries) = kernel.attr("arg_attrs").and_then(Attr::as_list) else { return Vec::new() };
    let with_range = |(size, dictionary)| Some((size, range_in(dictionary)?));
    arguments.into_iter().zip(dictionaries).filter_map(with_range).collect()
}

fn range_in(dictionary: Attr) -> Option<Dim> {
    let (_, range) = dictionary.entries().into_iter().find(|(name, _)| *name == RANGE)?;
    let [argument, axis, low, high, multiple] = range.as_ints()?[..] else { return None };
    Some(Dim { argument: argument as usize, axis: axis as usize, low, high, multiple })
}

/// Makes a kernel with no ops yet, just after `function`, and returns it with its block.
pub(super) fn declare(function: Op, signature: &Signature) -> (Op, Block) {
    let pointer = (pointer_type(), Attr::dictionary(&[("llvm.noalias", Attr::unit())]));
    let mut arguments = vec![pointer; signature.parameters.len()];
    for dim in &signature.sizes {
        let range = Attr::i64s(&[dim.argument as i64, dim.axis as i64, dim.low, dim.high, dim.multiple]);
        arguments.push((Type::index(), Attr::dictionary(&[(RANGE, range)])));
    }
    arguments.push(pointer);

    let (types, dictionaries): (Vec<_>, Vec<_>) = arguments.into_iter().unzip();
    let attrs = [
        ("sym_name", Attr::string(KERNEL)),
        ("function_type", Attr::of_type(Type::function(&types, &[Type::int(32)]))),
        ("arg_attrs", Attr::array(&dictionaries)),
    ];
    let (kernel, body) = Builder::after(function).op_with_body(ops::FUNC_FUNC, &[], &[], &attrs);
    for ty in types {
        body.add_arg(ty);
    }
    (kernel, body)
}
