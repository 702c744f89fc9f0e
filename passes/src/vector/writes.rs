//! Writes a vector to memory, one register at a time.
//!
//! ```text
//! vector.transfer_write %v, %out : vector<11xf32>   =>   llvm.store (elements 0 to 7 of %v), %out_0
//!                                                        llvm.intr.masked.store (elements 8 to 10 of %v), %out_8
//! ```

use super::lanes::{self, Lanes};
use super::selector::{Selector, is_elementwise};
use super::transfer::Transfer;
use rustc_hash::FxHashSet;
use sched_ir::{Value, ops};

/// The registers that computing a `math` function takes, with a share of its constants.
const REGISTERS_PER_CHAIN: usize = 8;

impl Selector<'_> {
    /// Makes the stores for a transfer that writes.
    pub fn write(&mut self, transfer: &Transfer) {
        let (vector, layout) = (transfer.vector, transfer.layout(self.width(transfer.element())));
        if layout.pieces.iter().all(|lanes| lanes.len() == 1) {
            // Scattered elements are still computed together.
            self.hold(vector);
        }
        let batch_size = self.target.cpu.vector_registers() / REGISTERS_PER_CHAIN;
        for batch in layout.pieces.chunks(batch_size) {
            let wanted: Vec<_> = batch.iter().map(|lanes| transfer.in_vector(lanes)).collect();
            if self.needs_math_function(vector) {
                self.compute_interleaved(vector, &wanted);
            }
            for (in_box, in_vector) in batch.iter().zip(&wanted) {
                let piece = self.piece(vector, in_vector);
                self.store(transfer, piece, in_box);
            }
        }
    }

    /// Stores a register to contiguous lanes of the box.
    fn store(&mut self, transfer: &Transfer, register: Value, lanes: &Lanes) {
        let (block, builder) = (transfer.block, self.emitter.builder(transfer.block));
        let mut value = self.emitter.convert(block, register, transfer.moved_as());
        let address = self.emitter.address(transfer, lanes);
        let conditions = self.access_conditions(transfer, lanes);
        let Some(mut mask) = self.emitter.lane_mask(block, &conditions, lanes) else {
            builder.op(ops::LLVM_STORE, &[value, address], &[], &transfer.alignment());
            return;
        };
        if lanes.len() == 1 {
            // A masked store takes only vectors.
            value = self.emitter.make(block, ops::VECTOR_BROADCAST, &[value], value.ty().vector(&[1]));
            mask = self.emitter.make(block, ops::VECTOR_BROADCAST, &[mask], mask.ty().vector(&[1]));
        }
        builder.op(ops::LLVM_INTR_MASKED_STORE, &[value, address, mask], &[], &transfer.masked_alignment());
    }

    /// The operands, other than masks, of a value that is still to be computed by an elementwise op.
    fn elementwise_operands(&self, value: Value) -> Vec<Value> {
        match self.deferred_op(value) {
            Some(op) if is_elementwise(op) => {
                op.operands().into_iter().filter(|operand| operand.ty().element().bits() != Some(1)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whether computing `value` takes a `math` function, which is a long chain of instructions.
    fn needs_math_function(&self, value: Value) -> bool {
        let (mut pending, mut seen) = (vec![value], FxHashSet::default());
        while let Some(value) = pending.pop() {
            let operands = self.elementwise_operands(value);
            if !operands.is_empty() && value.def().is_some_and(|op| op.dialect() == "math") {
                return true;
            }
            pending.extend(operands.into_iter().filter(|operand| seen.insert(*operand)));
        }
        false
    }

    /// Computes several pieces one op at a time, so that the core can overlap their chains.
    fn compute_interleaved(&mut self, value: Value, pieces: &[Lanes]) {
        if self.has_piece(value, &pieces[0]) || lanes::uniform(&pieces[0]).is_some() {
            return;
        }
        for operand in self.elementwise_operands(value) {
            self.compute_interleaved(operand, pieces);
        }
        for lanes in pieces {
            self.piece(value, lanes);
        }
    }
}
