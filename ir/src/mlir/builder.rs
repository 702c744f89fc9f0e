//! Making ops.

use super::{Attr, Block, Op, OpName, Type, Value, context};
use crate::ops;
use melior::ir::operation::OperationBuilder;
use melior::ir::{Identifier, Location, Region, RegionLike};
use mlir_sys as sys;

/// A point at which ops are inserted, and the location that they get.
#[derive(Clone, Copy)]
pub struct Builder {
    block: Block,
    /// `None` is the end of the block.
    before: Option<Op>,
    location: Location<'static>,
}

fn region_with_block() -> Region<'static> {
    let region = Region::new();
    region.append_block(melior::ir::Block::new(&[]));
    region
}

impl Builder {
    /// Inserts before `op`, with its location.
    pub fn before(op: Op) -> Builder {
        Builder { block: op.block().expect("the op stands in a block"), before: Some(op), location: op.location() }
    }

    /// Inserts after `op`, with its location.
    pub fn after(op: Op) -> Builder {
        Builder { before: op.next(), ..Builder::before(op) }
    }

    /// Appends to `block`, with the location of the op that holds it.
    pub fn at_end(block: Block) -> Builder {
        Builder { block, before: None, location: block.parent().expect("the block stands in an op").location() }
    }

    /// Inserts before the ops that `block` now holds.
    pub fn at_start(block: Block) -> Builder {
        Builder { before: block.first(), ..Builder::at_end(block) }
    }

    /// The same point, with the location of `op`.
    pub fn located_at(self, op: Op) -> Builder {
        Builder { location: op.location(), ..self }
    }

    /// The block that gets the ops.
    pub fn block(self) -> Block {
        self.block
    }

    /// Inserts an op that stands in no block.
    pub fn insert(self, op: Op) -> Op {
        assert!(op.block().is_none());
        let before = self.before.map_or(sys::MlirOperation { ptr: std::ptr::null_mut() }, Op::raw);
        // SAFETY: the block and the reference op are live. The block takes ownership of the detached op.
        unsafe { sys::mlirBlockInsertOwnedOperationBefore(self.block.raw(), before, op.raw()) };
        op
    }

    fn build(
        self,
        name: OpName,
        operands: &[Value],
        results: &[Type],
        attrs: &[(&str, Attr)],
        regions: Vec<Region<'static>>,
    ) -> Op {
        let operands: Vec<_> = operands.iter().map(|operand| operand.inner()).collect();
        let results: Vec<_> = results.iter().map(|result| result.inner()).collect();
        let attrs: Vec<_> = attrs.iter().map(|(name, attr)| (Identifier::new(context(), name), attr.inner())).collect();
        let built = OperationBuilder::new(&name, self.location)
            .add_operands(&operands)
            .add_results(&results)
            .add_attributes(&attrs)
            .add_regions_vec(regions)
            .build();
        let built = built.unwrap_or_else(|_| panic!("cannot build {name}"));
        self.insert(Op::wrap(built.into_raw()).expect("the op has been built"))
    }

    /// Makes an op with one region, and returns it with that region's empty block.
    pub fn op_with_body(
        self,
        name: OpName,
        operands: &[Value],
        results: &[Type],
        attrs: &[(&str, Attr)],
    ) -> (Op, Block) {
        let op = self.build(name, operands, results, attrs, vec![region_with_block()]);
        (op, op.body().expect("it was made with a block"))
    }

    /// Makes an `scf.for` from a start, an end and a step. `body` gets the variable and the carried values, and gives the next ones.
    pub fn for_loop(
        self,
        range: [Value; 3],
        carried: &[Value],
        body: impl FnOnce(Builder, Value, &[Value]) -> Vec<Value>,
    ) -> Op {
        let types: Vec<_> = carried.iter().map(|value| value.ty()).collect();
        let (op, block) = self.op_with_body(ops::SCF_FOR, &[&range[..], carried].concat(), &types, &[]);
        let variable = block.add_arg(range[0].ty());
        let arguments: Vec<_> = types.iter().map(|ty| block.add_arg(*ty)).collect();
        let inside = Builder::at_end(block);
        inside.op(ops::SCF_YIELD, &body(inside, variable, &arguments), &[], &[]);
        op
    }

    /// Makes an `scf.if` that gives the values of `then` if `condition` holds, and else those of `otherwise`.
    pub fn if_else(self, condition: Value, otherwise: &[Value], then: impl FnOnce(Builder) -> Vec<Value>) -> Op {
        let types: Vec<_> = otherwise.iter().map(|value| value.ty()).collect();
        let op = self.build(ops::SCF_IF, &[condition], &types, &[], vec![region_with_block(), region_with_block()]);
        let [taken, skipped] = [0, 1].map(|branch| Builder::at_end(op.blocks()[branch]));
        taken.op(ops::SCF_YIELD, &then(taken), &[], &[]);
        skipped.op(ops::SCF_YIELD, otherwise, &[], &[]);
        op
    }

    /// Makes an op whose one region has no block, such as a function that is defined elsewhere.
    pub fn declaration(self, name: OpName, attrs: &[(&str, Attr)]) -> Op {
        self.build(name, &[], &[], attrs, vec![Region::new()])
    }

    /// Makes an op without regions.
    pub fn op(self, name: OpName, operands: &[Value], results: &[Type], attrs: &[(&str, Attr)]) -> Op {
        self.build(name, operands, results, attrs, Vec::new())
    }

    /// Makes an op with one result, and returns that.
    pub fn value(self, name: OpName, operands: &[Value], result: Type, attrs: &[(&str, Attr)]) -> Value {
        self.op(name, operands, &[result], attrs).result(0)
    }

    /// Makes an op whose result has the type of its first operand.
    pub fn apply(self, name: OpName, operands: &[Value]) -> Value {
        self.value(name, operands, operands[0].ty(), &[])
    }

    /// Makes an op that turns `value` into another type.
    pub fn cast(self, name: OpName, value: Value, ty: Type) -> Value {
        self.value(name, &[value], ty, &[])
    }

    /// Makes an `arith.constant`.
    pub fn constant(self, value: Attr) -> Value {
        self.value(ops::ARITH_CONSTANT, &[], value.ty(), &[("value", value)])
    }

    /// Makes a constant of a scalar or vector type, filled with `element`.
    pub fn filled(self, ty: Type, element: Attr) -> Value {
        self.constant(if ty.is_vector() { Attr::dense(ty, &[element]) } else { element })
    }

    /// Makes a constant of an integer type or a vector of one.
    pub fn int(self, ty: Type, value: i64) -> Value {
        self.filled(ty, Attr::int(ty.element(), value))
    }

    /// Makes a constant of a float type or a vector of one.
    pub fn float(self, ty: Type, value: f64) -> Value {
        self.filled(ty, Attr::float(ty.element(), value))
    }

    /// Makes a value that stands in for one which is never used.
    pub fn poison(self, ty: Type) -> Value {
        self.value(ops::UB_POISON, &[], ty, &[("value", Attr::parse("#ub.poison"))])
    }

    /// Makes a constant index.
    pub fn index(self, value: i64) -> Value {
        self.int(Type::index(), value)
    }
}
