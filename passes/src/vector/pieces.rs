//! Answers the question "these elements of that value, as one register".

use super::lanes::{self, Lanes, register_type};
use super::{Derivation, Selector, views};
use crate::arith::divisions::OF_LANES;
use sched_ir::body::DIVISIONS;
use sched_ir::{Attr, Block, Builder, Op, OpName, Type, Value, ops};

pub(super) fn is_elementwise(op: Op) -> bool {
    (matches!(op.dialect(), "arith" | "math") || op.is(ops::VECTOR_FMA))
        && op.results().len() == 1
        && !op.operands().is_empty()
}

/// Whether [`Selector::evaluate`] understands `op`.
pub(super) fn is_deferred(op: Op) -> bool {
    match op.name() {
        ops::ARITH_CONSTANT => {
            op.attr("value").is_some_and(|value| value.as_splat().is_some() || value.as_list().is_some())
        }
        ops::UB_POISON | ops::VECTOR_STEP | ops::VECTOR_CREATE_MASK | ops::VECTOR_CONSTANT_MASK => true,
        _ => is_elementwise(op) || views::is_view(op),
    }
}

impl Selector<'_> {
    /// Inserts before the op of `block` that is being rewritten.
    pub(super) fn builder(&self, block: Block) -> Builder {
        Builder::before(self.cursors[&block])
    }

    /// Makes an op without effects in `block`, or finds the same one that was made before.
    pub(super) fn make(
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

    pub(super) fn constant(&mut self, block: Block, value: Attr) -> Value {
        self.make(block, ops::ARITH_CONSTANT, &[], value.ty(), &[("value", value)])
    }

    /// A constant register with these elements. A single one fills it.
    pub(super) fn constant_lanes(&mut self, block: Block, elements: &[Attr], count: usize) -> Value {
        let ty = register_type(elements[0].ty(), count);
        self.constant(block, if count == 1 { elements[0] } else { Attr::dense(ty, elements) })
    }

    /// A register of `count` lanes that each hold `scalar`.
    pub(super) fn splat(&mut self, scalar: Value, count: usize) -> Value {
        if count == 1 {
            return scalar;
        }
        let splat = self.make(scalar.block(), ops::VECTOR_BROADCAST, &[scalar], register_type(scalar.ty(), count), &[]);
        self.inherit_guards(splat, &[scalar]);
        splat
    }

    /// The bits of `register` as lanes of another type of the same width.
    pub(super) fn bitcast(&mut self, block: Block, register: Value, element: Type) -> Value {
        let ty = register_type(element, lanes::count_of(register));
        if ty == register.ty() { register } else { self.make(block, ops::ARITH_BITCAST, &[register], ty, &[]) }
    }

    fn inherit_guards(&mut self, piece: Value, operands: &[Value]) {
        let mut guards = Vec::new();
        for guard in operands.iter().filter_map(|operand| self.guards.get(operand)).flatten() {
            if !guards.contains(guard) {
                guards.push(*guard);
            }
        }
        if !guards.is_empty() {
            self.guards.insert(piece, guards);
        }
    }

    /// The elements `lanes` of `value`. New ops go into the block that defines `value`.
    pub(super) fn piece(&mut self, value: Value, lanes: &Lanes) -> Value {
        if !value.ty().is_vector() {
            return self.splat(value, lanes.len());
        }
        let key = (value, lanes.clone());
        if let Some(known) = self.pieces.get(&key) {
            return *known;
        }
        let piece = match (lanes::uniform(lanes).filter(|_| lanes.len() > 1), self.origins.get(&value).cloned()) {
            (Some(element), _) => {
                let scalar = self.piece(value, &lanes::single(element));
                self.splat(scalar, lanes.len())
            }
            (None, Some(Derivation::Held(held))) => {
                let source = |element| {
                    let (piece, lane) = held.layout.home(element);
                    (held.registers[piece], lane)
                };
                self.gather(value.block(), &lanes.iter().map(|lane| lane.map(source)).collect::<Vec<_>>())
            }
            (None, Some(Derivation::Read(transfer))) => self.read(&transfer, lanes),
            (None, Some(Derivation::Deferred(op))) => self.evaluate(op, lanes),
            (None, None) => {
                let count = lanes::shape_of(value).iter().product();
                let flat = self.make(
                    value.block(),
                    ops::VECTOR_SHAPE_CAST,
                    &[value],
                    value.ty().element().vector(&[count]),
                    &[],
                );
                let sources: Vec<_> = lanes.iter().map(|lane| lane.map(|element| (flat, element as usize))).collect();
                self.gather(value.block(), &sources)
            }
        };
        self.pieces.insert(key, piece);
        piece
    }

    /// The operands of a value that is still to be computed lane by lane.
    fn lanewise_operands(&self, value: Value) -> Vec<Value> {
        match self.origins.get(&value) {
            Some(Derivation::Deferred(op)) if is_elementwise(*op) => {
                op.operands().into_iter().filter(|x| x.ty().element().bits() != Some(1)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whether computing `value` takes a `math` function, which is a long chain of instructions.
    pub(super) fn calls_function(&self, value: Value) -> bool {
        let (mut pending, mut seen) = (vec![value], rustc_hash::FxHashSet::default());
        while let Some(value) = pending.pop() {
            let operands = self.lanewise_operands(value);
            if !operands.is_empty() && value.def().is_some_and(|op| op.dialect() == "math") {
                return true;
            }
            pending.extend(operands.into_iter().filter(|operand| seen.insert(*operand)));
        }
        false
    }

    /// Computes several pieces one op at a time, so that the core can overlap their chains.
    pub(super) fn side_by_side(&mut self, value: Value, pieces: &[Lanes]) {
        if self.pieces.contains_key(&(value, pieces[0].clone())) || lanes::uniform(&pieces[0]).is_some() {
            return;
        }
        self.lanewise_operands(value).into_iter().for_each(|operand| self.side_by_side(operand, pieces));
        for lanes in pieces {
            self.piece(value, lanes);
        }
    }

    pub(super) fn evaluate(&mut self, op: Op, lanes: &Lanes) -> Value {
        let (result, block) = (op.result(0), op.result(0).block());
        let ty = register_type(result.ty().element(), lanes.len());
        let elements = lanes.iter().map(|lane| lane.unwrap_or(0));
        match op.name() {
            ops::UB_POISON => self.make(block, ops::UB_POISON, &[], ty, &[]),
            ops::ARITH_CONSTANT => {
                let value = op.attr("value").expect("a constant has a value");
                let elements = value.as_splat().map(|element| vec![element]).unwrap_or_else(|| {
                    let all = value.as_list().expect("`is_deferred` checked this");
                    elements.map(|element| all[element as usize]).collect()
                });
                self.constant_lanes(block, &elements, lanes.len())
            }
            ops::VECTOR_STEP => {
                let steps: Vec<_> = elements.map(|element| Attr::int(Type::index(), element)).collect();
                self.constant_lanes(block, &steps, lanes.len())
            }
            ops::VECTOR_CREATE_MASK | ops::VECTOR_CONSTANT_MASK => {
                let conditions = self.conditions(result, lanes);
                self.all_of(block, &conditions, lanes.len())
            }
            ops::ARITH_SELECT => {
                let conditions = self.conditions(op.operand(0), lanes);
                let [chosen, otherwise] = [1, 2].map(|position| self.piece(op.operand(position), lanes));
                self.choose(block, &conditions, chosen, otherwise)
            }
            _ if is_elementwise(op) => {
                let operands: Vec<_> = op.operands().into_iter().map(|operand| self.piece(operand, lanes)).collect();
                let mut attrs = op.attrs();
                attrs.extend(DIVISIONS.contains(&op.name()).then(|| (OF_LANES, Attr::unit())));
                let name = if op.is(ops::VECTOR_FMA) { ops::MATH_FMA } else { op.name() };
                let piece = self.builder(block).located_at(op).value(name, &operands, ty, &attrs);
                self.inherit_guards(piece, &operands);
                piece
            }
            _ => self.look_through(op, lanes),
        }
    }

    /// `vector` as the one value that an op which is left to MLIR expects.
    pub(super) fn reassemble(&mut self, vector: Value) -> Value {
        let (block, ty) = (vector.block(), vector.ty());
        let flat_type = ty.element().vector(&[lanes::shape_of(vector).iter().product()]);
        let mut flat = self.make(block, ops::UB_POISON, &[], flat_type, &[]);
        for lanes in &self.layout_of(vector).pieces {
            let (register, used) = (self.piece(vector, lanes), lanes.iter().flatten().count());
            let sources: Vec<_> = (0..used).map(|lane| Some((register, lane))).collect();
            let exact = self.gather(block, &sources);
            let exact = self.make(block, ops::VECTOR_BROADCAST, &[exact], ty.element().vector(&[used as i64]), &[]);
            let list = |number| Attr::array(&[Attr::int(Type::int(64), number)]);
            let attrs = [("offsets", list(lanes[0].expect("a piece starts with an element"))), ("strides", list(1))];
            flat = self.make(block, ops::VECTOR_INSERT_STRIDED_SLICE, &[exact, flat], flat_type, &attrs);
        }
        self.make(block, ops::VECTOR_SHAPE_CAST, &[flat], ty, &[])
    }
}
