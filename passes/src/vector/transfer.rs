//! Reads and writes of memory.
//!
//! A transfer touches a box of a memref. Its elements are numbered in the memref's order of axes, as
//! its mask is. A run of them that is contiguous in memory moves in one instruction.

use super::Selector;
use super::lanes::{self, Lanes, Layout, coordinates, number, register_type, shape_of};
use crate::compare::{Predicate, compare};
use crate::llvm;
use sched_ir::{Attr, Block, Mixed, Op, Size, Type, Value, VectorAccess, ops};
use std::cell::{OnceCell, RefCell};

/// What computing a `math` function takes, with a share of its constants.
const REGISTERS_PER_CHAIN: usize = 8;

/// One axis of the box.
struct Axis {
    /// The memref's axis.
    dim: usize,
    /// The vector's axis.
    vector_axis: usize,
    extent: i64,
    stride: Size,
    in_bounds: bool,
}

/// A read or a write of a vector.
pub(super) struct Transfer {
    pub memref: Value,
    block: Block,
    indices: Vec<Value>,
    axes: Vec<Axis>,
    box_shape: Vec<i64>,
    vector_shape: Vec<i64>,
    mask: Option<Value>,
    /// What a read gives where it is masked off or out of bounds: a scalar or a vector.
    padding: Option<Value>,
    /// The results of `memref.extract_strided_metadata`, and the address of the box.
    addressing: OnceCell<(Vec<Value>, Value)>,
    loaded: RefCell<rustc_hash::FxHashMap<Lanes, Value>>,
}

impl Transfer {
    pub fn of(op: Op) -> Option<Transfer> {
        let VectorAccess { array: memref, vector, indices, axes: dims, in_bounds, mask, padding, .. } =
            VectorAccess::of(op)?;
        let (element, (strides, _)) = (memref.ty().element(), memref.ty().strides()?);
        let whole_bytes = element.bits().is_some_and(|bits| bits >= 8 && bits.is_power_of_two());
        if !(whole_bytes || element == Type::int(1)) || !memref.ty().in_default_memory_space() {
            return None;
        }
        let vector_shape = shape_of(vector);
        let axis = |(vector_axis, dim): (usize, Option<usize>)| {
            let in_bounds = in_bounds[vector_axis];
            dim.map(|dim| Axis { dim, vector_axis, extent: vector_shape[vector_axis], stride: strides[dim], in_bounds })
        };
        let mut axes: Vec<_> = dims.into_iter().enumerate().filter_map(axis).collect();
        axes.sort_by_key(|axis| axis.dim);
        let box_shape = axes.iter().map(|axis| axis.extent).collect();
        let (addressing, loaded) = Default::default();
        Some(Transfer {
            memref,
            block: op.block()?,
            indices,
            axes,
            box_shape,
            vector_shape,
            mask,
            padding,
            addressing,
            loaded,
        })
    }

    fn element(&self) -> Type {
        self.memref.ty().element()
    }

    /// The type in which elements are loaded and stored. LLVM cannot mask a load of `bf16`, and would pack a vector
    /// of `i1`, which has a byte for each element in memory.
    fn moved_as(&self) -> Type {
        match self.element().bits() {
            Some(bits) if bits <= 16 || self.element().is_index() => Type::int(bits.max(8)),
            _ => self.element(),
        }
    }

    fn alignment(&self, bits: u32) -> (&'static str, Attr) {
        ("alignment", Attr::int(Type::int(bits), self.moved_as().bits().map_or(1, |bits| bits / 8).into()))
    }

    fn to_box(&self, element: i64) -> i64 {
        let at = coordinates(element, &self.vector_shape);
        number(self.axes.iter().map(|axis| at[axis.vector_axis]), &self.box_shape)
    }

    fn to_vector(&self, element: i64) -> i64 {
        let mut at = vec![0; self.vector_shape.len()];
        self.axes
            .iter()
            .zip(coordinates(element, &self.box_shape))
            .for_each(|(axis, coordinate)| at[axis.vector_axis] = coordinate);
        number(at, &self.vector_shape)
    }

    /// An element's distance from the box's start: the coordinates on axes of dynamic stride, and the static rest.
    fn offset(&self, element: i64) -> (Vec<i64>, i64) {
        let at = self.axes.iter().zip(coordinates(element, &self.box_shape));
        let dynamic = at.clone().filter(|(axis, _)| axis.stride.is_none()).map(|(_, coordinate)| coordinate);
        (dynamic.collect(), at.filter_map(|(axis, coordinate)| Some(axis.stride? * coordinate)).sum())
    }

    /// The offset of lane 0, if the lanes follow each other in memory.
    fn contiguous(&self, lanes: &Lanes) -> Option<(Vec<i64>, i64)> {
        let start = |(lane, element): (usize, &Option<i64>)| {
            element.map(|element| self.offset(element)).map(|(row, at)| (row, at - lane as i64))
        };
        lanes::uniform(&lanes.iter().enumerate().map(start).collect::<Vec<_>>())
    }

    /// Cuts the box into contiguous pieces. Rows that fill half a register or less are joined where they touch.
    fn layout(&self, width: usize) -> Layout {
        let mut run = 1;
        for axis in self.axes.iter().rev().filter(|axis| axis.extent > 1) {
            if axis.stride != Some(run) || 2 * run > width as i64 {
                break;
            }
            run *= axis.extent;
        }
        Layout::runs(self.box_shape.iter().product(), run, width)
    }
}

impl Selector<'_> {
    /// The elements `lanes` of the vector that `transfer` reads.
    pub(super) fn read(&mut self, transfer: &Transfer, lanes: &Lanes) -> Value {
        let in_box = lanes::map(lanes, |element| transfer.to_box(element));
        if let Some(element) = lanes::uniform(&in_box) {
            let scalar = self.load(transfer, &lanes::single(element));
            return self.splat(scalar, lanes.len());
        }
        if transfer.contiguous(&in_box).is_some() {
            return self.load(transfer, &in_box);
        }
        if let Some(repeated) = self.read_repeating(transfer, &in_box) {
            return repeated;
        }
        let layout = transfer.layout(self.width(transfer.element()));
        let mut source = |element| {
            let (piece, lane) = layout.home(element);
            (self.load(transfer, &layout.pieces[piece]), lane)
        };
        let sources: Vec<_> = in_box.into_iter().map(|lane| lane.map(&mut source)).collect();
        self.gather(transfer.block, &sources)
    }

    /// Lanes of the box that repeat a few contiguous elements, as the factor of a dot product does, or whose
    /// halves each repeat one.
    fn read_repeating(&mut self, transfer: &Transfer, lanes: &Lanes) -> Option<Value> {
        let (block, count) = (transfer.block, lanes.len());
        let (low, high) = lanes.split_at(count / 2);
        if let (Some(low), Some(high)) = (lanes::uniform(low).filter(|_| count > 2), lanes::uniform(high)) {
            let halves = [low, high].map(|element| {
                let scalar = self.load(transfer, &lanes::single(element));
                self.splat(scalar, count)
            });
            let sources: Vec<_> = (0..count).map(|lane| Some((halves[2 * lane / count], lane))).collect();
            return Some(self.gather(block, &sources));
        }
        let repeats =
            |period: &usize| lanes.iter().enumerate().all(|(lane, at)| at.is_none() || *at == lanes[lane % period]);
        let period = [2, 4, 8].into_iter().filter(|period| *period < count && count % period == 0).find(repeats)?;
        let first = lanes[..period].to_vec();
        transfer.contiguous(&first)?;
        let (run, bits) = (self.load(transfer, &first), transfer.element().bits()? * period as u32);
        if bits > 64 || transfer.element() == Type::int(1) {
            return Some(self.gather(block, &(0..count).map(|lane| Some((run, lane % period))).collect::<Vec<_>>()));
        }
        let word = self.make(block, ops::LLVM_BITCAST, &[run], Type::int(bits), &[]);
        let words = self.splat(word, count / period);
        let repeated = self.make(block, ops::LLVM_BITCAST, &[words], register_type(transfer.element(), count), &[]);
        Some(repeated)
    }

    /// Loads lanes of the box that are contiguous.
    fn load(&mut self, transfer: &Transfer, lanes: &Lanes) -> Value {
        if let Some(known) = transfer.loaded.borrow().get(lanes) {
            return *known;
        }
        let (block, ty) = (transfer.block, register_type(transfer.moved_as(), lanes.len()));
        let (address, conditions) = (self.address(transfer, lanes), self.access_conditions(transfer, lanes));
        let builder = self.builder(block);
        let mut value = match self.lane_mask(block, &conditions, lanes) {
            None => builder.value(ops::LLVM_LOAD, &[address], ty, &[transfer.alignment(64)]),
            Some(valid) if lanes.len() == 1 => {
                let blank = llvm::blank_address(self.module, builder);
                let address = builder.value(ops::LLVM_SELECT, &[valid, address, blank], address.ty(), &[]);
                builder.value(ops::LLVM_LOAD, &[address], ty, &[transfer.alignment(64)])
            }
            Some(mask) => {
                let zeros = self.make(block, ops::LLVM_MLIR_ZERO, &[], ty, &[]);
                builder.value(ops::LLVM_INTR_MASKED_LOAD, &[address, mask, zeros], ty, &[transfer.alignment(32)])
            }
        };
        value = self.convert(block, value, transfer.element());
        match transfer.padding.filter(|_| !conditions.is_empty()) {
            Some(padding) if padding.def_named(ops::UB_POISON).is_some() => drop(self.guards.insert(value, conditions)),
            Some(padding) => {
                let padding = self.piece(padding, lanes);
                value = self.choose(block, &conditions, value, padding);
            }
            None => {}
        }
        transfer.loaded.borrow_mut().insert(lanes.clone(), value);
        value
    }

    pub(super) fn write(&mut self, transfer: &Transfer, vector: Value) {
        let (block, layout) = (transfer.block, transfer.layout(self.width(transfer.element())));
        if layout.pieces.iter().all(|lanes| lanes.len() == 1) {
            // Scattered elements are still computed together.
            self.hold(vector);
        }
        let wanted: Vec<_> =
            layout.pieces.iter().map(|lanes| lanes::map(lanes, |element| transfer.to_vector(element))).collect();
        let batch = self.target.cpu.vector_registers() / REGISTERS_PER_CHAIN;
        for (position, lanes) in layout.pieces.iter().enumerate() {
            if position % batch == 0 && self.calls_function(vector) {
                self.side_by_side(vector, &wanted[position..wanted.len().min(position + batch)]);
            }
            let value = self.piece(vector, &wanted[position]);
            let value = self.convert(block, value, transfer.moved_as());
            let (address, conditions) = (self.address(transfer, lanes), self.access_conditions(transfer, lanes));
            let Some(mask) = self.lane_mask(block, &conditions, lanes) else {
                self.builder(block).op(ops::LLVM_STORE, &[value, address], &[], &[transfer.alignment(64)]);
                continue;
            };
            let [value, mask] = [value, mask].map(|operand| match lanes.len() {
                1 => self.make(block, ops::VECTOR_BROADCAST, &[operand], operand.ty().vector(&[1]), &[]),
                _ => operand,
            });
            self.builder(block).op(
                ops::LLVM_INTR_MASKED_STORE,
                &[value, address, mask],
                &[],
                &[transfer.alignment(32)],
            );
        }
    }

    /// Casts between the type of the elements and the one in which they are moved.
    fn convert(&mut self, block: Block, register: Value, element: Type) -> Value {
        let cast = match register.ty().element() {
            // Any byte but zero is true.
            from if from != element && element == Type::int(1) => {
                let builder = self.builder(block);
                return compare(builder, register, Predicate::Unequal, builder.int(register.ty(), 0));
            }
            from if from.is_index() || element.is_index() => ops::ARITH_INDEX_CAST,
            from if from.bits() < element.bits() => ops::ARITH_EXTUI,
            _ => return self.bitcast(block, register, element),
        };
        self.make(block, cast, &[register], register_type(element, lanes::count_of(register)), &[])
    }

    /// The lanes that may touch memory, unless all may.
    fn lane_mask(&mut self, block: Block, conditions: &[Value], lanes: &Lanes) -> Option<Value> {
        let used = self.constant_condition(block, &lanes.iter().map(Option::is_some).collect::<Vec<_>>());
        let all: Vec<_> = conditions.iter().copied().chain(used).collect();
        (!all.is_empty()).then(|| self.all_of(block, &all, lanes.len()))
    }

    /// The transfer's mask, and the bounds of the memref on the axes that may cross them.
    fn access_conditions(&mut self, transfer: &Transfer, lanes: &Lanes) -> Vec<Value> {
        let mut conditions = transfer.mask.map_or_default(|mask| self.conditions(mask, lanes));
        for (position, axis) in transfer.axes.iter().enumerate().filter(|(_, axis)| !axis.in_bounds) {
            let size = self.addressing(transfer).0[2 + axis.dim];
            let room =
                self.make(transfer.block, ops::ARITH_SUBI, &[size, transfer.indices[axis.dim]], Type::index(), &[]);
            let along = lanes::map(lanes, |element| coordinates(element, &transfer.box_shape)[position]);
            conditions.extend(self.below(transfer.block, &along, Mixed::Dynamic(room)));
        }
        conditions
    }

    fn addressing<'t>(&self, transfer: &'t Transfer) -> &'t (Vec<Value>, Value) {
        transfer.addressing.get_or_init(|| {
            let (builder, rank) = (self.builder(transfer.block), transfer.indices.len());
            let metadata = llvm::strided_metadata(builder, transfer.memref);
            let moved =
                transfer.indices.iter().zip(&metadata[2 + rank..]).filter(|(index, _)| index.constant_int() != Some(0));
            let offset = moved.fold(metadata[1], |offset, (index, stride)| {
                builder.apply(ops::ARITH_ADDI, &[offset, builder.apply(ops::ARITH_MULI, &[*index, *stride])])
            });
            let start = llvm::advance(builder, llvm::pointer_of(builder, metadata[0]), transfer.moved_as(), offset);
            (metadata, start)
        })
    }

    /// The address of lane 0.
    fn address(&mut self, transfer: &Transfer, lanes: &Lanes) -> Value {
        let (rows, offset) = transfer.contiguous(lanes).expect("only contiguous lanes are moved");
        let ((metadata, start), builder) = (self.addressing(transfer), self.builder(transfer.block));
        let strides = transfer
            .axes
            .iter()
            .filter(|axis| axis.stride.is_none())
            .map(|axis| metadata[2 + transfer.indices.len() + axis.dim]);
        let row = strides.zip(rows).filter(|(_, row)| *row != 0).fold(*start, |address, (stride, row)| {
            llvm::advance(
                builder,
                address,
                transfer.moved_as(),
                builder.apply(ops::ARITH_MULI, &[stride, builder.index(row)]),
            )
        });
        llvm::advance_by(builder, row, transfer.moved_as(), offset)
    }
}
