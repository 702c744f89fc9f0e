//! Has a large payload compute only some rows of its results, so that the run check takes seconds.
//!
//! The rows are the first, the middle and the last few. They are computed whole, so every edge of every tile is among them:
//!
//! ```text
//! for i step 32 { for j, k { c[i.., j..] += .. } }   =>   for i step 32 { if i is near a window { for j, k { .. } } }
//! ```
//!
//! This is a guess: a row that is kept may need one that is not. Then the two sides differ, by an amount that depends on
//! the sample, and the check runs all rows instead.

use crate::compare::{Predicate, compare};
use crate::make::redirect;
use sched_ir::memory::accesses;
use sched_ir::{ArrayType, Attr, Builder, Diagnostic, Mixed, Module, Op, Packing, Type, Value, VectorAccess, ops};

/// Rows lie along an axis that is at least this long.
const LONG_AXIS: i64 = 64;
/// A factor in time that is worth taking another axis for.
const MUCH: f64 = 6.0;
/// The fewest rows in a window.
const LEAST_WIDTH: i64 = 8;
/// Work that takes fewer iterations than this for each element of its result is done whole.
const HEAVY: f64 = 32.0;
/// Stands in for a trip count or a size that is not constant.
const GUESS: i64 = 32;
/// On a structured op: the loop of its rows, their count, the width of a window, and the rows in one iteration.
const SAMPLED: &str = "sched.sampled";

/// The rows of each result that a run check computes: one window at the start, one in the middle and one at the end.
#[derive(Clone, Copy)]
pub struct Sample {
    /// The share of the rows that each window takes.
    share: f64,
    /// The fewest rows in a window.
    least_width: i64,
}

/// The windows among the rows of one array.
#[derive(Clone, Copy)]
pub(crate) struct Rows {
    count: i64,
    width: i64,
}

/// The loop of a structured op of which only some iterations are to run.
#[derive(Clone, Copy)]
pub(crate) struct SampledLoop {
    pub dim: usize,
    rows: Rows,
    /// How many rows one iteration stands for. It is more than one if the op writes a packed array.
    tile: i64,
}

impl SampledLoop {
    pub fn of(op: Op) -> Option<SampledLoop> {
        let [dim, count, width, tile] = op.ints(SAMPLED)?[..] else { return None };
        Some(SampledLoop { dim: dim as usize, rows: Rows { count, width }, tile })
    }

    /// Whether any iteration from `start` to just below `end` is to run.
    pub fn wants(self, builder: Builder, start: Value, end: Value) -> Value {
        let [start, end] = [start, end].map(|bound| builder.apply(ops::ARITH_MULI, &[bound, builder.index(self.tile)]));
        self.rows.meet(builder, start, end)
    }
}

impl Rows {
    fn windows(self) -> [[i64; 2]; 3] {
        [0, (self.count - self.width) / 2, self.count - self.width].map(|start| [start, start + self.width])
    }

    /// Whether any row from `start` to just below `end` is in a window.
    fn meet(self, builder: Builder, start: Value, end: Value) -> Value {
        let meets = |[first, past]: [i64; 2]| {
            let starts_in_time = compare(builder, start, Predicate::Less, builder.index(past));
            let ends_late = compare(builder, builder.index(first), Predicate::Less, end);
            builder.apply(ops::ARITH_ANDI, &[starts_in_time, ends_late])
        };
        let meetings = self.windows().map(meets);
        let never = builder.int(Type::int(1), 0);
        meetings.into_iter().fold(never, |any, meeting| builder.apply(ops::ARITH_ORI, &[any, meeting]))
    }
}

impl Sample {
    /// A sample that takes about this share of the work. The tiles around its windows reach further than those.
    pub fn of_work(share: f64) -> Sample {
        Sample { share: share / 6.0, least_width: LEAST_WIDTH }
    }

    /// The axis of the rows in an array of this shape, and their windows. It is the first long axis, unless the
    /// narrowest windows on that would take many times their share, and those on the longest would not.
    fn rows(self, shape: &[i64]) -> Option<(usize, Rows)> {
        let first = shape.iter().position(|size| *size >= LONG_AXIS)?;
        let longest = (0..shape.len()).rev().max_by_key(|axis| shape[*axis])?;
        let excess = self.least_width as f64 / (shape[first] as f64 * self.share);
        let axis = if excess > MUCH && shape[longest] as f64 > MUCH * shape[first] as f64 { longest } else { first };
        let width = ((shape[axis] as f64 * self.share) as i64).clamp(self.least_width, shape[axis]);
        Some((axis, Rows { count: shape[axis], width }))
    }

    /// The share of an array that is in the windows.
    pub fn share_of(self, shape: &[i64]) -> f64 {
        self.rows(shape).map_or(1.0, |(_, rows)| (3.0 * rows.width as f64 / rows.count as f64).min(1.0))
    }

    /// A sample that holds this one, and at least twice its rows.
    pub fn widened(self) -> Sample {
        Sample { share: 2.0 * self.share, least_width: 2 * self.least_width }
    }

    /// Sets the rows outside the windows to zero, in the bytes of an array of this type.
    pub fn clear_others(self, ty: &ArrayType, bytes: &mut [u8]) {
        let Some((axis, rows)) = self.rows(&ty.shape) else { return };
        let row_bytes = ty.shape[axis + 1..].iter().product::<i64>() as usize * ty.element.bytes();
        for (row, bytes) in (0..rows.count).cycle().zip(bytes.chunks_mut(row_bytes.max(1))) {
            if !rows.windows().iter().any(|[first, past]| (*first..*past).contains(&row)) {
                bytes.fill(0);
            }
        }
    }

    /// Makes the heavy ops and loop nests of `function` skip the other rows.
    pub fn thin_out(self, module: &Module, function: Op) -> Result<(), Diagnostic> {
        // This brings the offset of each slice to the loop that it follows from.
        module.run_passes("loop-invariant-code-motion")?;
        for op in function.body().map_or_default(|body| body.ops()) {
            let Some(result) = written_array(op) else { continue };
            let Some(shape) = result.ty().static_shape() else { continue };
            let is_heavy = iterations(op) >= HEAVY * shape.iter().product::<i64>() as f64;
            if !is_heavy {
                continue;
            }
            let Some((axis, rows, tile)) = self.rows_of_result(op, &shape) else { continue };
            let Some(structure) = op.structure() else {
                if tile == 1 {
                    Thinning { nest: op, result, axis, rows }.guard_loops();
                }
                continue;
            };
            if let Some(dim) = structure.maps[structure.input_count].results[axis].as_input() {
                op.set_attr(SAMPLED, Attr::i64s(&[dim as i64, rows.count, rows.width, tile]));
            }
        }
        Ok(())
    }

    /// The axis of the rows in what `op` writes, their windows, and the rows in one step along that axis.
    /// The rows of a packed result are those of the array that it is unpacked to.
    fn rows_of_result(self, op: Op, shape: &[i64]) -> Option<(usize, Rows, i64)> {
        let users = op.results().first().map_or_default(|result| result.users());
        let unpack = users.into_iter().find(|user| user.is(ops::LINALG_UNPACK)).and_then(Packing::of);
        let Some(unpack) = unpack else { return self.rows(shape).map(|(axis, rows)| (axis, rows, 1)) };
        let (axis, rows) = self.rows(&unpack.op().result(0).ty().static_shape()?)?;
        let tile = match unpack.tiled_axes().iter().position(|tiled| *tiled == axis) {
            Some(position) => unpack.tile_sizes()[position].constant()?,
            None => 1,
        };
        let outer_axis = match unpack.outer_order() {
            Some(order) => order.iter().position(|plain| *plain == axis)?,
            None => axis,
        };
        Some((outer_axis, rows, tile))
    }
}

fn is_loop(op: Op) -> bool {
    matches!(op.name(), ops::SCF_FOR | ops::SCF_FORALL)
}

/// The array that a structured op or a loop nest at the top of a function updates.
fn written_array(op: Op) -> Option<Value> {
    if let Some(structure) = op.structure() {
        return structure.operands.get(structure.input_count).copied();
    }
    if !is_loop(op) {
        return None;
    }
    if let Some(result) = op.results().first() {
        return result.initial().filter(|initial| initial.ty().is_tensor());
    }
    let writes = accesses(op).into_iter().filter(|access| access.writes);
    let is_outside = |buffer: &Value| buffer.def().is_none_or(|maker| !op.contains(maker));
    writes.filter_map(|access| access.buffer()).find(is_outside)
}

/// Roughly how many operations on single elements an op stands for.
fn iterations(op: Op) -> f64 {
    if let Some(structure) = op.structure() {
        return guess_product(structure.extents());
    }
    let trips = op.loop_ranges().into_iter().map(|range| {
        let [lower, upper, step] = range.map(Mixed::constant);
        Some((upper? - lower?) / step?.max(1) + 1)
    });
    let inside: f64 = op.blocks().into_iter().flat_map(|block| block.ops()).map(iterations).sum();
    let lanes = match op.operands().first() {
        Some(operand) if operand.ty().is_vector() => guess_product(operand.ty().shape()),
        _ => 1.0,
    };
    guess_product(trips) * inside.max(lanes)
}

fn guess_product(sizes: impl IntoIterator<Item = Option<i64>>) -> f64 {
    sizes.into_iter().map(|size| size.unwrap_or(GUESS) as f64).product()
}

/// The thinning of one loop nest.
struct Thinning {
    nest: Op,
    /// The array that it updates, and the axis of the rows.
    result: Value,
    axis: usize,
    rows: Rows,
}

impl Thinning {
    /// Wherever a loop takes some rows of the result, guards the work in its body.
    fn guard_loops(&self) {
        let parts: Vec<_> = self.nest.walk().into_iter().filter_map(|op| self.part_taken(op)).collect();
        let mut guarded = Vec::new();
        for (offsets, height) in parts {
            let Some(Mixed::Dynamic(own)) = offsets.first().copied() else { continue };
            let body = own.block();
            let Some(owner) = body.parent() else { continue };
            if !self.nest.contains(owner) || !is_loop(owner) || guarded.contains(&owner) {
                continue;
            }
            guarded.push(owner);
            // An unrolled loop takes further rows in the same iteration.
            let step = owner.loop_ranges().iter().filter_map(|[_, _, step]| step.constant()).max().unwrap_or(1);
            let follows_offset = |work: &Op| own.def().is_none_or(|offset| offset.is_before(*work));
            let is_work = |op: &Op| is_loop(*op) || op.structure().is_some();
            for work in body.ops().into_iter().filter(is_work).filter(follows_offset) {
                self.guard(work, &offsets, height.max(step));
            }
        }
    }

    /// Has `work` run only if a window is within `reach` rows of the sum of `offsets`.
    fn guard(&self, work: Op, offsets: &[Mixed], reach: i64) {
        let Some(unchanged) = work.results().into_iter().map(Value::initial).collect::<Option<Vec<_>>>() else {
            return;
        };
        let builder = Builder::before(work);
        let add = |a: Value, b: Value| builder.apply(ops::ARITH_ADDI, &[a, b]);
        let row = offsets.iter().map(|offset| offset.materialize(builder)).fold(builder.index(0), add);
        let (start, end) = (add(row, builder.index(-reach)), add(row, builder.index(reach)));
        let is_wanted = self.rows.meet(builder, start, end);
        let uses: Vec<_> = work.results().into_iter().map(Value::uses).collect();
        let branch = builder.if_else(is_wanted, &unchanged, |_| work.results());
        work.move_before(branch.body().and_then(|body| body.terminator()).expect("the branch yields"));
        for (uses, result) in uses.into_iter().zip(branch.results()) {
            redirect(uses, result);
        }
    }

    /// If `op` takes a part of the result: the offsets that add up to its first row, its own first, and its most rows.
    fn part_taken(&self, op: Op) -> Option<(Vec<Mixed>, i64)> {
        let (whole, offset, height) = match VectorAccess::of(op) {
            Some(access) => {
                let height = match access.axes.iter().position(|axis| *axis == Some(self.axis)) {
                    Some(own) => access.vector.ty().shape()[own]?,
                    None => 1,
                };
                (access.array, Mixed::Dynamic(*access.indices.get(self.axis)?), height)
            }
            None if is_slice(op) => {
                let height = op.result(0).size_bound(self.axis)?;
                (op.operand(0), op.slice_ranges().get(self.axis)?[0], height)
            }
            None => return None,
        };
        let (mut offsets, mut array) = (vec![offset], whole);
        while array != self.result {
            array = match array.def().filter(|def| is_slice(*def)) {
                Some(slice) => {
                    offsets.push(slice.slice_ranges().get(self.axis)?[0]);
                    slice.operand(0)
                }
                None if array.ty().is_tensor() => array.initial()?,
                None => return None,
            };
        }
        Some((offsets, height))
    }
}

/// Whether `op` takes a slice that keeps every axis.
fn is_slice(op: Op) -> bool {
    let rank = |value: Value| value.ty().shape().len();
    matches!(op.name(), ops::TENSOR_EXTRACT_SLICE | ops::MEMREF_SUBVIEW) && rank(op.operand(0)) == rank(op.result(0))
}
