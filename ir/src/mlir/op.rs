//! Ops and blocks.

use super::{Attr, OpName, Type, Value, context, handle, interned, string_ref};
use crate::diagnostic::{Diagnostic, Place};
use melior::ir::operation::{OperationLike, OperationMutLike, OperationRefMut, WalkOrder, WalkResult};
use melior::ir::{BlockLike, BlockRef, Location, OperationRef, RegionLike, ValueLike};
use mlir_sys as sys;
use std::iter::successors;

handle! {
    /// An operation.
    Op(OperationRef<'static, 'static>), MlirOperation, checked by assert_not_erased
}

handle! {
    /// A list of ops with arguments.
    Block(BlockRef<'static, 'static>), MlirBlock
}

impl Op {
    fn inner_mut(self) -> OperationRefMut<'static, 'static> {
        // SAFETY: the op is live. The wrapper holds only its address, so it aliases no Rust reference.
        unsafe { OperationRefMut::from_raw(self.raw()) }
    }

    /// The full name, as in `linalg.matmul`. An erased op has the name `erased`, which matches no other.
    pub fn name(self) -> OpName {
        if self.is_erased() {
            return OpName::new("erased");
        }
        OpName::new(interned(self.inner().name().as_string_ref().to_raw()))
    }

    /// Whether the op has this full name.
    pub fn is(self, name: OpName) -> bool {
        self.name() == name
    }

    /// The part of the name before the first dot.
    pub fn dialect(self) -> &'static str {
        self.name().as_str().split('.').next().unwrap_or_default()
    }

    /// Where the op stands in its source file.
    pub fn place(self) -> Option<Place> {
        context::place(self.location())
    }

    /// The name that the op's location gives it, such as the name of an ONNX node.
    pub fn label(self) -> Option<&'static str> {
        context::label(self.location())
    }

    /// Wraps the location in a name, which the ops that a rewrite makes of this one inherit.
    pub fn set_label(self, label: &str) {
        let location = Location::name(context(), label, self.location());
        self.inner_mut().set_location(location);
    }

    pub(super) fn location(self) -> Location<'static> {
        self.inner().location()
    }

    /// An error at this op.
    pub fn error(self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(self.place(), message)
    }

    /// The operands, in order.
    pub fn operands(self) -> Vec<Value> {
        self.inner().operands().filter_map(|operand| Value::wrap(operand.to_raw())).collect()
    }

    /// One operand, which must exist.
    pub fn operand(self, index: usize) -> Value {
        let operand = self.inner().operand(index).ok().and_then(|operand| Value::wrap(operand.to_raw()));
        operand.expect("the op has this operand")
    }

    /// The operands of one group, for an op that has several of variable length.
    pub fn operand_group(self, group: usize) -> Vec<Value> {
        let sizes = self.ints("operandSegmentSizes").expect("the op has groups of operands");
        let start: i64 = sizes[..group].iter().sum();
        (start..start + sizes[group]).map(|index| self.operand(index as usize)).collect()
    }

    /// The results, in order.
    pub fn results(self) -> Vec<Value> {
        self.inner().results().filter_map(|result| Value::wrap(result.to_raw())).collect()
    }

    /// One result, which must exist.
    pub fn result(self, index: usize) -> Value {
        let result = self.inner().result(index).ok().and_then(|result| Value::wrap(result.to_raw()));
        result.expect("the op has this result")
    }

    /// An attribute or property by name.
    pub fn attr(self, name: &str) -> Option<Attr> {
        // SAFETY: the op is live.
        Attr::wrap(unsafe { sys::mlirOperationGetAttributeByName(self.raw(), string_ref(name)) })
    }

    /// All attributes and properties.
    pub fn attrs(self) -> Vec<(&'static str, Attr)> {
        let op = self.inner();
        let named = op.attributes().map(|(name, _)| interned(name.as_string_ref().to_raw()));
        named.filter_map(|name| Some((name, self.attr(name)?))).collect()
    }

    /// An integer or enum attribute.
    pub fn int(self, name: &str) -> Option<i64> {
        self.attr(name)?.as_int()
    }

    /// An attribute that lists integers, in any of MLIR's forms.
    pub fn ints(self, name: &str) -> Option<Vec<i64>> {
        self.attr(name)?.as_ints()
    }

    /// A string attribute.
    pub fn text(self, name: &str) -> Option<&'static str> {
        self.attr(name)?.as_str()
    }

    /// The symbol that the op defines, without the `@`.
    pub fn symbol_name(self) -> Option<&'static str> {
        self.text("sym_name")
    }

    /// Sets an attribute or property.
    pub fn set_attr(self, name: &str, value: Attr) {
        self.inner_mut().set_attribute(name, value.inner());
    }

    /// Removes an attribute, if the op has it.
    pub fn remove_attr(self, name: &str) {
        // SAFETY: the op is live.
        unsafe { sys::mlirOperationRemoveAttributeByName(self.raw(), string_ref(name)) };
    }

    /// Replaces one operand.
    pub fn set_operand(self, index: usize, value: Value) {
        assert!(index < self.inner().operand_count());
        self.inner_mut().set_operand(index, value.inner());
    }

    /// Replaces all operands.
    pub fn set_operands(self, values: &[Value]) {
        let values: Vec<_> = values.iter().map(|value| value.inner()).collect();
        self.inner_mut().set_operands(&values);
    }

    /// The blocks of all regions, in order.
    pub fn blocks(self) -> Vec<Block> {
        let op = self.inner();
        let blocks = op.regions().flat_map(|region| successors(region.first_block(), |block| block.next_in_region()));
        blocks.map(Block).collect()
    }

    /// The first block, if there is one.
    pub fn body(self) -> Option<Block> {
        self.blocks().first().copied()
    }

    /// The arguments of the first block. An op without a block has none.
    pub fn body_args(self) -> Vec<Value> {
        self.body().map_or_default(Block::args)
    }

    /// The ops of the first block. An op without a block has none.
    pub fn body_ops(self) -> Vec<Op> {
        self.body().map_or_default(Block::ops)
    }

    /// The block that holds the op.
    pub fn block(self) -> Option<Block> {
        self.inner().block().map(Block)
    }

    /// The op that holds this one.
    pub fn parent(self) -> Option<Op> {
        self.inner().parent_operation().map(Op)
    }

    /// The ops around this one, innermost first.
    pub fn ancestors(self) -> impl Iterator<Item = Op> {
        successors(self.parent(), |op| op.parent())
    }

    /// Whether `other` is this op or nested in it.
    pub fn contains(self, other: Op) -> bool {
        self == other || other.ancestors().any(|ancestor| ancestor == self)
    }

    /// This op or the ancestor of it that stands directly in `block`.
    pub fn ancestor_in(self, block: Block) -> Option<Op> {
        successors(Some(self), |op| op.parent()).find(|op| op.block() == Some(block))
    }

    /// The next op in the block.
    pub fn next(self) -> Option<Op> {
        self.inner().next_in_block().map(Op)
    }

    /// Whether this op comes before `other`, which stands in the same block.
    pub fn is_before(self, other: Op) -> bool {
        self.inner().is_before_in_block(other.inner())
    }

    /// This op and all that are nested in it, each before those that it holds.
    pub fn walk(self) -> Vec<Op> {
        self.collect(WalkOrder::PreOrder)
    }

    /// This op and all that are nested in it, each after those that it holds.
    pub fn walk_inside_out(self) -> Vec<Op> {
        self.collect(WalkOrder::PostOrder)
    }

    /// The ops of one name among [`Op::walk`].
    pub fn find_all(self, name: OpName) -> Vec<Op> {
        self.walk().into_iter().filter(|op| op.is(name)).collect()
    }

    fn collect(self, order: WalkOrder) -> Vec<Op> {
        let mut ops = Vec::new();
        self.inner().walk(order, |op| {
            ops.extend(Op::wrap(op.to_raw()));
            WalkResult::Advance
        });
        ops
    }

    /// Runs MLIR's verifier on the op and what it holds.
    pub fn verify(self) -> Result<(), Diagnostic> {
        self.attempt("invalid op", || self.inner().verify())
    }

    /// Runs `action`, which says whether it succeeded. The error is the first that MLIR emitted, or else `fallback`.
    pub(super) fn attempt(self, fallback: &str, action: impl FnOnce() -> bool) -> Result<(), Diagnostic> {
        let (succeeded, emitted) = super::capture(action);
        if succeeded {
            return Ok(());
        }
        Err(Diagnostic::first_error(emitted).unwrap_or_else(|| self.error(fallback)))
    }

    /// The text of an op that is known to be valid.
    pub fn print_valid(self) -> String {
        self.print_with(|_| {})
    }

    /// Like [`Op::print_valid`], with no aliases or numbering from the module around it.
    pub fn print_alone(self) -> String {
        // SAFETY: `print_with` owns the flags.
        self.print_with(|flags| unsafe { sys::mlirOpPrintingFlagsUseLocalScope(flags) })
    }

    /// Like [`Op::print_valid`], without the contents of resources.
    pub fn print_without_resources(self) -> String {
        // SAFETY: `print_with` owns the flags.
        self.print_with(|flags| unsafe { sys::mlirOpPrintingFlagsElideLargeResourceString(flags, 1) })
    }

    fn print_with(self, adjust: impl FnOnce(sys::MlirOpPrintingFlags)) -> String {
        // SAFETY: the op is live, and the flags are freed after their only use.
        let ((), text) = super::written(|append, text| unsafe {
            let flags = sys::mlirOpPrintingFlagsCreate();
            sys::mlirOpPrintingFlagsAssumeVerified(flags);
            adjust(flags);
            sys::mlirOperationPrintWithFlags(self.raw(), flags, append, text);
            sys::mlirOpPrintingFlagsDestroy(flags);
        });
        text
    }

    /// A deep copy that stands in no block. Insert it or erase it.
    pub fn detached_copy(self) -> Op {
        // SAFETY: the op is live. The caller owns the copy.
        Op::wrap(unsafe { sys::mlirOperationClone(self.raw()) }).expect("cloning cannot fail")
    }

    /// Moves the op to just before `other`.
    pub fn move_before(self, other: Op) {
        self.inner_mut().move_before(other.inner());
    }

    /// Redirects the uses of the results to `values`, and erases the op.
    pub fn replace_with(self, values: &[Value]) {
        for (result, value) in self.results().into_iter().zip(values) {
            result.replace_uses(*value);
        }
        self.erase();
    }
}

impl Block {
    /// The ops, in order.
    pub fn ops(self) -> Vec<Op> {
        successors(self.first(), |op| op.next()).collect()
    }

    /// The first op.
    pub fn first(self) -> Option<Op> {
        self.0.first_operation().map(Op)
    }

    /// The last op, if it is a terminator.
    pub fn terminator(self) -> Option<Op> {
        self.0.terminator().map(Op)
    }

    /// The ops before the terminator.
    pub fn ops_before_terminator(self) -> Vec<Op> {
        let terminator = self.terminator();
        self.ops().into_iter().filter(|op| Some(*op) != terminator).collect()
    }

    /// The operands of the terminator.
    pub fn yielded(self) -> Vec<Value> {
        self.terminator().map_or_default(Op::operands)
    }

    /// The arguments, in order.
    pub fn args(self) -> Vec<Value> {
        (0..self.0.argument_count()).filter_map(|index| Value::wrap(self.0.argument(index).ok()?.to_raw())).collect()
    }

    /// Appends an argument.
    pub fn add_arg(self, ty: Type) -> Value {
        let location = self.parent().map_or_else(|| Location::unknown(context()), Op::location);
        Value::wrap(self.0.add_argument(ty.inner(), location).to_raw()).expect("the argument was just made")
    }

    /// The op that holds the block.
    pub fn parent(self) -> Option<Op> {
        self.0.parent_operation().map(Op)
    }
}
