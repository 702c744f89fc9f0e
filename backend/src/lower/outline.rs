//! Moves the work of each parallel region into a function of its own, which takes the kernel's pointers.
//!
//! OpenMP hands a region its values through memory, where LLVM forgets that they do not overlap. It would then
//! load an input again after every store.

use sched_interpreter::ir::{Attr, Block, Builder, Op, Value};
use sched_interpreter::memory::is_view;
use std::collections::HashMap;

pub(super) fn regions(kernel: Op) {
    for (number, region) in kernel.find_all("omp.parallel").into_iter().enumerate() {
        let (name, ty) =
            (format!("sched.region{number}"), kernel.attr("function_type").expect("a function has a type"));
        let attrs =
            [("sym_name", Attr::string(&name)), ("function_type", ty), ("sym_visibility", Attr::string("private"))];
        let (function, body) = Builder::after(kernel).op_with_body("func.func", &[], &[], &attrs);
        let (end, old) =
            (Builder::at_end(body).op("func.return", &[], &[], &[]), region.body().expect("a region has a block"));
        old.ops_before_terminator().into_iter().for_each(|op| op.move_before(end));

        let mut captures =
            Captures { body, start: Builder::at_start(body), inside: HashMap::new(), passed: Vec::new() };
        for op in function.walk() {
            let is_outside = |value: &Value| !value.block().parent().is_some_and(|holder| function.contains(holder));
            for (position, operand) in op.operands().into_iter().enumerate().filter(|(_, operand)| is_outside(operand))
            {
                op.set_operand(position, captures.inside(operand));
            }
        }
        let passed = captures.passed;
        let types: Vec<_> = passed.iter().map(|value| value.ty().to_string()).collect();
        function.set_attr("function_type", Attr::parse(&format!("({}) -> ()", types.join(", "))));
        // Any other buffer may be a part of one of the kernel's.
        let is_own =
            |value: &Value| value.def().is_none() && Some(value.block()) == kernel.body() && !value.ty().is_index();
        let is_apart =
            |value: &Value| is_own(value) || value.ty().bits().is_some() || value.def_named("memref.alloca").is_some();
        if passed.iter().all(is_apart) {
            let promise = |value: &Value| Attr::parse(if is_own(value) { "{llvm.noalias}" } else { "{}" });
            function.set_attr("arg_attrs", Attr::array(&Vec::from_iter(passed.iter().map(promise))));
        }
        Builder::at_start(old).op("func.call", &passed, &[], &[("callee", Attr::symbol(&name))]);
    }
}

/// The values from outside a region that its function needs.
struct Captures {
    body: Block,
    start: Builder,
    inside: HashMap<Value, Value>,
    /// Those that it takes as arguments. Constants and views are made again.
    passed: Vec<Value>,
}

impl Captures {
    fn inside(&mut self, value: Value) -> Value {
        let is_free = |op: &Op| {
            is_view(*op)
                || matches!(
                    op.name(),
                    "arith.constant" | "ub.poison" | "builtin.unrealized_conversion_cast" | "memref.view"
                )
                || matches!(
                    op.name(),
                    "llvm.mlir.poison" | "llvm.insertvalue" | "llvm.extractvalue" | "llvm.getelementptr"
                )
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
