//! Computes a *piece*: some elements of a vector, as the lanes of one register.
//!
//! ```text
//! elements 0 to 3 of      %t = vector.transpose %a, [1, 0] : vector<4x4xf32>
//! are elements 0, 4, 8 and 12 of %a, which are loaded, computed or shuffled, as the derivation of %a says.
//! ```
//!
//! The functions here call each other recursively, since the operands, masks and paddings of an op are vectors too.

use super::emitter::Emitter;
use super::lanes::{self, Lanes, Layout, register_type};
use super::shuffle::LaneRef;
use super::transfer::Transfer;
use super::views;
use crate::arith::OF_LANES;
use crate::llvm;
use crate::shapes::{coordinates, flat_type, shape_of};
use rustc_hash::FxHashMap;
use sched_ir::body::DIVISIONS;
use sched_ir::{Attr, Mixed, Op, Type, Value, ops};
use sched_machine::Target;
use std::rc::Rc;

/// A vector whose registers have all been computed.
pub(super) struct Held {
    pub layout: Rc<Layout>,
    pub registers: Vec<Value>,
}

impl Held {
    /// The register and the lane that hold an element.
    fn home(&self, element: i64) -> (Value, usize) {
        let (piece, lane) = self.layout.home(element);
        (self.registers[piece], lane)
    }
}

/// Where the elements of a vector come from.
#[derive(Clone)]
pub(super) enum Derivation {
    Held(Rc<Held>),
    /// A read from memory that has not been overwritten since.
    Read(Rc<Transfer>),
    /// An op without effects, which is evaluated when a piece is asked for.
    Deferred(Op),
}

/// Whether each element of the one result of `op` follows from the same element of its operands.
pub(super) fn is_elementwise(op: Op) -> bool {
    let is_arithmetic = matches!(op.dialect(), "arith" | "math") || op.is(ops::VECTOR_FMA);
    is_arithmetic && op.results().len() == 1 && !op.operands().is_empty()
}

/// Whether [`Selector::evaluate`] understands `op`.
pub(super) fn can_defer(op: Op) -> bool {
    match op.name() {
        ops::ARITH_CONSTANT => {
            op.result(0).constant().is_some_and(|value| value.as_splat().is_some() || value.as_list().is_some())
        }
        ops::UB_POISON | ops::VECTOR_STEP | ops::VECTOR_CREATE_MASK | ops::VECTOR_CONSTANT_MASK => true,
        _ => is_elementwise(op) || views::is_view(op),
    }
}

/// What is known of the vectors of one function.
pub(super) struct Selector<'a> {
    module: Op,
    pub target: &'a Target,
    pub emitter: Emitter,
    /// A vector that has no entry is left to MLIR.
    pub derivations: FxHashMap<Value, Derivation>,
    /// The pieces that have been computed so far.
    pieces: FxHashMap<(Value, Lanes), Value>,
}

impl<'a> Selector<'a> {
    pub fn new(module: Op, target: &'a Target) -> Self {
        Selector {
            module,
            target,
            emitter: Emitter::default(),
            derivations: FxHashMap::default(),
            pieces: FxHashMap::default(),
        }
    }

    /// How many elements of this type fill a register. Masks are cut like the 32-bit values that they guard.
    pub fn width(&self, element: Type) -> usize {
        let bytes = match element.bits() {
            Some(bits) if bits >= 8 => bits.next_power_of_two() as usize / 8,
            _ => 4,
        };
        self.target.cpu.lanes(bytes, element.is_float())
    }

    /// How `vector` is cut when all of it is held.
    pub fn layout_of(&self, vector: Value) -> Rc<Layout> {
        Rc::new(Layout::rows(&shape_of(vector), self.width(vector.ty().element())))
    }

    /// The op that defines `vector`, if it is still to be evaluated.
    pub fn deferred_op(&self, vector: Value) -> Option<Op> {
        match self.derivations.get(&vector)? {
            Derivation::Deferred(op) => Some(*op),
            Derivation::Held(_) | Derivation::Read(_) => None,
        }
    }

    pub fn is_held(&self, vector: Value) -> bool {
        matches!(self.derivations.get(&vector), Some(Derivation::Held(_)))
    }

    /// Whether these elements of `vector` have been computed as one register.
    pub fn has_piece(&self, vector: Value, lanes: &Lanes) -> bool {
        self.pieces.contains_key(&(vector, lanes.clone()))
    }

    /// Computes all registers of `vector` now.
    pub fn hold(&mut self, vector: Value) {
        if self.is_held(vector) {
            return;
        }
        let layout = self.layout_of(vector);
        let registers = layout.pieces.iter().map(|lanes| self.piece(vector, lanes)).collect();
        if let Some(derivation) = self.derivations.get_mut(&vector) {
            *derivation = Derivation::Held(Rc::new(Held { layout, registers }));
        }
    }

    /// The elements `lanes` of `value`. New ops go into the block that defines `value`.
    pub fn piece(&mut self, value: Value, lanes: &Lanes) -> Value {
        if !value.ty().is_vector() {
            return self.emitter.splat(value, lanes.len());
        }
        let key = (value, lanes.clone());
        if let Some(known) = self.pieces.get(&key) {
            return *known;
        }
        let piece = self.new_piece(value, lanes);
        self.pieces.insert(key, piece);
        piece
    }

    fn new_piece(&mut self, vector: Value, lanes: &Lanes) -> Value {
        if lanes.len() > 1
            && let Some(element) = lanes::uniform(lanes)
        {
            let scalar = self.piece(vector, &lanes::single(element));
            return self.emitter.splat(scalar, lanes.len());
        }
        let sources: Vec<LaneRef> = match self.derivations.get(&vector).cloned() {
            Some(Derivation::Read(transfer)) => return self.read(&transfer, lanes),
            Some(Derivation::Deferred(op)) => return self.evaluate(op, lanes),
            Some(Derivation::Held(held)) => lanes.iter().map(|lane| lane.map(|element| held.home(element))).collect(),
            None => {
                let flat = self.emitter.make(vector.block(), ops::VECTOR_SHAPE_CAST, &[vector], flat_type(vector));
                lanes.iter().map(|lane| lane.map(|element| (flat, element as usize))).collect()
            }
        };
        self.emitter.gather(vector.block(), &sources)
    }

    /// The elements `lanes` of the result of an op that [`can_defer`] accepts.
    pub fn evaluate(&mut self, op: Op, lanes: &Lanes) -> Value {
        let (result, count) = (op.result(0), lanes.len());
        let (block, ty) = (result.block(), register_type(result.ty().element(), count));
        let elements = lanes.iter().map(|lane| lane.unwrap_or(0));
        match op.name() {
            ops::UB_POISON => self.emitter.make(block, ops::UB_POISON, &[], ty),
            ops::ARITH_CONSTANT => {
                let value = result.constant().expect("a constant has a value");
                if let Some(element) = value.as_splat() {
                    return self.emitter.constant_lanes(block, &[element], count);
                }
                let all = value.as_list().expect("`can_defer` checked this");
                let picked: Vec<_> = elements.map(|element| all[element as usize]).collect();
                self.emitter.constant_lanes(block, &picked, count)
            }
            ops::VECTOR_STEP => {
                let steps: Vec<_> = elements.map(|element| Attr::int(Type::index(), element)).collect();
                self.emitter.constant_lanes(block, &steps, count)
            }
            ops::VECTOR_CREATE_MASK | ops::VECTOR_CONSTANT_MASK => {
                let conditions = self.conditions(result, lanes);
                self.emitter.all_of(block, &conditions, count)
            }
            ops::ARITH_SELECT => {
                let conditions = self.conditions(op.operand(0), lanes);
                let chosen = self.piece(op.operand(1), lanes);
                let otherwise = self.piece(op.operand(2), lanes);
                self.emitter.choose(block, &conditions, chosen, otherwise)
            }
            _ if is_elementwise(op) => self.evaluate_elementwise(op, lanes, ty),
            _ => self.evaluate_view(op, lanes),
        }
    }

    /// Repeats `op` on the same piece of each operand, with a result of type `ty`.
    fn evaluate_elementwise(&mut self, op: Op, lanes: &Lanes, ty: Type) -> Value {
        let operands: Vec<_> = op.operands().into_iter().map(|operand| self.piece(operand, lanes)).collect();
        let mut attrs = op.attrs();
        if DIVISIONS.contains(&op.name()) {
            attrs.push((OF_LANES, Attr::unit()));
        }
        // A piece may be a scalar, which `vector.fma` does not take.
        let name = if op.is(ops::VECTOR_FMA) { ops::MATH_FMA } else { op.name() };
        let piece = self.emitter.builder(op.result(0).block()).located_at(op).value(name, &operands, ty, &attrs);
        self.emitter.inherit_guards(piece, &operands);
        piece
    }

    /// Takes elements of the result of a view from its operands.
    fn evaluate_view(&mut self, op: Op, lanes: &Lanes) -> Value {
        let sources = views::sources(op, lanes);
        if let Some((operand, lanes)) = views::single_source(&sources) {
            return self.piece(operand, &lanes);
        }
        // Each vector operand gives a register that has its elements in their final lanes.
        let mut parts: Vec<LaneRef> = Vec::new();
        for (lane, source) in sources.iter().enumerate() {
            parts.push(match *source {
                Some((operand, _)) if operand.ty().is_vector() => {
                    Some((self.piece(operand, &views::lanes_from(&sources, operand)), lane))
                }
                Some((scalar, _)) => Some((scalar, 0)),
                None => None,
            });
        }
        self.emitter.gather(op.result(0).block(), &parts)
    }

    /// The conditions under which the elements `lanes` of `mask` are true.
    pub fn conditions(&mut self, mask: Value, lanes: &Lanes) -> Vec<Value> {
        match self.deferred_op(mask) {
            Some(op) if op.is(ops::VECTOR_CREATE_MASK) => {
                self.box_conditions(mask, op.operands().into_iter().map(Mixed::Dynamic).collect(), lanes)
            }
            Some(op) if op.is(ops::VECTOR_CONSTANT_MASK) => {
                self.box_conditions(mask, op.mixed("mask_dim_sizes", &[]), lanes)
            }
            Some(op) if views::is_view(op) => match views::single_source(&views::sources(op, lanes)) {
                Some((operand, lanes)) => self.conditions(operand, &lanes),
                None => vec![self.piece(mask, lanes)],
            },
            None if !mask.ty().is_vector() => vec![mask],
            _ => vec![self.piece(mask, lanes)],
        }
    }

    /// The conditions of a mask that is true below one bound on each axis.
    fn box_conditions(&mut self, mask: Value, bounds: Vec<Mixed>, lanes: &Lanes) -> Vec<Value> {
        let shape = shape_of(mask);
        let mut conditions = Vec::new();
        for (axis, bound) in bounds.into_iter().enumerate() {
            // A mask of rank zero has a bound, but no axis.
            let along = lanes::map(lanes, |element| coordinates(element, &shape).get(axis).copied().unwrap_or(0));
            conditions.extend(self.emitter.below(mask.block(), &along, bound));
        }
        conditions
    }

    /// The conditions under which lanes of a transfer's box are moved: its mask is set, and they are in bounds.
    pub fn access_conditions(&mut self, transfer: &Transfer, lanes: &Lanes) -> Vec<Value> {
        let mut conditions = transfer.mask.map_or_default(|mask| self.conditions(mask, lanes));
        conditions.extend(self.emitter.bounds_conditions(transfer, lanes));
        conditions
    }

    /// The elements `lanes` of the vector that `transfer` reads.
    fn read(&mut self, transfer: &Transfer, lanes: &Lanes) -> Value {
        let lanes = transfer.in_box(lanes);
        if let Some(element) = lanes::uniform(&lanes) {
            return self.load_splat(transfer, element, lanes.len());
        }
        if transfer.contiguous_start(&lanes).is_some() {
            return self.load(transfer, &lanes);
        }
        if let Some(piece) = self.read_two_splats(transfer, &lanes).or_else(|| self.read_periodic(transfer, &lanes)) {
            return piece;
        }
        let layout = transfer.layout(self.width(transfer.element()));
        let mut load_home = |element| {
            let (piece, lane) = layout.home(element);
            (self.load(transfer, &layout.pieces[piece]), lane)
        };
        let sources: Vec<_> = lanes.into_iter().map(|lane| lane.map(&mut load_home)).collect();
        self.emitter.gather(transfer.block, &sources)
    }

    /// Reads lanes of the box whose two halves each repeat one element, as in `[a, a, b, b]`.
    fn read_two_splats(&mut self, transfer: &Transfer, lanes: &Lanes) -> Option<Value> {
        let count = lanes.len();
        if count <= 2 {
            return None;
        }
        let (low, high) = lanes.split_at(count / 2);
        let elements = [lanes::uniform(low)?, lanes::uniform(high)?];
        let halves = elements.map(|element| self.load_splat(transfer, element, count));
        let sources: Vec<_> = (0..count).map(|lane| Some((halves[2 * lane / count], lane))).collect();
        Some(self.emitter.gather(transfer.block, &sources))
    }

    /// Reads lanes of the box that repeat a few contiguous elements, as in `[a, b, a, b]`. A dot product's factor does.
    fn read_periodic(&mut self, transfer: &Transfer, lanes: &Lanes) -> Option<Value> {
        let (block, element, count) = (transfer.block, transfer.element(), lanes.len());
        let repeats_every =
            |period: usize| lanes.iter().enumerate().all(|(lane, at)| at.is_none() || *at == lanes[lane % period]);
        let mut periods = [2, 4, 8].into_iter().filter(|period| *period < count && count.is_multiple_of(*period));
        let period = periods.find(|period| repeats_every(*period))?;
        let first = lanes[..period].to_vec();
        transfer.contiguous_start(&first)?;
        let run = self.load(transfer, &first);
        let bits = element.bits()? * period as u32;
        if bits > 64 || element == Type::int(1) {
            let sources: Vec<_> = (0..count).map(|lane| Some((run, lane % period))).collect();
            return Some(self.emitter.gather(block, &sources));
        }
        // As one integer, the run can be broadcast straight from memory.
        let word = self.emitter.make(block, ops::LLVM_BITCAST, &[run], Type::int(bits));
        let words = self.emitter.splat(word, count / period);
        Some(self.emitter.make(block, ops::LLVM_BITCAST, &[words], register_type(element, count)))
    }

    /// Loads one element of the box into each of `count` lanes.
    fn load_splat(&mut self, transfer: &Transfer, element: i64, count: usize) -> Value {
        let scalar = self.load(transfer, &lanes::single(element));
        self.emitter.splat(scalar, count)
    }

    /// Loads lanes of the box that are contiguous, and pads those that are masked off or out of bounds.
    fn load(&mut self, transfer: &Transfer, lanes: &Lanes) -> Value {
        if let Some(known) = transfer.loaded.borrow().get(lanes) {
            return *known;
        }
        let address = self.emitter.address(transfer, lanes);
        let conditions = self.access_conditions(transfer, lanes);
        let bits = self.load_where(transfer, address, &conditions, lanes);
        let mut value = self.emitter.convert(transfer.block, bits, transfer.element());
        if !conditions.is_empty()
            && let Some(padding) = transfer.padding
        {
            if padding.def_named(ops::UB_POISON).is_some() {
                self.emitter.set_guards(value, conditions);
            } else {
                let padding = self.piece(padding, lanes);
                value = self.emitter.choose(transfer.block, &conditions, value, padding);
            }
        }
        transfer.loaded.borrow_mut().insert(lanes.clone(), value);
        value
    }

    /// Makes the load instruction, which touches only the lanes that are in use and meet the conditions.
    fn load_where(&mut self, transfer: &Transfer, address: Value, conditions: &[Value], lanes: &Lanes) -> Value {
        let (block, ty) = (transfer.block, register_type(transfer.moved_as(), lanes.len()));
        let builder = self.emitter.builder(block);
        let Some(mask) = self.emitter.lane_mask(block, conditions, lanes) else {
            return builder.value(ops::LLVM_LOAD, &[address], ty, &transfer.alignment());
        };
        if lanes.len() == 1 {
            let blank = llvm::blank_address(self.module, builder);
            let address = builder.value(ops::LLVM_SELECT, &[mask, address, blank], address.ty(), &[]);
            return builder.value(ops::LLVM_LOAD, &[address], ty, &transfer.alignment());
        }
        let zeros = self.emitter.make(block, ops::LLVM_MLIR_ZERO, &[], ty);
        builder.value(ops::LLVM_INTR_MASKED_LOAD, &[address, mask, zeros], ty, &transfer.masked_alignment())
    }
}
