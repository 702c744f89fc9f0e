//! Where dynamic sizes come from, and what each op requires of them.

use super::facts::Facts;
use super::form::{Form, above, at_least, equal};
use crate::mlir::{Attr, Op, Structure, Value};
use crate::ops;
use crate::views::{Packing, Pad};

impl Facts {
    /// One size of a tensor or memref.
    pub fn size(&mut self, shaped: Value, axis: usize) -> Form {
        if let Some(size) = shaped.ty().shape()[axis] {
            return size.into();
        }
        self.remember((shaped, Some(axis)), |facts| {
            facts.derived_size(shaped, axis).unwrap_or_else(|| facts.unknown_size(shaped, axis))
        })
    }

    /// An unknown for a size that cannot be followed back, from zero to the bound that MLIR finds for it.
    fn unknown_size(&mut self, shaped: Value, axis: usize) -> Form {
        let size = if self.wraps { self.any_size() } else { self.anything() };
        self.assume([at_least(&size, 0)]);
        if let Some(bound) = shaped.size_bound(axis) {
            self.assume([at_least(bound, &size)]);
        }
        size
    }

    /// A dynamic size in terms of the operands of the op that makes `shaped`, if that op is understood.
    fn derived_size(&mut self, shaped: Value, axis: usize) -> Option<Form> {
        if let Some(initial) = shaped.initial() {
            if self.wraps && !keeps_its_sizes(shaped) {
                return None;
            }
            return Some(self.size(initial, axis));
        }
        let op = shaped.def()?;
        let rank_among_dynamic = shaped.ty().shape()[..axis].iter().filter(|size| size.is_none()).count();
        let listed = |facts: &mut Facts, sizes: &[Value]| Some(facts.index(*sizes.get(rank_among_dynamic)?));
        match op.name() {
            ops::TENSOR_EMPTY | ops::TENSOR_GENERATE | ops::MEMREF_ALLOC | ops::MEMREF_ALLOCA => {
                listed(self, &op.operands())
            }
            ops::BUFFERIZATION_ALLOC_TENSOR => listed(self, &op.operand_group(0)),
            ops::TENSOR_EXTRACT_SLICE | ops::MEMREF_SUBVIEW => listed(self, &op.operand_group(2)),
            ops::TENSOR_EXPAND_SHAPE | ops::MEMREF_EXPAND_SHAPE => listed(self, &op.operands()[1..]),
            ops::MEMREF_VIEW => listed(self, &op.operands()[2..]),
            ops::TENSOR_CAST
            | ops::MEMREF_CAST
            | ops::MEMREF_ASSUME_ALIGNMENT
            | ops::BUFFERIZATION_TO_TENSOR
            | ops::BUFFERIZATION_TO_BUFFER => {
                (axis < op.operand(0).ty().shape().len()).then(|| self.size(op.operand(0), axis))
            }
            ops::VECTOR_MASK => Some(self.size(*op.body()?.yielded().get(shaped.position())?, axis)),
            ops::TENSOR_PAD => {
                let pad = Pad::of(op)?;
                Some(self.size(pad.source(), axis) + self.mixed(pad.low()[axis]) + self.mixed(pad.high()[axis]))
            }
            ops::TENSOR_COLLAPSE_SHAPE | ops::MEMREF_COLLAPSE_SHAPE => {
                let group = op.attr("reassociation").and_then(Attr::as_list)?.get(axis)?.as_ints()?;
                let sizes: Vec<_> = group.into_iter().map(|axis| self.size(op.operand(0), axis as usize)).collect();
                sizes.into_iter().reduce(|product, size| self.product(product, size))
            }
            ops::TENSOR_CONCAT => {
                let mut sizes = op.operands().into_iter().map(|part| self.size(part, axis));
                if op.int("dim") == Some(axis as i64) { sizes.reduce(|sum, size| sum + size) } else { sizes.next() }
            }
            _ if matches!(op.dialect(), "arith" | "math") => {
                let tensor = op.operands().into_iter().find(|operand| operand.ty().is_tensor())?;
                Some(self.size(tensor, axis))
            }
            _ => None,
        }
    }

    /// The conditions under which the operands of `op` have sizes that fit each other.
    pub(super) fn requirements(&mut self, op: Op) -> Vec<Form> {
        if let Some(structure) = op.structure() {
            return self.structured_requirements(&structure);
        }
        if let Some(packing) = Packing::of(op) {
            return self.packing_requirements(packing);
        }
        if let Some(pad) = Pad::of(op) {
            return self.pad_requirements(pad);
        }
        match op.name() {
            ops::TENSOR_EXTRACT_SLICE | ops::MEMREF_SUBVIEW => self.slice_within(op, op.operand(0)),
            ops::TENSOR_INSERT_SLICE => self.insertion_requirements(op),
            ops::TENSOR_EXPAND_SHAPE | ops::MEMREF_EXPAND_SHAPE => self.expansion_requirements(op),
            ops::TENSOR_CAST | ops::MEMREF_CAST => self.same_sizes(&[op.operand(0), op.result(0)], None),
            ops::TENSOR_CONCAT => self.concatenation_requirements(op),
            ops::LINALG_SOFTMAX | ops::MEMREF_COPY | ops::BUFFERIZATION_MATERIALIZE_IN_DESTINATION => {
                self.same_sizes(&op.operands(), None)
            }
            _ if matches!(op.dialect(), "arith" | "math") => self.same_sizes(&op.operands(), None),
            _ => Vec::new(),
        }
    }

    /// The parts agree with the result on the other axes, and add up to it on the one along which they are joined.
    fn concatenation_requirements(&mut self, op: Op) -> Vec<Form> {
        let axis = op.int("dim").expect("the op is valid");
        let mut requirements = self.same_sizes(&[op.operands(), op.results()].concat(), Some(axis));
        let parts = op.operands().into_iter().map(|part| self.size(part, axis as usize));
        let total = parts.fold(Form::default(), |sum, size| sum + size);
        requirements.extend(equal(total, self.size(op.result(0), axis as usize)));
        requirements
    }

    /// An axis that runs over one loop has that loop's extent. Any other must be long enough for the last iteration.
    fn structured_requirements(&mut self, structure: &Structure) -> Vec<Form> {
        let last_iteration: Vec<_> =
            (0..structure.reductions.len()).map(|dim| self.extent(structure, dim) - 1).collect();
        let mut needed = Vec::new();
        for (operand, map) in structure.operands.iter().zip(&structure.maps) {
            for (axis, index) in map.results.iter().enumerate() {
                let size = self.size(*operand, axis);
                let reach = self.affine(index, &last_iteration) + 1;
                if index.as_input().is_some() {
                    needed.extend(equal(size, reach));
                } else {
                    needed.push(at_least(size, reach));
                }
            }
        }
        needed
    }

    /// The slice lies within the destination, and has the sizes of the source.
    fn insertion_requirements(&mut self, insertion: Op) -> Vec<Form> {
        let (source, destination) = (insertion.operand(0), insertion.operand(1));
        let mut needed = self.slice_within(insertion, destination);
        let shape = source.ty().shape();
        let dynamic_axes = (0..shape.len()).filter(|axis| shape[*axis].is_none());
        for (axis, size) in dynamic_axes.zip(insertion.operand_group(3)) {
            needed.extend(equal(self.size(source, axis), self.index(size)));
        }
        needed
    }

    /// Each size of the source is the product of the sizes that it is split into.
    fn expansion_requirements(&mut self, expansion: Op) -> Vec<Form> {
        let groups = expansion.attr("reassociation").and_then(Attr::as_list).expect("the op is valid");
        let mut needed = Vec::new();
        for (axis, group) in groups.into_iter().enumerate() {
            let group = group.as_ints().expect("the op is valid");
            let parts: Vec<_> = group.into_iter().map(|part| self.size(expansion.result(0), part as usize)).collect();
            let product = parts.into_iter().fold(1.into(), |product, part| self.product(product, part));
            needed.extend(equal(self.size(expansion.operand(0), axis), product));
        }
        needed
    }

    /// No padding is negative, and the result is as much longer as the paddings say.
    fn pad_requirements(&mut self, pad: Pad) -> Vec<Form> {
        let mut needed = Vec::new();
        for (axis, (low, high)) in pad.low().into_iter().zip(pad.high()).enumerate() {
            let (low, high) = (self.mixed(low), self.mixed(high));
            let padded = self.size(pad.source(), axis) + &low + &high;
            needed.extend(equal(padded, self.size(pad.op().result(0), axis)));
            needed.extend([low, high]);
        }
        needed
    }

    /// The conditions under which `arrays` have the same sizes, on all axes but `except`.
    fn same_sizes(&mut self, arrays: &[Value], except: Option<i64>) -> Vec<Form> {
        let mut needed = Vec::new();
        for &[first, second] in arrays.array_windows() {
            if first.ty().is_vector() {
                continue;
            }
            let rank = first.ty().shape().len().min(second.ty().shape().len());
            for axis in (0..rank).filter(|axis| Some(*axis as i64) != except) {
                needed.extend(equal(self.size(first, axis), self.size(second, axis)));
            }
        }
        needed
    }

    /// Whole tiles cover the plain tensor.
    fn packing_requirements(&mut self, packing: Packing) -> Vec<Form> {
        let (source, destination) = (packing.op().operand(0), packing.op().operand(1));
        let (plain, packed) =
            if packing.op().is(ops::LINALG_PACK) { (source, destination) } else { (destination, source) };
        let rank = plain.ty().shape().len();
        let order = packing.outer_order().unwrap_or_else(|| (0..rank).collect());
        let (tiled_axes, tile_sizes) = (packing.tiled_axes(), packing.tile_sizes());
        let mut needed = Vec::new();
        for (outer, axis) in order.into_iter().enumerate() {
            let size = self.size(plain, axis);
            let mut covered = self.size(packed, outer);
            if let Some(inner) = tiled_axes.iter().position(|tiled| *tiled == axis) {
                let tile = self.mixed(tile_sizes[inner]);
                needed.extend(equal(self.size(packed, rank + inner), &tile));
                covered = self.product(covered, tile);
            }
            // A static size may end in a partial tile, and is for the verifier to check.
            if size.as_constant().is_none() || covered.as_constant().is_none() {
                needed.extend(equal(size, covered));
            }
        }
        needed
    }

    /// The conditions under which a slice is not empty, and lies within `whole`.
    fn slice_within(&mut self, slice: Op, whole: Value) -> Vec<Form> {
        let mut needed = Vec::new();
        for (axis, range) in slice.slice_ranges().into_iter().enumerate() {
            let [offset, size, stride] = range.map(|index| self.mixed(index));
            let last = offset.clone() + self.product(size.clone() - 1, stride);
            needed.extend([offset, at_least(size, 1), above(self.size(whole, axis), last)]);
        }
        needed
    }
}

/// Whether a tensor that an `scf.for` or an `affine.for` carries has the same sizes in every iteration.
fn keeps_its_sizes(carried: Value) -> bool {
    let owner = carried.def().or(carried.block().parent());
    let Some(body) = owner.filter(|op| op.name().ends_with(".for")).and_then(Op::body) else { return true };
    // The induction variable comes before the carried arguments.
    let position = carried.position() - usize::from(carried.def().is_none());
    // The yielded tensor must be the carried one, updated by ops that keep its sizes.
    let mut origin = body.yielded()[position];
    while origin.def().is_some()
        && let Some(initial) = origin.initial()
        && keeps_its_sizes(origin)
    {
        origin = initial;
    }
    origin == body.args()[position + 1]
}
