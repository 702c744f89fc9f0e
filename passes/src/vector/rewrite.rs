//! Walks a function in order, and decides for each op whether it is deferred, rewritten at once, or left to MLIR.
//!
//! A loop is rebuilt so that it carries registers:
//!
//! ```text
//! scf.for .. iter_args(%sum : vector<2x8xf32>)   =>   scf.for .. iter_args(%sum0, %sum1 : vector<8xf32>)
//! ```

use super::lanes;
use super::reduce::reduce;
use super::reduction::Reduction;
use super::selector::{Derivation, Held, Selector, can_defer, is_elementwise};
use super::transfer::Transfer;
use crate::shapes::flat_type;
use rustc_hash::FxHashSet;
use sched_ir::memory::{Access, accesses, buffer_of};
use sched_ir::{Attr, Block, Builder, ForLoop, Op, Type, Value, ops};
use sched_machine::Target;
use std::rc::Rc;

/// Cuts all vectors in the body of a function of `module` into registers.
pub(super) fn function_body(module: Op, body: Block, target: &Target) {
    let mut rewriter =
        Rewriter { selector: Selector::new(module, target), visited: FxHashSet::default(), replaced: Vec::new() };
    rewriter.rewrite_block(body);
    rewriter.replaced.into_iter().rev().for_each(Op::erase);
}

struct Rewriter<'a> {
    selector: Selector<'a>,
    visited: FxHashSet<Op>,
    /// The ops to erase at the end. Each is listed after those that it uses.
    replaced: Vec<Op>,
}

impl Rewriter<'_> {
    fn rewrite_block(&mut self, block: Block) {
        // These are the vectors of this block whose loads have been put off.
        let mut reads: Vec<Value> = Vec::new();
        for op in block.ops() {
            self.selector.emitter.set_cursor(block, op);
            if self.visited.contains(&op) {
                continue;
            }
            if !reads.is_empty() {
                self.hold_overwritten(op, &mut reads);
            }
            self.rewrite_op(op);
            self.visited.insert(op);
            if let Some(result) = op.results().first()
                && let Some(Derivation::Read(_)) = self.selector.derivations.get(result)
            {
                reads.push(*result);
            }
        }
    }

    fn rewrite_nested(&mut self, op: Op) {
        for block in op.blocks() {
            self.rewrite_block(block);
        }
    }

    fn rewrite_op(&mut self, op: Op) {
        let is_vector = |value: &Value| value.ty().is_vector();
        if !op.operands().iter().any(is_vector) && !op.results().iter().any(is_vector) {
            return self.rewrite_nested(op);
        }
        if op.is(ops::SCF_YIELD) && op.parent().and_then(ForLoop::of).is_some() {
            // `carry_registers` rewrites it with its loop.
            return;
        }
        if let Some(transfer) = Transfer::of(op) {
            self.rewrite_transfer(op, transfer);
        } else if can_defer(op) {
            self.defer(op);
        } else if let Some(reduction) = Reduction::of(op) {
            self.rewrite_reduction(op, &reduction);
        } else if let Some(for_loop) = ForLoop::of(op) {
            self.carry_registers(for_loop);
        } else {
            return self.leave_to_mlir(op);
        }
        self.replaced.push(op);
    }

    /// A write happens now. A read waits until its elements are asked for.
    fn rewrite_transfer(&mut self, op: Op, transfer: Transfer) {
        if op.results().is_empty() {
            self.selector.write(&transfer);
        } else {
            self.selector.derivations.insert(op.result(0), Derivation::Read(Rc::new(transfer)));
        }
    }

    fn rewrite_reduction(&mut self, op: Op, reduction: &Reduction) {
        let result = op.result(0);
        let held = reduce(&mut self.selector, reduction, result);
        self.visited.extend(op.walk());
        if result.ty().is_vector() {
            self.selector.derivations.insert(result, Derivation::Held(Rc::new(held)));
        } else {
            result.replace_uses(held.registers[0]);
        }
    }

    fn defer(&mut self, op: Op) {
        let result = op.result(0);
        self.selector.derivations.insert(result, Derivation::Deferred(op));
        if !result.ty().is_vector() {
            let scalar = self.selector.evaluate(op, &lanes::single(0));
            return result.replace_uses(scalar);
        }
        // An update of held registers in place frees one for each that it fills, so do it now. Deferred,
        // the steps of an unrolled reduction would run one accumulator at a time, with all inputs live.
        let is_freed = |operand: &Value| self.selector.is_held(*operand) && operand.uses().len() == 1;
        if is_elementwise(op) && op.operands().iter().any(is_freed) {
            self.selector.hold(result);
        }
    }

    /// Loads those of `reads` that are still needed and that `op` may overwrite. Only the reads that can wait remain.
    fn hold_overwritten(&mut self, op: Op, reads: &mut Vec<Value>) {
        let written: Vec<_> = accesses(op).iter().filter(|access| access.writes).map(Access::buffer).collect();
        if written.is_empty() {
            return;
        }
        for read in std::mem::take(reads) {
            let Some(Derivation::Read(transfer)) = self.selector.derivations.get(&read) else { continue };
            if !self.is_needed(read) {
                continue;
            }
            // A buffer that is not known may be any.
            let buffer = buffer_of(transfer.memref);
            if buffer.is_none() || written.contains(&None) || written.contains(&buffer) {
                self.selector.hold(read);
            } else {
                reads.push(read);
            }
        }
    }

    /// Whether an op that has yet to be rewritten may ask for elements of `vector`.
    fn is_needed(&self, vector: Value) -> bool {
        let is_lazy = |value: &Value| {
            matches!(self.selector.derivations.get(value), Some(Derivation::Deferred(_) | Derivation::Read(_)))
        };
        let (mut pending, mut seen) = (vec![vector], FxHashSet::default());
        while let Some(value) = pending.pop() {
            for user in value.users().into_iter().filter(|user| seen.insert(*user)) {
                if !self.visited.contains(&user) {
                    return true;
                }
                pending.extend(user.results().into_iter().filter(is_lazy));
            }
        }
        false
    }

    /// Rebuilds a loop so that it carries registers in place of vectors.
    fn carry_registers(&mut self, old: ForLoop) {
        let initial = self.registers_of(old.initial_values());
        let types: Vec<_> = initial.iter().map(|register| register.ty()).collect();
        let operands = [&[old.lower(), old.upper(), old.step()], &initial[..]].concat();
        let (new, body) = Builder::before(old.op()).op_with_body(ops::SCF_FOR, &operands, &types, &old.op().attrs());
        self.selector.emitter.set_cursor(new.block().expect("it was inserted"), new);
        self.visited.insert(old.op());
        for ty in [old.step().ty()].into_iter().chain(types) {
            body.add_arg(ty);
        }

        let end = Builder::at_end(body).op(ops::SCF_YIELD, &old.body().yielded(), &[], &[]);
        old.body().terminator().expect("a loop yields").erase();
        for op in old.body().ops() {
            op.move_before(end);
        }
        let first = body.first().expect("it holds a terminator");
        let placeholders = self.stand_in(Builder::before(first), old.body().args(), body.args());
        // The placeholders stand in the body, but are not part of what is rewritten.
        self.visited.extend(placeholders);
        self.rewrite_block(body);
        let yielded = self.registers_of(end.operands());
        end.set_operands(&yielded);
        self.stand_in(Builder::before(old.op()), old.op().results(), new.results());
    }

    /// The values, with each vector replaced by all of its registers.
    fn registers_of(&mut self, values: Vec<Value>) -> Vec<Value> {
        let mut registers = Vec::new();
        for value in values {
            if value.ty().is_vector() {
                let layout = self.selector.layout_of(value);
                registers.extend(layout.pieces.iter().map(|lanes| self.selector.piece(value, lanes)));
            } else {
                registers.push(value);
            }
        }
        registers
    }

    /// Redirects the uses of the values `old` to `new`, which is in the form that [`Self::registers_of`] gives. The uses
    /// of a vector go to a placeholder op that is known to be held in its registers. Returns the placeholders.
    fn stand_in(&mut self, builder: Builder, old: Vec<Value>, new: Vec<Value>) -> Vec<Op> {
        let (mut new, mut placeholders) = (new.into_iter(), Vec::new());
        for value in old {
            if !value.ty().is_vector() {
                value.replace_uses(new.next().expect("there is a value for each"));
                continue;
            }
            let layout = self.selector.layout_of(value);
            let registers = new.by_ref().take(layout.pieces.len()).collect();
            let placeholder = builder.op(ops::BUILTIN_UNREALIZED_CONVERSION_CAST, &[], &[value.ty()], &[]);
            value.replace_uses(placeholder.result(0));
            let held = Derivation::Held(Rc::new(Held { layout, registers }));
            self.selector.derivations.insert(placeholder.result(0), held);
            placeholders.push(placeholder);
        }
        self.replaced.extend(&placeholders);
        placeholders
    }

    fn leave_to_mlir(&mut self, op: Op) {
        for (position, operand) in op.operands().into_iter().enumerate() {
            if self.selector.derivations.contains_key(&operand) {
                op.set_operand(position, self.reassemble(operand));
            }
        }
        if !op.is(ops::VECTOR_MASK) {
            return self.rewrite_nested(op);
        }
        // The region of `vector.mask` must keep its single op.
        for masked in op.body().map_or_default(Block::ops) {
            self.leave_to_mlir(masked);
        }
    }

    /// Puts the registers of `vector` together, as the one value that an op which is left to MLIR expects.
    fn reassemble(&mut self, vector: Value) -> Value {
        let (block, element, flat_type) = (vector.block(), vector.ty().element(), flat_type(vector));
        let list_of = |number| Attr::array(&[Attr::int(Type::int(64), number)]);
        let mut flat = self.selector.emitter.make(block, ops::UB_POISON, &[], flat_type);
        for lanes in &self.selector.layout_of(vector).pieces {
            let register = self.selector.piece(vector, lanes);
            let emitter = &mut self.selector.emitter;
            let used = lanes.iter().flatten().count();
            let used_lanes: Vec<_> = (0..used).map(|lane| Some((register, lane))).collect();
            let trimmed = emitter.gather(block, &used_lanes);
            // A single lane is a scalar so far.
            let slice = emitter.make(block, ops::VECTOR_BROADCAST, &[trimmed], element.vector(&[used as i64]));
            let start = lanes[0].expect("a piece starts with an element");
            let attrs = [("offsets", list_of(start)), ("strides", list_of(1))];
            flat = emitter.make_with(block, ops::VECTOR_INSERT_STRIDED_SLICE, &[slice, flat], flat_type, &attrs);
        }
        self.selector.emitter.make(block, ops::VECTOR_SHAPE_CAST, &[flat], vector.ty())
    }
}
