//! Makes ops on registers, and makes none twice.

use super::lanes::{count_of, register_type};
use rustc_hash::FxHashMap;
use sched_ir::{Attr, Block, Builder, Op, OpName, Type, Value, ops};

/// The block, name, operands, result type and attributes of an op.
type OpKey = (Block, OpName, Vec<Value>, Type, Vec<(&'static str, Attr)>);

#[derive(Default)]
pub(super) struct Emitter {
    /// In each block that is being rewritten, the op before which new ones go.
    cursors: FxHashMap<Block, Op>,
    /// The results of the ops that were made so far.
    made: FxHashMap<OpKey, Value>,
    /// For a register, the conditions outside of which it is poison.
    guards: FxHashMap<Value, Vec<Value>>,
}

impl Emitter {
    /// Has the new ops of `block` go before `op` from now on.
    pub fn set_cursor(&mut self, block: Block, op: Op) {
        self.cursors.insert(block, op);
    }

    /// A builder that inserts before the op of `block` that is being rewritten.
    pub fn builder(&self, block: Block) -> Builder {
        Builder::before(self.cursors[&block])
    }

    /// Makes an op without effects or attributes in `block`, or finds the same one that was made before.
    pub fn make(&mut self, block: Block, name: OpName, operands: &[Value], ty: Type) -> Value {
        self.make_with(block, name, operands, ty, &[])
    }

    /// Like [`Emitter::make`], for an op with attributes.
    pub fn make_with(
        &mut self,
        block: Block,
        name: OpName,
        operands: &[Value],
        ty: Type,
        attrs: &[(&'static str, Attr)],
    ) -> Value {
        let cursor = self.cursors[&block];
        let key = (block, name, operands.to_vec(), ty, attrs.to_vec());
        *self.made.entry(key).or_insert_with(|| Builder::before(cursor).value(name, operands, ty, attrs))
    }

    pub fn constant(&mut self, block: Block, value: Attr) -> Value {
        self.make_with(block, ops::ARITH_CONSTANT, &[], value.ty(), &[("value", value)])
    }

    /// A constant register of `count` lanes with these elements. A single element fills all lanes.
    pub fn constant_lanes(&mut self, block: Block, elements: &[Attr], count: usize) -> Value {
        let ty = register_type(elements[0].ty(), count);
        self.constant(block, if count == 1 { elements[0] } else { Attr::dense(ty, elements) })
    }

    /// A register of `count` lanes that each hold `scalar`.
    pub fn splat(&mut self, scalar: Value, count: usize) -> Value {
        if count == 1 {
            return scalar;
        }
        let splat = self.make(scalar.block(), ops::VECTOR_BROADCAST, &[scalar], register_type(scalar.ty(), count));
        self.inherit_guards(splat, &[scalar]);
        splat
    }

    /// `register` with lanes of type `element`. The op `cast` converts them, unless they have that type already.
    pub fn cast_lanes(&mut self, block: Block, cast: OpName, register: Value, element: Type) -> Value {
        let ty = register_type(element, count_of(register));
        if ty == register.ty() { register } else { self.make(block, cast, &[register], ty) }
    }

    /// The conditions outside of which `register` is known to be poison.
    pub fn guards_of(&self, register: Value) -> &[Value] {
        self.guards.get(&register).map_or(&[], Vec::as_slice)
    }

    /// Records that `register` is poison wherever one of `conditions` does not hold.
    pub fn set_guards(&mut self, register: Value, conditions: Vec<Value>) {
        self.guards.insert(register, conditions);
    }

    /// Records that `register` is poison wherever one of `operands` is.
    pub fn inherit_guards(&mut self, register: Value, operands: &[Value]) {
        let mut guards = Vec::new();
        for guard in operands.iter().flat_map(|operand| self.guards_of(*operand)) {
            if !guards.contains(guard) {
                guards.push(*guard);
            }
        }
        if !guards.is_empty() {
            self.set_guards(register, guards);
        }
    }
}
