//! Selects instructions for vectors of any rank and size, by cutting them into registers.
//!
//! Everything is driven by one question: "give me these elements of that value as the lanes of a
//! register" ([`Selector::piece`]). Broadcasts, transposes and casts of shape only renumber the
//! elements, so they cost nothing. Elementwise ops pass the question on, and reads answer it from
//! memory. Stores, loops and reductions ask it, one register at a time, which also orders the
//! instructions so that few registers are live at once.
//!
//! An op that is not understood gets its operands put together again, and is left to MLIR.

mod dots;
pub(super) mod lanes;
mod masks;
mod pieces;
mod reduce;
mod shuffle;
mod transfer;
mod views;

pub(super) use dots::has_mixed_bytes;

use lanes::{Lanes, Layout};
use rustc_hash::{FxHashMap, FxHashSet};
use sched_ir::memory::{Access, accesses, buffer_of};
use sched_ir::{Attr, Block, Builder, Diagnostic, Module, Op, OpName, Type, Value, ops};
use sched_machine::Target;
use std::rc::Rc;
use transfer::Transfer;

/// The most elements in one vector. Each register of it becomes an instruction of its own.
const LARGEST_VECTOR: i64 = 1 << 16;

/// Returns whether there were any vectors that it could cut.
pub(crate) fn select(module: &Module, target: &Target) -> Result<bool, Diagnostic> {
    let mut has_vectors = false;
    for function in module.op().find_all(ops::FUNC_FUNC) {
        let ops = function.walk();
        let vectors: Vec<_> = ops.iter().flat_map(|op| op.results()).filter(|value| value.ty().is_vector()).collect();
        vectors.iter().try_for_each(|vector| refuse_giant(*vector))?;
        let branches = ops.iter().any(|op| op.dialect() == "cf" && !op.is(ops::CF_ASSERT));
        let is_left_to_mlir = branches || vectors.iter().any(|vector| vector.ty().is_scalable());
        if let Some(body) = function.body()
            && !is_left_to_mlir
            && !vectors.is_empty()
        {
            let mut selector = Selector::new(module.op(), target);
            selector.block(body);
            selector.replaced.into_iter().rev().for_each(Op::erase);
            has_vectors = true;
        }
    }
    Ok(has_vectors)
}

fn refuse_giant(vector: Value) -> Result<(), Diagnostic> {
    if lanes::shape_of(vector).iter().fold(1_i64, |count, size| count.saturating_mul(*size)) <= LARGEST_VECTOR {
        return Ok(());
    }
    let message = format!("`{}` has more than {LARGEST_VECTOR} elements", vector.ty());
    Err(Diagnostic::error(vector.place(), message).with_help("tile the op before vectorizing it"))
}

/// A vector whose registers have all been computed.
struct Held {
    layout: Rc<Layout>,
    registers: Vec<Value>,
}

/// Where the elements of a vector come from.
#[derive(Clone)]
enum Derivation {
    Held(Rc<Held>),
    /// A read from memory that has not been overwritten since.
    Read(Rc<Transfer>),
    /// An op without effects, which is evaluated when asked.
    Deferred(Op),
}

/// The block, name, operands, result type and attributes of an op.
type MadeOp = (Block, OpName, Vec<Value>, Type, Vec<(&'static str, Attr)>);

struct Selector<'a> {
    module: Op,
    target: &'a Target,
    /// In each block that is being rewritten, the op before which new ones go.
    cursors: FxHashMap<Block, Op>,
    /// A vector that has no entry is left to MLIR.
    origins: FxHashMap<Value, Derivation>,
    pieces: FxHashMap<(Value, Lanes), Value>,
    /// The ops that were made in each block, so that none is made twice.
    made: FxHashMap<MadeOp, Value>,
    /// For a piece, conditions outside of which it is poison.
    guards: FxHashMap<Value, Vec<Value>>,
    visited: FxHashSet<Op>,
    /// The ops to erase at the end, each after those that it uses.
    replaced: Vec<Op>,
}

impl<'a> Selector<'a> {
    fn new(module: Op, target: &'a Target) -> Self {
        Selector {
            module,
            target,
            cursors: FxHashMap::default(),
            origins: FxHashMap::default(),
            pieces: FxHashMap::default(),
            made: FxHashMap::default(),
            guards: FxHashMap::default(),
            visited: FxHashSet::default(),
            replaced: Vec::new(),
        }
    }

    fn block(&mut self, block: Block) {
        let mut reads: Vec<Value> = Vec::new();
        for op in block.ops() {
            self.cursors.insert(block, op);
            if self.visited.contains(&op) {
                continue;
            }
            if !reads.is_empty() {
                self.hold_overwritten(op, &mut reads);
            }
            if self.rewrite(op) {
                self.replaced.push(op);
            }
            self.visited.insert(op);
            reads.extend(
                op.results().first().filter(|result| matches!(self.origins.get(result), Some(Derivation::Read(_)))),
            );
        }
    }

    /// Returns whether `op` has been replaced.
    fn rewrite(&mut self, op: Op) -> bool {
        let is_vector = |value: &Value| value.ty().is_vector();
        if !op.operands().iter().any(is_vector) && !op.results().iter().any(is_vector) {
            op.blocks().into_iter().for_each(|block| self.block(block));
        } else if let Some(transfer) = Transfer::of(op) {
            match op.results().first() {
                Some(result) => drop(self.origins.insert(*result, Derivation::Read(Rc::new(transfer)))),
                None => self.write(
                    &transfer,
                    op.operand(if op.is(ops::VECTOR_MASKEDSTORE) { op.operands().len() - 1 } else { 0 }),
                ),
            }
            return true;
        } else if pieces::is_deferred(op) {
            self.defer(op);
            return true;
        } else if let Some(reduction) = reduce::Reduction::of(op) {
            self.reduce(op, &reduction);
            return true;
        } else if op.is(ops::SCF_FOR) {
            self.carry_registers(op);
            return true;
        } else if !(op.is(ops::SCF_YIELD) && op.parent().is_some_and(|parent| parent.is(ops::SCF_FOR))) {
            self.leave_to_mlir(op);
        }
        false
    }

    fn defer(&mut self, op: Op) {
        let result = op.result(0);
        self.origins.insert(result, Derivation::Deferred(op));
        if !result.ty().is_vector() {
            let scalar = self.evaluate(op, &lanes::single(0));
            return result.replace_uses(scalar);
        }
        // An update of held registers in place frees one for each that it fills, so do it now. Deferred,
        // the steps of an unrolled reduction would run one accumulator at a time, with all inputs live.
        let frees = |operand: &Value| {
            matches!(self.origins.get(operand), Some(Derivation::Held(_))) && operand.uses().len() == 1
        };
        if pieces::is_elementwise(op) && op.operands().iter().any(frees) {
            self.hold(result);
        }
    }

    /// Loads the reads that are still needed and that `op` may overwrite.
    fn hold_overwritten(&mut self, op: Op, reads: &mut Vec<Value>) {
        let written: Vec<_> = accesses(op).iter().filter(|access| access.writes).map(Access::buffer).collect();
        for read in if written.is_empty() { Vec::new() } else { std::mem::take(reads) } {
            let Some(Derivation::Read(transfer)) = self.origins.get(&read) else { continue };
            let buffer = buffer_of(transfer.memref);
            if !self.is_needed(read) {
                continue;
            } else if buffer.is_none() || written.contains(&None) || written.contains(&buffer) {
                self.hold(read);
            } else {
                reads.push(read);
            }
        }
    }

    /// Whether an op that has yet to be rewritten may ask for elements of `vector`.
    fn is_needed(&self, vector: Value) -> bool {
        let (mut pending, mut seen) = (vec![vector], FxHashSet::default());
        while let Some(value) = pending.pop() {
            for user in value.users().into_iter().filter(|user| seen.insert(*user)) {
                if !self.visited.contains(&user) {
                    return true;
                }
                let lazy = |result: &Value| {
                    matches!(self.origins.get(result), Some(Derivation::Deferred(_) | Derivation::Read(_)))
                };
                pending.extend(user.results().into_iter().filter(lazy));
            }
        }
        false
    }

    /// Computes all registers of `vector` now.
    fn hold(&mut self, vector: Value) -> Rc<Held> {
        if let Some(Derivation::Held(held)) = self.origins.get(&vector) {
            return held.clone();
        }
        let layout = self.layout_of(vector);
        let registers = layout.pieces.iter().map(|lanes| self.piece(vector, lanes)).collect();
        let held = Rc::new(Held { layout, registers });
        if self.origins.contains_key(&vector) {
            self.origins.insert(vector, Derivation::Held(held.clone()));
        }
        held
    }

    /// How many elements of this type fill a register. Masks are cut like the 32-bit values that they guard.
    fn width(&self, element: Type) -> usize {
        let bytes = element.bits().filter(|bits| *bits >= 8).map_or(4, |bits| bits.next_power_of_two() as usize / 8);
        self.target.cpu.lanes(bytes, element.is_float())
    }

    fn layout_of(&self, vector: Value) -> Rc<Layout> {
        Rc::new(Layout::rows(&lanes::shape_of(vector), self.width(vector.ty().element())))
    }

    /// The registers of `value`, or the value itself if it is no vector.
    fn registers_of(&mut self, value: Value) -> Vec<Value> {
        if !value.ty().is_vector() {
            return vec![value];
        }
        self.layout_of(value).pieces.iter().map(|lanes| self.piece(value, lanes)).collect()
    }

    /// Redirects the uses of `old` to what `next` gives: one value, or one for each register.
    fn stand_in(&mut self, builder: Builder, old: Value, next: &mut impl Iterator<Item = Value>) {
        if !old.ty().is_vector() {
            return old.replace_uses(next.next().expect("there is a value for each"));
        }
        let layout = self.layout_of(old);
        let registers = next.take(layout.pieces.len()).collect();
        let placeholder = builder.op(ops::BUILTIN_UNREALIZED_CONVERSION_CAST, &[], &[old.ty()], &[]);
        old.replace_uses(placeholder.result(0));
        self.origins.insert(placeholder.result(0), Derivation::Held(Rc::new(Held { layout, registers })));
        self.replaced.push(placeholder);
    }

    /// Rebuilds a loop so that it carries registers in place of vectors.
    fn carry_registers(&mut self, old: Op) {
        let operands: Vec<_> = old.operands().into_iter().flat_map(|operand| self.registers_of(operand)).collect();
        let types: Vec<_> = operands.iter().map(|operand| operand.ty()).collect();
        let (new, body) = Builder::before(old).op_with_body(ops::SCF_FOR, &operands, &types[3..], &old.attrs());
        self.cursors.insert(new.block().expect("it was inserted"), new);
        self.visited.insert(old);
        let old_body = old.body().expect("a loop has a body");
        let mut arguments = types[2..].iter().map(|ty| body.add_arg(*ty)).collect::<Vec<_>>().into_iter();
        let end = Builder::at_end(body).op(ops::SCF_YIELD, &old_body.yielded(), &[], &[]);
        old_body.terminator().expect("a loop yields").erase();
        old_body.ops().into_iter().for_each(|op| op.move_before(end));
        let first = body.first().expect("it holds a terminator");
        // The placeholders stand in the body, but are not part of what is rewritten.
        let earlier = self.replaced.len();
        old_body
            .args()
            .into_iter()
            .for_each(|argument| self.stand_in(Builder::before(first), argument, &mut arguments));
        self.visited.extend(&self.replaced[earlier..]);
        self.block(body);
        let yielded: Vec<_> = end.operands().into_iter().flat_map(|operand| self.registers_of(operand)).collect();
        end.set_operands(&yielded);
        let mut results = new.results().into_iter();
        old.results().into_iter().for_each(|result| self.stand_in(Builder::before(old), result, &mut results));
    }

    fn leave_to_mlir(&mut self, op: Op) {
        for (position, operand) in op.operands().into_iter().enumerate() {
            if self.origins.contains_key(&operand) {
                op.set_operand(position, self.reassemble(operand));
            }
        }
        // The region of `vector.mask` must keep its single op.
        match op.body().filter(|_| op.is(ops::VECTOR_MASK)) {
            Some(body) => body.ops().into_iter().for_each(|masked| self.leave_to_mlir(masked)),
            None => op.blocks().into_iter().for_each(|block| self.block(block)),
        }
    }
}
