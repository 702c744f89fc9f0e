//! Which elements of which buffers an op reads and writes.

use super::facts::{Facts, Form, equal};
use super::transfers::array_axes;
use crate::mlir::{Effect, Mixed, Op, OpName, Trait, Value};
use crate::ops;

const VIEWS: [OpName; 10] = [
    ops::MEMREF_ASSUME_ALIGNMENT,
    ops::MEMREF_CAST,
    ops::MEMREF_COLLAPSE_SHAPE,
    ops::MEMREF_EXPAND_SHAPE,
    ops::MEMREF_EXTRACT_STRIDED_METADATA,
    ops::MEMREF_MEMORY_SPACE_CAST,
    ops::MEMREF_REINTERPRET_CAST,
    ops::MEMREF_SUBVIEW,
    ops::MEMREF_TRANSPOSE,
    ops::MEMREF_VIEW,
];

/// Whether the op's first result is a view of its first operand.
pub fn is_view(op: Op) -> bool {
    VIEWS.contains(&op.name())
}

/// The allocation or argument that `memref` lies in, if that is certain. Two different ones never overlap.
pub fn buffer_of(memref: Value) -> Option<Value> {
    let Some(op) = memref.def() else { return memref.block().parent()?.is(ops::FUNC_FUNC).then_some(memref) };
    match op.name() {
        ops::MEMREF_ALLOC | ops::MEMREF_ALLOCA | ops::BUILTIN_UNREALIZED_CONVERSION_CAST | ops::UB_POISON => {
            Some(memref)
        }
        _ if is_view(op) => buffer_of(op.operand(0)),
        _ => None,
    }
}

/// One op's use of one memref.
#[derive(Clone, Copy)]
pub struct Access {
    /// The op.
    pub op: Op,
    /// `None` if it may be any.
    pub memref: Option<Value>,
    /// Whether it writes or frees, rather than reads.
    pub writes: bool,
}

/// The accesses of `op` and of the ops in it.
pub fn accesses(op: Op) -> Vec<Access> {
    let of_one = |op: Op| match op.effects() {
        None => vec![Access { op, memref: None, writes: true }],
        Some(effects) => {
            let touching = effects.into_iter().filter(|(effect, _)| *effect != Effect::Allocate);
            touching.map(|(effect, memref)| Access { op, memref, writes: effect != Effect::Read }).collect()
        }
    };
    if op.has(Trait::Pure) { Vec::new() } else { op.walk().into_iter().flat_map(of_one).collect() }
}

impl Access {
    /// The buffer that it touches, if that is certain.
    pub fn buffer(&self) -> Option<Value> {
        buffer_of(self.memref?)
    }

    /// Whether the order of the two can matter, judging by their buffers alone.
    pub fn may_conflict(&self, other: &Access) -> bool {
        (self.writes || other.writes) && self.buffer().zip(other.buffer()).is_none_or(|(a, b)| a == b)
    }
}

impl Facts {
    /// Assumes that `first`, in instance 0, and `second`, in instance 1, both run and touch one element.
    pub fn assume_overlap(&mut self, first: &Access, second: &Access) {
        let [a, b] = [(0, first), (1, second)].map(|(instance, access)| {
            self.instance = instance;
            self.assume_runs(access.op);
            access.memref.and_then(|memref| self.element_touched(access.op, memref))
        });
        match (a, b) {
            (Some((a_base, a)), Some((b_base, b))) if a_base == b_base => {
                self.assume(a.into_iter().zip(b).flat_map(|(a, b)| equal(a, b)))
            }
            _ => self.inexact = true,
        }
    }

    /// Assumes that the serial loops around `op` have a trip.
    pub(super) fn assume_runs(&mut self, op: Op) {
        for outer in op.ancestors().filter(|outer| matches!(outer.name(), ops::SCF_FOR | ops::AFFINE_FOR)) {
            // Mentioning a loop's variable says that the loop runs.
            self.index(outer.body_args()[0]);
        }
    }

    /// Any one element that `op` touches through `memref`, as indices into the memref that this is a subview of.
    pub(super) fn element_touched(&mut self, op: Op, mut memref: Value) -> Option<(Value, Vec<Form>)> {
        let mut element = self.start_of_access(op, memref);
        if op.dialect() == "vector" {
            self.add_any_lane(op, memref, &mut element)?;
        }
        while let Some(view) = memref.def().filter(|view| is_view(*view)) {
            match view.name() {
                ops::MEMREF_CAST | ops::MEMREF_ASSUME_ALIGNMENT => {}
                ops::MEMREF_SUBVIEW => element = self.through_subview(view, element)?,
                _ => break,
            }
            memref = view.operand(0);
        }
        Some((memref, element))
    }

    /// The indices at which a load or a store starts. For any other op, they are those of any element of `memref`.
    fn start_of_access(&mut self, op: Op, memref: Value) -> Vec<Form> {
        let rank = memref.ty().shape().len();
        let after_memref: Vec<_> = op.operands().into_iter().skip_while(|operand| *operand != memref).skip(1).collect();
        match op.name() {
            ops::AFFINE_LOAD | ops::AFFINE_STORE => self.mapped(op, "map", &after_memref),
            ops::MEMREF_LOAD
            | ops::MEMREF_STORE
            | ops::VECTOR_LOAD
            | ops::VECTOR_STORE
            | ops::VECTOR_TRANSFER_READ
            | ops::VECTOR_TRANSFER_WRITE => after_memref[..rank].iter().map(|index| self.index(*index)).collect(),
            _ => {
                let touches_all = op.structure().is_some() || op.is(ops::MEMREF_COPY);
                self.inexact |= !touches_all;
                let mut element = Vec::new();
                for axis in 0..rank {
                    let size = self.size(memref, axis);
                    element.push(self.below(size));
                }
                element
            }
        }
    }

    /// Moves `element` from the start of a vector's access to any of its lanes. `None` if the lanes are not known.
    fn add_any_lane(&mut self, op: Op, memref: Value, element: &mut [Form]) -> Option<()> {
        let mut types = op.results().into_iter().chain(op.operands()).map(Value::ty);
        let lanes = types.find(|ty| ty.is_vector() && !ty.is_scalable())?.static_shape()?;
        let axes = array_axes(op, memref.ty().shape().len(), lanes.len())?;
        for (axis, count) in axes.into_iter().zip(lanes) {
            if let Some(axis) = axis {
                element[axis] = self.below(count) + &element[axis];
            }
        }
        Some(())
    }

    /// Turns the indices of an element of a `memref.subview` into indices of its source.
    fn through_subview(&mut self, view: Op, element: Vec<Form>) -> Option<Vec<Form>> {
        let mut kept = view.result(0).ty().shape().into_iter().zip(element).peekable();
        let outer = view.slice_ranges().into_iter().map(|[offset, size, stride]| {
            // An axis of size one may have been dropped, and its index is zero either way.
            let is_kept = |(own, _): &(Option<i64>, Form)| size != Mixed::Static(1) || *own == Some(1);
            let inner = kept.next_if(is_kept).map_or_default(|(_, index)| index);
            let stride = self.mixed(stride);
            self.mixed(offset) + self.product(inner, stride)
        });
        let outer = outer.collect();
        kept.next().is_none().then_some(outer)
    }
}

/// Whether anything may be written through `memref` or a view of it.
pub fn may_be_written(memref: Value) -> bool {
    memref.users().into_iter().any(|user| {
        if is_view(user) {
            return may_be_written(user.result(0));
        }
        if user.is(ops::BUFFERIZATION_TO_TENSOR) {
            return user.attr("writable").is_some();
        }
        let writes =
            |(effect, on): &(Effect, Option<Value>)| *effect != Effect::Read && on.is_none_or(|on| on == memref);
        // A terminator or an op with a memref result hands the buffer on to somewhere unknown.
        let hands_on = user.results().iter().any(|result| result.ty().is_memref())
            || (user.next().is_none() && !user.is(ops::FUNC_RETURN));
        hands_on || user.effects().is_none_or(|effects| effects.iter().any(writes))
    })
}
