//! SSA values.

use super::{Attr, Block, Op, OpName, Type, context, handle};
use crate::diagnostic::Place;
use crate::ops;
use melior::ir::block::BlockArgument;
use melior::ir::operation::OperationResult;
use melior::ir::{BlockLike, TypeLike, ValueLike};
use mlir_sys as sys;

handle! {
    /// The result of an op or the argument of a block.
    Value(melior::ir::Value<'static, 'static>), MlirValue, checked by assert_not_erased
}

impl Value {
    fn as_result(self) -> Option<OperationResult<'static, 'static>> {
        // A conversion that fails would print the value.
        if self.0.is_operation_result() { self.inner().try_into().ok() } else { None }
    }

    fn expect_argument(self) -> BlockArgument<'static, 'static> {
        self.inner().try_into().expect("a value is a result or an argument")
    }

    /// The type.
    pub fn ty(self) -> Type {
        Type::wrap(self.0.r#type().to_raw()).expect("a value has a type")
    }

    /// Changes the type. Its users must be made to fit.
    pub fn set_type(self, ty: Type) {
        self.inner().set_type(ty.inner());
    }

    /// Where the value's op or, for a block argument, its name stands in the source.
    pub fn place(self) -> Option<Place> {
        context::place(self.0.location())
    }

    /// The op whose result this is.
    pub fn def(self) -> Option<Op> {
        Op::wrap(self.as_result()?.owner().to_raw())
    }

    /// The op whose result this is, if it has this name.
    pub fn def_named(self, name: OpName) -> Option<Op> {
        self.def().filter(|op| op.is(name))
    }

    /// The block that has this value as an argument, or that holds its op.
    pub fn block(self) -> Block {
        let block = match self.def() {
            Some(op) => op.block(),
            None => Block::wrap(self.expect_argument().owner().to_raw()),
        };
        block.expect("the value stands in a block")
    }

    /// The position among the op's results or the block's arguments.
    pub fn position(self) -> usize {
        match self.as_result() {
            Some(result) => result.result_number(),
            None => self.expect_argument().argument_number(),
        }
    }

    /// Whether the value is an argument of the first block of `op`.
    pub fn is_argument_of(self, op: Op) -> bool {
        self.def().is_none() && Some(self.block()) == op.body()
    }

    /// Each op that uses the value, with the position of the operand.
    pub fn uses(self) -> Vec<(Op, usize)> {
        let mut uses = Vec::new();
        // SAFETY: the value is live, so its list of uses is too, and nothing changes it here.
        unsafe {
            let mut operand = sys::mlirValueGetFirstUse(self.raw());
            while !operand.ptr.is_null() {
                let owner = Op::wrap(sys::mlirOpOperandGetOwner(operand));
                uses.extend(owner.map(|op| (op, sys::mlirOpOperandGetOperandNumber(operand) as usize)));
                operand = sys::mlirOpOperandGetNextUse(operand);
            }
        }
        uses
    }

    /// The op of each use.
    pub fn users(self) -> Vec<Op> {
        self.uses().into_iter().map(|(op, _)| op).collect()
    }

    /// Whether no op uses the value.
    pub fn is_unused(self) -> bool {
        // SAFETY: the value is live.
        unsafe { sys::mlirValueGetFirstUse(self.raw()) }.ptr.is_null()
    }

    /// Makes every use refer to `other`.
    pub fn replace_uses(self, other: Value) {
        if self != other {
            // SAFETY: both values are live.
            unsafe { sys::mlirValueReplaceAllUsesOfWith(self.raw(), other.raw()) }
        }
    }

    /// The attribute of the `arith.constant` that defines the value.
    pub fn constant(self) -> Option<Attr> {
        self.def_named(ops::ARITH_CONSTANT)?.attr("value")
    }

    /// The value, if it is a constant integer or index.
    pub fn constant_int(self) -> Option<i64> {
        self.constant()?.as_int()
    }
}
