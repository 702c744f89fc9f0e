//! Computes where the lanes of a transfer lie in memory, whether they are in bounds, and the form that they have there.

use super::emitter::Emitter;
use super::lanes::{self, Lanes, count_of, register_type};
use super::transfer::{Addressing, Transfer};
use crate::compare::{Predicate, compare};
use crate::llvm::{self, StridedMetadata};
use crate::shapes::coordinates;
use sched_ir::{Block, Mixed, Type, Value, ops};

impl Emitter {
    /// The address of lane 0 of some contiguous lanes of the box.
    pub fn address(&self, transfer: &Transfer, lanes: &Lanes) -> Value {
        let offset = transfer.contiguous_start(lanes).expect("only contiguous lanes are moved");
        let Addressing { metadata, start } = self.addressing(transfer);
        let (builder, element) = (self.builder(transfer.block), transfer.moved_as());
        let dynamic_axes = transfer.axes.iter().filter(|axis| axis.stride.is_none());
        let mut address = *start;
        for (axis, coordinate) in dynamic_axes.zip(offset.dynamic) {
            if coordinate != 0 {
                let stride = metadata.strides[axis.memref_axis];
                let distance = builder.apply(ops::ARITH_MULI, &[stride, builder.index(coordinate)]);
                address = llvm::advance(builder, address, element, distance);
            }
        }
        llvm::advance_by(builder, address, element, offset.fixed)
    }

    /// The conditions under which lanes of the box lie inside the memref, for the axes that may pass its end.
    pub fn bounds_conditions(&mut self, transfer: &Transfer, lanes: &Lanes) -> Vec<Value> {
        let mut conditions = Vec::new();
        for (position, axis) in transfer.axes.iter().enumerate().filter(|(_, axis)| !axis.in_bounds) {
            let size = self.addressing(transfer).metadata.sizes[axis.memref_axis];
            let start = transfer.indices[axis.memref_axis];
            let room = self.make(transfer.block, ops::ARITH_SUBI, &[size, start], Type::index());
            let along = lanes::map(lanes, |element| coordinates(element, &transfer.box_shape)[position]);
            conditions.extend(self.below(transfer.block, &along, Mixed::Dynamic(room)));
        }
        conditions
    }

    /// Converts between the type of a transfer's elements and the one in which they are moved, in either direction.
    pub fn convert(&mut self, block: Block, register: Value, to: Type) -> Value {
        let from = register.ty().element();
        if from != to && to == Type::int(1) {
            // Any byte but zero is true.
            let builder = self.builder(block);
            return compare(builder, register, Predicate::Unequal, builder.int(register.ty(), 0));
        }
        let cast = if from.is_index() || to.is_index() {
            ops::ARITH_INDEX_CAST
        } else if from.bits() < to.bits() {
            ops::ARITH_EXTUI
        } else {
            return self.cast_lanes(block, ops::ARITH_BITCAST, register, to);
        };
        self.make(block, cast, &[register], register_type(to, count_of(register)))
    }

    fn addressing<'t>(&self, transfer: &'t Transfer) -> &'t Addressing {
        transfer.addressing.get_or_init(|| {
            let builder = self.builder(transfer.block);
            let metadata = StridedMetadata::of(builder, transfer.memref);
            let mut offset = metadata.offset;
            for (index, stride) in transfer.indices.iter().zip(&metadata.strides) {
                if index.constant_int() != Some(0) {
                    let distance = builder.apply(ops::ARITH_MULI, &[*index, *stride]);
                    offset = builder.apply(ops::ARITH_ADDI, &[offset, distance]);
                }
            }
            let start = llvm::advance(builder, metadata.base_pointer(builder), transfer.moved_as(), offset);
            Addressing { metadata, start }
        })
    }
}
