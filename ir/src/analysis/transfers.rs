//! One view of the ops that move a box of an array to or from a vector: transfers, loads and stores, masked or not.

use super::prover::Prover;
use super::ranges::Dim;
use crate::mlir::{Attr, Op, Value};
use crate::ops;

/// A read or a write of a vector.
pub struct VectorAccess {
    /// The op.
    pub op: Op,
    /// The tensor or memref.
    pub array: Value,
    /// The vector that is read or written.
    pub vector: Value,
    /// Where the box starts on each axis of the array.
    pub indices: Vec<Value>,
    /// For each axis of the vector, the array's axis that it runs along. `None` is a broadcast.
    pub axes: Vec<Option<usize>>,
    /// For each axis of the vector, whether it is known to end within the array.
    pub in_bounds: Vec<bool>,
    /// Its own mask, or that of the `vector.mask` around it. The mask's axes are in the array's order.
    pub mask: Option<Value>,
    /// What a read gives where it is masked off or out of bounds: a scalar or a vector.
    pub padding: Option<Value>,
}

impl VectorAccess {
    /// The view of `op`, if it is such an op.
    pub fn of(op: Op) -> Option<VectorAccess> {
        let operands = op.operands();
        let last = operands.len().checked_sub(1)?;
        let masked_indices = || operands[1..last - 1].to_vec();
        let (vector, array, indices, mask, padding) = match op.name() {
            ops::VECTOR_TRANSFER_READ => {
                (op.result(0), operands[0], op.operand_group(1), op.operand_group(3).pop(), op.operand_group(2).pop())
            }
            ops::VECTOR_TRANSFER_WRITE => {
                (operands[0], operands[1], op.operand_group(2), op.operand_group(3).pop(), None)
            }
            ops::VECTOR_LOAD => (op.result(0), operands[0], operands[1..].to_vec(), None, None),
            ops::VECTOR_STORE => (operands[0], operands[1], operands[2..].to_vec(), None, None),
            ops::VECTOR_MASKEDLOAD => {
                (op.result(0), operands[0], masked_indices(), Some(operands[last - 1]), Some(operands[last]))
            }
            ops::VECTOR_MASKEDSTORE => (operands[last], operands[0], masked_indices(), Some(operands[last - 1]), None),
            _ => return None,
        };
        let rank = vector.ty().shape().len();
        let axes = array_axes(op, indices.len(), rank)?;
        // Only transfers have these flags. The other ops must stay in bounds.
        let flags = op.ints("in_bounds").unwrap_or_default();
        let in_bounds = (0..rank).map(|axis| flags.get(axis) != Some(&0)).collect();
        let mask = mask.or(masking_op(op).map(|around| around.operand(0)));
        Some(VectorAccess { op, array, vector, indices, axes, in_bounds, mask, padding })
    }

    /// Whether it writes to its array.
    pub fn writes(&self) -> bool {
        self.vector.def() != Some(self.op)
    }

    /// The op whose results others use: the `vector.mask` around it, or else itself.
    pub fn outermost(&self) -> Op {
        masking_op(self.op).unwrap_or(self.op)
    }

    /// The axes of the vector that are no broadcasts, each with the array's axis, in the order of the mask.
    pub fn mask_axes(&self) -> Vec<(usize, usize)> {
        let moving = self.axes.iter().enumerate().filter_map(|(own, along)| Some((own, (*along)?)));
        let mut pairs: Vec<_> = moving.collect();
        pairs.sort_by_key(|(_, along)| *along);
        pairs
    }

    /// Whether the mask may turn off a lane that lies inside the array. The masks that MLIR's vectorizer makes never do.
    pub fn may_skip_elements(&self, ranges: &[(Value, Dim)]) -> bool {
        let Some(mask) = self.mask else { return false };
        let Some(maker) = mask.def() else { return true };
        let mut prover = Prover::at(self.op, ranges);
        let bounds: Vec<_> = match maker.name() {
            ops::VECTOR_CREATE_MASK => maker.operands().into_iter().map(|bound| prover.number(bound)).collect(),
            ops::VECTOR_CONSTANT_MASK => {
                maker.ints("mask_dim_sizes").expect("the op is valid").into_iter().map(Into::into).collect()
            }
            _ => return true,
        };
        let lanes = self.vector.ty().shape();
        !self.mask_axes().into_iter().zip(bounds).all(|((own, along), bound)| {
            let (start, size) = (prover.number(self.indices[along]), prover.size(self.array, along));
            let has_all_lanes = lanes[own].is_some_and(|count| prover.at_least(&bound, &count.into()));
            has_all_lanes || prover.at_least(&(start + bound), &size)
        })
    }
}

fn masking_op(op: Op) -> Option<Op> {
    op.parent().filter(|parent| parent.is(ops::VECTOR_MASK))
}

/// For each axis of the vector that `op` reads or writes, the array's axis that it runs along. `None` is a broadcast.
pub(super) fn array_axes(op: Op, array_rank: usize, vector_rank: usize) -> Option<Vec<Option<usize>>> {
    Some(match op.attr("permutation_map").and_then(Attr::as_map) {
        Some(map) => map.results.iter().map(|result| result.as_input()).collect(),
        None => (array_rank.checked_sub(vector_rank)?..array_rank).map(Some).collect(),
    })
}
