//! Moves parts of a kernel into functions of their own, which take its pointers.
//!
//! OpenMP hands a region its values through memory, where LLVM forgets that they do not overlap. It would then
//! load an input again after every store. And on one function with all loops of a whole model, it would take very long.

use crate::llvm;
use sched_ir::memory::is_view;
use sched_ir::{Attr, Block, Builder, Op, Type, Value, ops};
use std::collections::HashMap;

/// How the functions of a large kernel begin: those that are all vector code, and the others.
pub const NESTS: [&str; 2] = ["sched.vectors", "sched.scalars"];
/// From this many loop nests on, a kernel is large.
const MANY_NESTS: usize = 24;

/// Moves the work of each parallel region, and each loop nest of a large kernel. Equal ones share a function.
pub(super) fn nests(kernel: Op) {
    let is_serial = |op: &Op| op.is(ops::SCF_FOR) && op.find_all(ops::OMP_PARALLEL).is_empty();
    let loops = kernel.blocks().into_iter().flat_map(Block::ops).filter(is_serial).map(|op| vec![op]);
    let regions =
        kernel.find_all(ops::OMP_PARALLEL).into_iter().filter_map(|op| Some(op.body()?.ops_before_terminator()));
    let (mut all, loops) = (Vec::from_iter(regions), Vec::from_iter(loops));
    let is_large = all.len() + loops.len() >= MANY_NESTS;
    all.extend(loops.into_iter().filter(|ops| is_large && ops[0].results().is_empty()));
    let mut names = HashMap::new();
    for ops in all {
        let call = Builder::after(*ops.last().expect("a region asks for its thread's number"));
        let (function, passed) = outline(kernel, &ops, is_large);
        let has_scalars = || function.walk().iter().any(|op| matches!(op.name(), ops::MEMREF_LOAD | ops::MEMREF_STORE));
        let stem = if is_large { NESTS[usize::from(has_scalars())] } else { "sched.region" };
        let fresh = format!("{stem}{}", names.len());
        let name = names.entry(if is_large { function.print_alone() } else { fresh.clone() }).or_insert(fresh.clone());
        call.op(ops::FUNC_CALL, &passed, &[], &[("callee", Attr::symbol(name))]);
        if *name == fresh { function.set_attr("sym_name", Attr::string(name)) } else { function.erase() }
    }
}

/// A function that holds `ops`, and the values to call it with.
fn outline(kernel: Op, ops: &[Op], passes_buffers: bool) -> (Op, Vec<Value>) {
    let attrs = [
        ("sym_name", Attr::string("unnamed")),
        ("function_type", Attr::of_type(Type::function(&[], &[]))),
        ("sym_visibility", Attr::string("private")),
    ];
    let (function, body) = Builder::after(kernel).op_with_body(ops::FUNC_FUNC, &[], &[], &attrs);
    let end = Builder::at_end(body).op(ops::FUNC_RETURN, &[], &[], &[]);
    ops.iter().for_each(|op| op.move_before(end));

    let (start, inside, passed) = (Builder::at_start(body), HashMap::new(), Vec::new());
    let mut captures = Captures { body, start, passes_buffers, inside, passed };
    for op in function.walk() {
        let is_outside = |value: &Value| !value.block().parent().is_some_and(|holder| function.contains(holder));
        for (position, operand) in op.operands().into_iter().enumerate().filter(|(_, operand)| is_outside(operand)) {
            op.set_operand(position, captures.inside(operand));
        }
    }
    let passed = captures.passed;
    let types: Vec<_> = passed.iter().map(|value| value.ty()).collect();
    function.set_attr("function_type", Attr::of_type(Type::function(&types, &[])));
    // Any other buffer may be a part of one of the kernel's.
    let is_own = |value: &Value| match value.def() {
        Some(op) => llvm::is_buffer(op),
        None => Some(value.block()) == kernel.body() && !value.ty().is_index(),
    };
    let is_apart =
        |value: &Value| is_own(value) || value.ty().bits().is_some() || value.def_named(ops::MEMREF_ALLOCA).is_some();
    if passed.iter().all(is_apart) {
        let promise = |value: &Value| Attr::parse(if is_own(value) { "{llvm.noalias}" } else { "{}" });
        function.set_attr("arg_attrs", Attr::array(&Vec::from_iter(passed.iter().map(promise))));
    }
    (function, passed)
}

/// The values from outside that a function needs.
struct Captures {
    body: Block,
    start: Builder,
    /// Whether it takes the place of each buffer, so that it serves wherever those lie.
    passes_buffers: bool,
    inside: HashMap<Value, Value>,
    /// Those that it takes as arguments. Constants and views are made again.
    passed: Vec<Value>,
}

impl Captures {
    fn inside(&mut self, value: Value) -> Value {
        let is_free = |op: &Op| match op.name() {
            ops::ARITH_CONSTANT | ops::UB_POISON | ops::BUILTIN_UNREALIZED_CONVERSION_CAST | ops::MEMREF_VIEW => true,
            ops::LLVM_MLIR_POISON | ops::LLVM_MLIR_ADDRESSOF | ops::LLVM_INSERTVALUE | ops::LLVM_EXTRACTVALUE => true,
            ops::LLVM_GETELEMENTPTR => !(self.passes_buffers && llvm::is_buffer(*op)),
            _ => is_view(*op),
        };
        match (self.inside.contains_key(&value), value.def().filter(is_free)) {
            (true, _) => {}
            (false, Some(op)) => {
                let (copy, operands) =
                    (op.detached_copy(), Vec::from_iter(op.operands().into_iter().map(|operand| self.inside(operand))));
                copy.set_operands(&operands);
                self.inside.extend(op.results().into_iter().zip(self.start.insert(copy).results()));
            }
            (false, None) => {
                self.passed.push(value);
                self.inside.insert(value, self.body.add_arg(value.ty()));
            }
        }
        self.inside[&value]
    }
}
