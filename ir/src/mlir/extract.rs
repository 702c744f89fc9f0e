//! Copies ops into a function of their own.
//!
//! ```text
//! %c = arith.addf %a, %b      =>      func.func @name(%x: f32, %y: f32) -> f32 {
//!                                       %z = arith.addf %x, %y
//!                                       return %z
//!                                     }
//! ```

use super::{Attr, Block, Builder, Module, Op, Type, Value};
use crate::ops;
use rustc_hash::{FxHashMap, FxHashSet};

impl Op {
    /// The values from outside that the op, or one that it holds, uses. Each is listed once.
    pub fn captures(self) -> Vec<Value> {
        let is_outside = |value: &Value| !value.block().parent().is_some_and(|holder| self.contains(holder));
        let mut seen = FxHashSet::default();
        self.walk()
            .into_iter()
            .flat_map(Op::operands)
            .filter(|value| seen.insert(*value) && is_outside(value))
            .collect()
    }
}

/// A function that is being put together from copies of ops.
pub struct Extract {
    module: Module,
    /// The function.
    pub function: Op,
    /// For each value of the original, the one that stands for it here.
    pub values: FxHashMap<Value, Value>,
}

impl Extract {
    /// An empty function of this name, in a module of its own.
    pub fn new(name: &str) -> Extract {
        let module = Module::empty();
        super::load_dialects(&["func"]);
        let attrs = [("sym_name", Attr::string(name)), ("function_type", Attr::of_type(Type::function(&[], &[])))];
        let (function, _) = Builder::at_end(module.body()).op_with_body(ops::FUNC_FUNC, &[], &[], &attrs);
        Extract { module, function, values: FxHashMap::default() }
    }

    /// The function's block.
    pub fn body(&self) -> Block {
        self.function.body().expect("it was made with a block")
    }

    /// Adds an argument that stands for `value`.
    pub fn argument(&mut self, value: Value) {
        self.values.insert(value, self.body().add_arg(value.ty()));
    }

    /// Inserts a copy of `op`. Something must stand for each of its [`Op::captures`].
    pub fn copy(&mut self, op: Op, builder: Builder) -> Op {
        let copy = builder.insert(op.detached_copy());
        for inner in copy.walk() {
            let own = |operand: Value| self.values.get(&operand).copied().unwrap_or(operand);
            inner.set_operands(&Vec::from_iter(inner.operands().into_iter().map(own)));
        }
        self.values.extend(op.results().into_iter().zip(copy.results()));
        copy
    }

    /// The module, once the function returns these of its own values.
    pub fn finish(self, results: &[Value]) -> Module {
        Builder::at_end(self.body()).op(ops::FUNC_RETURN, results, &[], &[]);
        self.function.update_function_type();
        self.module
    }
}
