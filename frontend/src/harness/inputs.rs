//! Makes arguments of the inputs that a function does not take as such: its constants, and the globals that it shares.
//!
//! The ops that made an input stay, for a schedule to count, but write into a `ub.poison` buffer, which nothing reads.

use super::choose::takes_arrays;
use sched_ir::memory::{Access, accesses, buffer_of, is_view, may_be_written};
use sched_ir::{Attr, Block, Builder, Element, MadeInput, Numbers, Op, Value, ops};

/// The globals through which `function` gets inputs or gives results. Its own tables and scratch arrays are none.
pub(super) fn shared_globals(function: Op, reached: &[Op], outsiders: &[Op]) -> Vec<Op> {
    let reads =
        |functions: &[Op]| Vec::from_iter(functions.iter().flat_map(|one| one.find_all(ops::MEMREF_GET_GLOBAL)));
    let (own, others) = (reads(reached), reads(outsiders));
    let has_other_ways = takes_arrays(function) || function.returns().iter().any(|end| !end.operands().is_empty());
    let is_shared = |global: &Op| {
        let is_about = |read: &&Op| read.text("name") == global.symbol_name();
        let is_written = || own.iter().filter(is_about).any(|read| may_be_written(read.result(0)));
        let holds_own_values = match global.attr("initial_value") {
            None => false,
            Some(initial) if initial == Attr::unit() => is_written(),
            Some(_) => true,
        };
        let is_private =
            global.attr("constant").is_some() || (has_other_ways && !others.iter().any(|op| is_about(&op)));
        own.iter().any(|read| is_about(&read)) && !(holds_own_values && is_private)
    };
    let symbols = function.parent().and_then(Op::body).map_or_default(Block::ops);
    symbols.into_iter().filter(|op| op.is(ops::MEMREF_GLOBAL)).filter(is_shared).collect()
}

/// Adds an argument for each of `globals`.
pub(super) fn pass_globals(function: Op, globals: &[Op]) {
    for global in globals {
        let ty = global.attr("type").and_then(Attr::as_type).expect("a global has a type");
        let argument = function.body().expect("it has a body").add_arg(ty);
        let reads = function.find_all(ops::MEMREF_GET_GLOBAL).into_iter();
        reads.filter(|read| read.text("name") == global.symbol_name()).for_each(|read| read.replace_with(&[argument]));
    }
}

/// Adds an argument for each array that is filled without reading any other, and then worked on. Returns how many, and
/// the ops that made the tensors among them.
pub(super) fn pass_constants(function: Op) -> (usize, Vec<MadeInput>) {
    let body = function.body().expect("it has a body");
    let (before, mut made_inputs) = (body.args().len(), Vec::new());
    let (all, mut numbers) = (function.walk_inside_out(), Numbers::default());
    // Decide on all first: what reads a constant reads an argument afterwards.
    let mut inputs = Vec::new();
    for op in body.ops() {
        let [value] = op.results()[..] else { continue };
        let shape = numbers.shape(value);
        let count: Option<i64> = shape.iter().copied().product();
        if count.is_none_or(|count| count <= 1) || Element::of(value.ty()).is_none() || value.is_unused() {
            continue;
        }
        let initializers = match op.name() {
            ops::MEMREF_ALLOC | ops::MEMREF_ALLOCA => initializers_of(value),
            ops::MEMREF_GET_GLOBAL => Some(Vec::new()),
            _ => is_constant_input(op).then(Vec::new),
        };
        inputs.extend(initializers.map(|initializers| (op, shape, initializers)));
    }
    for (op, shape, initializers) in inputs {
        let (value, builder) = (op.result(0), Builder::after(op));
        for (writer, memref) in initializers.iter().filter_map(|write| Some((write.op, write.memref?))) {
            let unused = Builder::before(writer).poison(memref.ty());
            let redirected = |operand: Value| if operand == memref { unused } else { operand };
            writer.set_operands(&Vec::from_iter(writer.operands().into_iter().map(redirected)));
        }
        let (ty, element) = (value.ty(), value.ty().element());
        let (shaped, cast) = if ty.is_tensor() {
            (element.tensor(&shape), ops::TENSOR_CAST)
        } else {
            (element.memref(&shape), ops::MEMREF_CAST)
        };
        let fixed = if ty.static_shape().is_some() { ty } else { shaped };
        let argument = body.add_arg(fixed);
        value.replace_uses(if fixed == ty { argument } else { builder.cast(cast, argument, ty) });
        if ty.is_tensor() {
            let unused = builder.poison(element.memref(&ty.shape()));
            builder.op(
                ops::BUFFERIZATION_MATERIALIZE_IN_DESTINATION,
                &[value, unused],
                &[],
                &[("writable", Attr::unit())],
            );
            let namesakes: Vec<_> = all.iter().filter(|other| other.is(op.name())).collect();
            let position = namesakes.iter().position(|other| **other == op).expect("it is among them");
            made_inputs.push(MadeInput { name: op.name().as_str().to_owned(), position, count: namesakes.len() });
        }
    }
    (body.args().len() - before, made_inputs)
}

fn is_blank(value: Value) -> bool {
    value
        .def()
        .is_some_and(|op| matches!(op.name(), ops::TENSOR_EMPTY | ops::BUFFERIZATION_ALLOC_TENSOR | ops::UB_POISON))
}

/// Whether `op` makes a tensor or a vector from no other, and that is more than the start of a sum.
fn is_constant_input(op: Op) -> bool {
    let (value, ty) = (op.result(0), op.result(0).ty());
    let splat = op.attr("value").or(op.attr("values")).and_then(Attr::as_splat);
    if ty.is_vector() {
        let is_data = !ty.is_scalable() && !ty.element().is_index() && ty.element().bits() != Some(1);
        return op.is(ops::ARITH_CONSTANT) && is_data && !splat.is_some_and(is_zero);
    }
    let is_fill = op.is(ops::LINALG_FILL) || op.is(ops::TENSOR_SPLAT);
    let reads_nothing = op.captures().into_iter().all(|value| !value.ty().is_array() || is_blank(value));
    let is_start = |(user, position): &(Op, usize)| match user.structure() {
        Some(structure) => {
            *position >= structure.input_count
                && structure.operands[..structure.input_count].iter().any(|input| input.ty().is_array())
        }
        None => matches!((user.name(), position), (ops::TENSOR_INSERT_SLICE, 1) | (ops::SCF_FOR | ops::SCF_FORALL, _)),
    };
    let must_be_constant = |(user, position): &(Op, usize)| {
        *position > 0 && matches!(user.name(), ops::TENSOR_RESHAPE | ops::TOSA_RESCALE)
    };
    let uses = value.uses();
    ty.is_tensor()
        && !is_blank(value)
        && (is_fill || reads_nothing)
        && !((is_fill || splat.is_some()) && uses.iter().all(is_start))
        && !uses.iter().any(must_be_constant)
}

fn is_zero(number: Attr) -> bool {
    number.as_float() == Some(0.0) || number.as_int() == Some(0)
}

/// The writes that fill `buffer` before the work begins, if it is an input of that work.
fn initializers_of(buffer: Value) -> Option<Vec<Access>> {
    let is_own = |access: &Access| access.memref.and_then(buffer_of) == Some(buffer);
    let touches = |op: &Op| {
        let is_ignored = is_view(*op) || matches!(op.name(), ops::MEMREF_DIM | ops::MEMREF_DEALLOC);
        !is_ignored && op.captures().into_iter().any(|value| buffer_of(value) == Some(buffer))
    };
    let reads_nothing = |op: &&Op| {
        op.captures()
            .into_iter()
            .all(|value| !value.ty().is_tensor() && (!value.ty().is_vector() || value.constant().is_some()))
            && accesses(**op).iter().all(|access| access.memref.is_some() && access.writes)
    };
    let users: Vec<_> = buffer.block().ops().into_iter().filter(touches).collect();
    let (first, later) = users.split_at(users.iter().take_while(reads_nothing).count());
    let writes: Vec<_> = first.iter().flat_map(|op| accesses(*op)).filter(is_own).collect();
    let is_cleared = writes.iter().all(|write| write.op.operand(0).constant().is_some_and(is_zero));
    let is_updated = later.iter().flat_map(|op| accesses(*op)).any(|access| is_own(&access) && access.writes);
    (!writes.is_empty() && !later.is_empty() && !(is_cleared && is_updated)).then_some(writes)
}
