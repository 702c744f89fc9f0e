//! Where dynamic sizes come from, and a choice of them on which a function can run.

use super::facts::{Facts, Form, above, at_least, equal};
use crate::mlir::{Attr, Mixed, Op, Value};
use crate::ops;
use serde::{Deserialize, Serialize};

/// Sizes to try in turn: small, odd and different, so that tiles leave edges and swapped axes show.
const PREFERRED_SIZES: [i64; 6] = [13, 11, 19, 7, 17, 5];
const PREFERRED_INDICES: [i64; 3] = [3, 5, 2];

impl Facts {
    /// One size of a tensor or memref.
    pub fn size(&mut self, shaped: Value, axis: usize) -> Form {
        match shaped.ty().shape()[axis] {
            Some(size) => size.into(),
            None => self.remember((shaped, Some(axis)), |facts| {
                facts.derived_size(shaped, axis).unwrap_or_else(|| {
                    let size = if facts.wraps { facts.any_of(shaped, true) } else { facts.anything() };
                    facts.assume(
                        [size.clone()].into_iter().chain(shaped.size_bound(axis).map(|bound| at_least(bound, &size))),
                    );
                    size
                })
            }),
        }
    }

    fn derived_size(&mut self, shaped: Value, axis: usize) -> Option<Form> {
        if let Some(initial) = shaped.initial() {
            (!self.wraps || super::prover::keeps_its_sizes(shaped)).then_some(())?;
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
                let [low, high] = [("static_low", 1), ("static_high", 2)]
                    .map(|(name, group)| op.mixed(name, &op.operand_group(group))[axis]);
                Some(self.size(op.operand(0), axis) + self.mixed(low) + self.mixed(high))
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
            _ if matches!(op.dialect(), "arith" | "math") => op
                .operands()
                .into_iter()
                .find(|operand| operand.ty().is_tensor())
                .map(|operand| self.size(operand, axis)),
            _ => None,
        }
    }

    /// The conditions under which the operands of `op` have sizes that fit each other.
    pub(super) fn requirements(&mut self, op: Op) -> Vec<Form> {
        let mut needed = Vec::new();
        if let Some(structure) = op.structure() {
            let last: Vec<_> = (0..structure.reductions.len()).map(|dim| self.extent(&structure, dim) - 1).collect();
            for (operand, map) in structure.operands.iter().zip(&structure.maps) {
                for (axis, index) in map.results.iter().enumerate() {
                    let (size, reach) = (self.size(*operand, axis), self.affine(index, &last) + 1);
                    needed.extend(equal(size, reach).into_iter().take(if index.as_input().is_some() { 2 } else { 1 }));
                }
            }
        }
        let mut alike = Vec::new();
        match op.name() {
            ops::TENSOR_EXTRACT_SLICE | ops::MEMREF_SUBVIEW => return self.within(op, op.operand(0)),
            ops::TENSOR_INSERT_SLICE => {
                needed = self.within(op, op.operand(1));
                let dynamic = op.operand(0).ty().shape().into_iter().enumerate().filter(|(_, size)| size.is_none());
                for ((axis, _), size) in dynamic.zip(op.operand_group(3)) {
                    needed.extend(equal(self.size(op.operand(0), axis), self.index(size)));
                }
            }
            ops::LINALG_PACK => return self.packed(op, op.operand(0), op.operand(1), &op.operand_group(3)),
            ops::LINALG_UNPACK => return self.packed(op, op.operand(1), op.operand(0), &op.operands()[2..]),
            ops::TENSOR_CAST | ops::MEMREF_CAST => alike = vec![op.operand(0), op.result(0)],
            ops::LINALG_SOFTMAX
            | ops::MEMREF_COPY
            | ops::BUFFERIZATION_MATERIALIZE_IN_DESTINATION
            | ops::TENSOR_CONCAT => {
                alike = op.operands();
            }
            ops::TENSOR_EXPAND_SHAPE | ops::MEMREF_EXPAND_SHAPE => {
                for (axis, group) in op.attr("reassociation").and_then(Attr::as_list).into_iter().flatten().enumerate()
                {
                    let parts: Vec<_> = group
                        .as_ints()
                        .into_iter()
                        .flatten()
                        .map(|axis| self.size(op.result(0), axis as usize))
                        .collect();
                    let product = parts.into_iter().fold(1.into(), |product, part| self.product(product, part));
                    needed.extend(equal(self.size(op.operand(0), axis), product));
                }
            }
            ops::TENSOR_PAD => {
                let [low, high] = [("static_low", 1), ("static_high", 2)]
                    .map(|(name, group)| op.mixed(name, &op.operand_group(group)));
                for (axis, (low, high)) in low.into_iter().zip(high).enumerate() {
                    let (low, high) = (self.mixed(low), self.mixed(high));
                    let same = equal(self.size(op.operand(0), axis) + &low + &high, self.size(op.result(0), axis));
                    needed.extend(same.into_iter().chain([low, high]));
                }
            }
            _ if matches!(op.dialect(), "arith" | "math") => alike = op.operands(),
            _ => {}
        }
        let joined = op.int("dim").filter(|_| op.is(ops::TENSOR_CONCAT));
        for &[first, second] in alike.array_windows() {
            let rank = first.ty().shape().len().min(second.ty().shape().len());
            for axis in (0..rank).filter(|axis| Some(*axis as i64) != joined && !first.ty().is_vector()) {
                needed.extend(equal(self.size(first, axis), self.size(second, axis)));
            }
        }
        needed
    }

    /// The conditions under which whole tiles cover `plain`.
    fn packed(&mut self, op: Op, plain: Value, packed: Value, dynamic_tiles: &[Value]) -> Vec<Form> {
        let (rank, order, mut needed) =
            (plain.ty().shape().len(), op.ints("outer_dims_perm").unwrap_or_default(), Vec::new());
        let tiles: Vec<_> = op
            .ints("inner_dims_pos")
            .unwrap_or_default()
            .into_iter()
            .zip(op.mixed("static_inner_tiles", dynamic_tiles))
            .collect();
        for outer in 0..rank {
            let axis = order.get(outer).copied().unwrap_or(outer as i64);
            let (size, mut covered) = (self.size(plain, axis as usize), self.size(packed, outer));
            if let Some(inner) = tiles.iter().position(|(tiled, _)| *tiled == axis) {
                let tile = self.mixed(tiles[inner].1);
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

    fn within(&mut self, slice: Op, whole: Value) -> Vec<Form> {
        let axis = |(axis, range): (usize, [Mixed; 3])| {
            let [offset, size, stride] = range.map(|index| self.mixed(index));
            let last = offset.clone() + self.product(size.clone() - 1, stride);
            [offset, size - 1, above(self.size(whole, axis), last)]
        };
        slice.slice_ranges().into_iter().enumerate().flat_map(axis).collect()
    }
}

/// What a schedule takes for granted about an argument of a function.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assumption {
    /// The function's name.
    pub function: String,
    /// The argument's position.
    pub argument: usize,
    /// Which of its sizes is meant, or `None` if it is an index itself.
    pub axis: Option<usize>,
    /// The values that it may have.
    pub range: std::ops::RangeInclusive<i64>,
}

/// Concrete sizes for a call of a function.
#[derive(Clone, Debug)]
pub struct Sizes {
    /// The shape of each argument, then of each result.
    pub shapes: Vec<Vec<i64>>,
    /// The value of each argument of type `index`, by position.
    pub indices: Vec<(usize, i64)>,
}

impl Sizes {
    /// Small sizes that fit the ops of `function` and the assumptions, if there are any that also fix the results' sizes.
    pub fn choose(function: Op, assumptions: &[Assumption]) -> Option<Sizes> {
        let (body, mut facts) = (function.body()?, Facts::default());
        let (arguments, results) =
            (body.args(), function.find_all(ops::FUNC_RETURN).first().map_or_default(|exit| exit.operands()));
        let all: Vec<_> = arguments.iter().chain(&results).collect();
        let shapes: Vec<Vec<_>> = all
            .iter()
            .map(|value| (0..value.ty().shape().len()).map(|axis| facts.size(**value, axis)).collect())
            .collect();
        let indices: Vec<_> = arguments
            .iter()
            .filter(|value| value.ty().is_index())
            .map(|value| (value.position(), facts.index(*value)))
            .collect();
        if facts.arguments.is_empty() && !facts.inexact {
            let shapes = shapes
                .iter()
                .map(|shape| shape.iter().map(|size| facts.minimum_from(size, 0)).collect())
                .collect::<Option<_>>()?;
            return Some(Sizes { shapes, indices: Vec::new() });
        }
        for op in body.ops() {
            let requirements = facts.requirements(op);
            facts.assume_new(requirements);
        }
        for Assumption { argument, axis, range, .. } in
            assumptions.iter().filter(|assumed| function.symbol_name() == Some(&assumed.function))
        {
            let value = *arguments.get(*argument)?;
            let form = match axis {
                Some(axis) => shapes[*argument].get(*axis)?.clone(),
                None => facts.index(value),
            };
            facts.assume([at_least(&form, *range.start()), at_least(*range.end(), form)]);
        }
        let sizes = shapes[..arguments.len()].iter().flatten().filter(|size| size.as_constant().is_none());
        let open = sizes
            .zip(PREFERRED_SIZES.iter().cycle())
            .chain(indices.iter().map(|(_, index)| index).zip(PREFERRED_INDICES.iter().cycle()));
        for (form, preferred) in open {
            let value = facts.minimum_from(form, *preferred).or_else(|| facts.maximum(form))?;
            facts.assume(equal(form, value));
        }
        let fixed = |form: &Form| facts.maximum(form).filter(|most| facts.minimum_from(form, 0) == Some(*most));
        Some(Sizes {
            shapes: shapes.iter().map(|shape| shape.iter().map(fixed).collect()).collect::<Option<_>>()?,
            indices: indices.iter().map(|(position, index)| Some((*position, fixed(index)?))).collect::<Option<_>>()?,
        })
    }
}
