//! Moves parts of a kernel into functions of their own, which take its pointers.
//!
//! ```text
//! omp.parallel { work on %a, %b }   =>   omp.parallel { call @sched.region0(%a, %b) }
//!                                        func @sched.region0(%a {llvm.noalias}, %b {llvm.noalias}) { work }
//! ```
//!
//! OpenMP hands a region its values through memory, where LLVM forgets that they do not overlap. It would then
//! load an input again after every store. And on one function with all loops of a whole model, it would take very long.

use crate::llvm;
use sched_ir::memory::is_view;
use sched_ir::{Attr, Block, Builder, Op, Type, Value, ops};
use std::collections::HashMap;

const VECTOR_NEST: &str = "sched.vectors";
const SCALAR_NEST: &str = "sched.scalars";
/// How the names of a large kernel's functions begin: first for those that are all vector code, then for the others.
pub const NESTS: [&str; 2] = [VECTOR_NEST, SCALAR_NEST];
/// How the names of a small kernel's functions begin.
const REGION: &str = "sched.region";
/// From this many loop nests on, a kernel is large.
const MANY_NESTS: usize = 24;

/// Moves the work of each parallel region, and each loop nest of a large kernel. Equal ones share a function.
pub(crate) fn nests(kernel: Op) {
    let regions = kernel.find_all(ops::OMP_PARALLEL).into_iter().filter_map(Op::body);
    let mut parts: Vec<_> = regions.map(Block::ops_before_terminator).collect();
    let is_serial_nest = |op: &Op| op.is(ops::SCF_FOR) && op.find_all(ops::OMP_PARALLEL).is_empty();
    let serial_nests: Vec<_> = kernel.blocks().into_iter().flat_map(Block::ops).filter(is_serial_nest).collect();
    let is_large = parts.len() + serial_nests.len() >= MANY_NESTS;
    if is_large {
        parts.extend(serial_nests.into_iter().filter(|nest| nest.results().is_empty()).map(|nest| vec![nest]));
    }

    // Only a large kernel looks for equal functions, so only there is the key a function's text.
    let mut names = HashMap::new();
    for part in parts {
        let call_site = Builder::after(*part.last().expect("a region asks for its thread's number"));
        let (function, arguments) = outline(kernel, &part, is_large);
        let stem = if is_large { stem_of(function) } else { REGION };
        let fresh_name = format!("{stem}{}", names.len());
        let key = if is_large { function.print_alone() } else { fresh_name.clone() };
        let name = names.entry(key).or_insert(fresh_name.clone());
        call_site.op(ops::FUNC_CALL, &arguments, &[], &[("callee", Attr::symbol(name))]);
        if *name == fresh_name {
            function.set_attr("sym_name", Attr::string(name));
        } else {
            function.erase();
        }
    }
}

fn stem_of(function: Op) -> &'static str {
    let has_scalars = function.walk().iter().any(|op| matches!(op.name(), ops::MEMREF_LOAD | ops::MEMREF_STORE));
    if has_scalars { SCALAR_NEST } else { VECTOR_NEST }
}

/// Moves `part` into a new function, and returns that with the values to call it with.
fn outline(kernel: Op, part: &[Op], passes_buffers: bool) -> (Op, Vec<Value>) {
    let attrs = [
        ("sym_name", Attr::string("unnamed")),
        ("function_type", Attr::of_type(Type::function(&[], &[]))),
        ("sym_visibility", Attr::string("private")),
    ];
    let (function, body) = Builder::after(kernel).op_with_body(ops::FUNC_FUNC, &[], &[], &attrs);
    let end = Builder::at_end(body).op(ops::FUNC_RETURN, &[], &[], &[]);
    for op in part {
        op.move_before(end);
    }

    let start = Builder::at_start(body);
    let mut captures = Captures { start, passes_buffers, inside: HashMap::new(), passed: Vec::new() };
    for op in function.walk() {
        for (position, operand) in op.operands().into_iter().enumerate() {
            let is_inside = operand.block().parent().is_some_and(|holder| function.contains(holder));
            if !is_inside {
                op.set_operand(position, captures.inside(operand));
            }
        }
    }
    let types: Vec<_> = captures.passed.iter().map(|value| value.ty()).collect();
    function.set_attr("function_type", Attr::of_type(Type::function(&types, &[])));
    promise_no_overlap(kernel, function, &captures.passed);
    (function, captures.passed)
}

/// Marks the pointers among the arguments as `noalias`, unless another argument may be a part of their memory.
fn promise_no_overlap(kernel: Op, function: Op, arguments: &[Value]) {
    let mut dictionaries = Vec::new();
    for argument in arguments {
        let is_own_pointer = match argument.def() {
            Some(op) => llvm::is_buffer(op),
            None => Some(argument.block()) == kernel.body() && !argument.ty().is_index(),
        };
        if is_own_pointer {
            dictionaries.push(Attr::dictionary(&[("llvm.noalias", Attr::unit())]));
        } else if argument.ty().bits().is_some() || argument.def_named(ops::MEMREF_ALLOCA).is_some() {
            dictionaries.push(Attr::dictionary(&[]));
        } else {
            return;
        }
    }
    function.set_attr("arg_attrs", Attr::array(&dictionaries));
}

/// The values from outside that a function needs.
struct Captures {
    /// The start of the function.
    start: Builder,
    /// Whether the function takes the address of each buffer, so that it serves wherever those lie.
    passes_buffers: bool,
    /// What stands for each value inside the function.
    inside: HashMap<Value, Value>,
    /// The values that the function takes as arguments. Constants and views are made again instead.
    passed: Vec<Value>,
}

impl Captures {
    /// What stands for `value` inside the function.
    fn inside(&mut self, value: Value) -> Value {
        if let Some(known) = self.inside.get(&value) {
            return *known;
        }
        if let Some(op) = value.def().filter(|op| self.is_made_again(*op)) {
            let copy = op.detached_copy();
            let operands: Vec<_> = op.operands().into_iter().map(|operand| self.inside(operand)).collect();
            copy.set_operands(&operands);
            self.start.insert(copy);
            self.inside.extend(op.results().into_iter().zip(copy.results()));
        } else {
            self.passed.push(value);
            self.inside.insert(value, self.start.block().add_arg(value.ty()));
        }
        self.inside[&value]
    }

    fn is_made_again(&self, op: Op) -> bool {
        match op.name() {
            ops::ARITH_CONSTANT | ops::UB_POISON | ops::BUILTIN_UNREALIZED_CONVERSION_CAST | ops::MEMREF_VIEW => true,
            ops::LLVM_MLIR_POISON | ops::LLVM_MLIR_ADDRESSOF | ops::LLVM_INSERTVALUE | ops::LLVM_EXTRACTVALUE => true,
            ops::LLVM_GETELEMENTPTR => !(self.passes_buffers && llvm::is_buffer(op)),
            _ => is_view(op),
        }
    }
}
