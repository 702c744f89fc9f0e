//! Makes arguments of the inputs that a function does not take as such: its constants, and the globals that it shares.
//!
//! The ops that made an input stay, for a schedule to count, but write into a `ub.poison` buffer, which nothing reads.
//!
//! ```text
//! func.func @main() {                            func.func @main(%a: memref<8xf32>) {
//!   %a = memref.alloc() : memref<8xf32>            %unused = ub.poison : memref<8xf32>
//!   linalg.fill ins(%two) outs(%a)         =>      linalg.fill ins(%two) outs(%unused)
//!   linalg.exp ins(%a) outs(%b)                    linalg.exp ins(%a) outs(%b)
//! ```

use super::choose::takes_arrays;
use sched_ir::memory::{Access, accesses, buffer_of, is_view, may_be_written};
use sched_ir::{Attr, Builder, Element, MadeInput, Numbers, Op, Size, Value, ops};

/// The globals through which `function` gets inputs or gives results. Its own tables and scratch arrays are none.
pub(super) fn shared_globals(function: Op, reached: &[Op], outsiders: &[Op]) -> Vec<Op> {
    let reads_in =
        |functions: &[Op]| Vec::from_iter(functions.iter().flat_map(|one| one.find_all(ops::MEMREF_GET_GLOBAL)));
    let own_reads = reads_in(reached);
    let outside_reads = reads_in(outsiders);
    let has_interface = takes_arrays(function) || function.returns().iter().any(|end| !end.operands().is_empty());

    let mut shared = Vec::new();
    let symbols = function.parent().map_or_default(Op::body_ops);
    for global in symbols.into_iter().filter(|op| op.is(ops::MEMREF_GLOBAL)) {
        let reads: Vec<_> = own_reads.iter().filter(|read| reads_global(**read, global)).collect();
        if reads.is_empty() {
            continue;
        }
        let holds_own_values = match global.attr("initial_value") {
            None => false,
            // A unit attribute stands for `uninitialized`.
            Some(initial) if initial == Attr::unit() => reads.iter().any(|read| may_be_written(read.result(0))),
            Some(_) => true,
        };
        let is_read_outside = outside_reads.iter().any(|read| reads_global(*read, global));
        let is_private = global.attr("constant").is_some() || (has_interface && !is_read_outside);
        if !(holds_own_values && is_private) {
            shared.push(global);
        }
    }
    shared
}

/// Whether `read`, a `memref.get_global`, names `global`.
fn reads_global(read: Op, global: Op) -> bool {
    read.text("name") == global.symbol_name()
}

/// Adds an argument for each of `globals`.
pub(super) fn pass_globals(function: Op, globals: &[Op]) {
    for global in globals {
        let ty = global.attr("type").and_then(Attr::as_type).expect("a global has a type");
        let argument = function.body().expect("it has a body").add_arg(ty);
        for read in function.find_all(ops::MEMREF_GET_GLOBAL) {
            if reads_global(read, *global) {
                read.replace_with(&[argument]);
            }
        }
    }
}

/// Adds an argument for each array that is filled without reading any other, and then worked on. Returns how many, and
/// the ops that made the tensors among them.
pub(super) fn pass_constants(function: Op) -> (usize, Vec<MadeInput>) {
    let original_ops = function.walk_inside_out();
    // Decide on all first: what reads a constant reads an argument afterwards.
    let mut numbers = Numbers::default();
    let inputs: Vec<_> = function.body_ops().into_iter().filter_map(|op| ConstantInput::of(op, &mut numbers)).collect();
    let mut made_inputs = Vec::new();
    for input in &inputs {
        input.replace_by_argument(function);
        let op = input.op;
        if op.result(0).ty().is_tensor() {
            let namesakes: Vec<_> = original_ops.iter().filter(|other| other.is(op.name())).collect();
            let position = namesakes.iter().position(|other| **other == op).expect("it is among them");
            made_inputs.push(MadeInput { name: op.name().as_str().to_owned(), position, count: namesakes.len() });
        }
    }
    (inputs.len(), made_inputs)
}

/// An array that a function makes from nothing, and then works on.
struct ConstantInput {
    /// The op whose one result is the array.
    op: Op,
    shape: Vec<Size>,
    /// The writes that fill the array, if it is a buffer.
    initializers: Vec<Access>,
}

impl ConstantInput {
    fn of(op: Op, numbers: &mut Numbers) -> Option<ConstantInput> {
        let [value] = op.results()[..] else { return None };
        let shape = numbers.shape(value);
        let count = shape.iter().copied().product::<Option<i64>>()?;
        if count <= 1 || Element::of(value.ty()).is_none() || value.is_unused() {
            return None;
        }
        let initializers = match op.name() {
            ops::MEMREF_ALLOC | ops::MEMREF_ALLOCA => initializers_of(value)?,
            ops::MEMREF_GET_GLOBAL => Vec::new(),
            _ if is_constant_input(op) => Vec::new(),
            _ => return None,
        };
        Some(ConstantInput { op, shape, initializers })
    }

    /// Has the work read a new argument of `function`, and the ops that made the array write where nothing reads.
    fn replace_by_argument(&self, function: Op) {
        let value = self.op.result(0);
        let builder = Builder::after(self.op);
        for write in &self.initializers {
            let Some(memref) = write.memref else { continue };
            let unused = Builder::before(write.op).poison(memref.ty());
            let redirected = |operand: Value| if operand == memref { unused } else { operand };
            write.op.set_operands(&Vec::from_iter(write.op.operands().into_iter().map(redirected)));
        }

        let ty = value.ty();
        let element = ty.element();
        let (shaped, cast) = if ty.is_tensor() {
            (element.tensor(&self.shape), ops::TENSOR_CAST)
        } else {
            (element.memref(&self.shape), ops::MEMREF_CAST)
        };
        let static_type = if ty.static_shape().is_some() { ty } else { shaped };
        let argument = function.body().expect("it has a body").add_arg(static_type);
        value.replace_uses(if static_type == ty { argument } else { builder.cast(cast, argument, ty) });
        if ty.is_tensor() {
            let unused = builder.poison(element.memref(&ty.shape()));
            let attrs = [("writable", Attr::unit())];
            builder.op(ops::BUFFERIZATION_MATERIALIZE_IN_DESTINATION, &[value, unused], &[], &attrs);
        }
    }
}

/// Whether the contents of `value` are undefined.
fn is_blank(value: Value) -> bool {
    let Some(op) = value.def() else { return false };
    matches!(op.name(), ops::TENSOR_EMPTY | ops::BUFFERIZATION_ALLOC_TENSOR | ops::UB_POISON)
}

/// Whether `op` makes a tensor or a vector from no other, and that is more than the start of a sum.
fn is_constant_input(op: Op) -> bool {
    let value = op.result(0);
    let ty = value.ty();
    let splat = op.attr("value").or(op.attr("values")).and_then(Attr::as_splat);
    if ty.is_vector() {
        let is_data = !ty.is_scalable() && !ty.element().is_index() && ty.element().bits() != Some(1);
        return op.is(ops::ARITH_CONSTANT) && is_data && !splat.is_some_and(is_zero);
    }
    if !ty.is_tensor() || is_blank(value) {
        return false;
    }
    let is_fill = op.is(ops::LINALG_FILL) || op.is(ops::TENSOR_SPLAT);
    let reads_nothing = op.captures().into_iter().all(|value| !value.ty().is_array() || is_blank(value));
    if !is_fill && !reads_nothing {
        return false;
    }
    let uses = value.uses();
    let is_uniform = is_fill || splat.is_some();
    let only_starts_results = is_uniform && uses.iter().all(|(user, position)| is_initial_value(*user, *position));
    let must_be_constant = uses
        .iter()
        .any(|(user, position)| *position > 0 && matches!(user.name(), ops::TENSOR_RESHAPE | ops::TOSA_RESCALE));
    !only_starts_results && !must_be_constant
}

/// Whether the operand of `user` at `position` is what a result starts from.
fn is_initial_value(user: Op, position: usize) -> bool {
    let Some(structure) = user.structure() else {
        return matches!((user.name(), position), (ops::TENSOR_INSERT_SLICE, 1) | (ops::SCF_FOR | ops::SCF_FORALL, _));
    };
    let inputs = &structure.operands[..structure.input_count];
    position >= inputs.len() && inputs.iter().any(|input| input.ty().is_array())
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
    let users: Vec<_> = buffer.block().ops().into_iter().filter(touches).collect();
    let filling = users.iter().take_while(|op| only_writes(**op)).count();
    let (first, later) = users.split_at(filling);
    let writes: Vec<_> = first.iter().flat_map(|op| accesses(*op)).filter(is_own).collect();
    if writes.is_empty() || later.is_empty() {
        return None;
    }
    // A buffer that is cleared and then updated holds a sum, not an input.
    let is_cleared = writes.iter().all(|write| write.op.operand(0).constant().is_some_and(is_zero));
    let is_updated = later.iter().flat_map(|op| accesses(*op)).any(|access| is_own(&access) && access.writes);
    if is_cleared && is_updated { None } else { Some(writes) }
}

/// Whether `op` reads no tensor, buffer or computed vector, and writes only to known buffers.
fn only_writes(op: Op) -> bool {
    let is_data = |value: Value| value.ty().is_tensor() || (value.ty().is_vector() && value.constant().is_none());
    !op.captures().into_iter().any(is_data)
        && accesses(op).iter().all(|access| access.memref.is_some() && access.writes)
}
