//! Fetches the slices that the next iteration of an annotated loop will use, a few cache lines in each step of
//! its busiest inner loop. The memory then works while the core computes.
//!
//! ```text
//! for i {                                 for i {
//!   %s = memref.subview %a[i]               %s = memref.subview %a[i]
//!   for k { work on %s }             =>     for k { prefetch line k of %a[i + 1]; work on %s }
//! } {sched.prefetch_reads}                }
//! ```

use crate::llvm::{self, StridedMetadata};
use crate::make::with_constant;
use sched_ir::memory::{buffer_of, may_be_written};
use sched_ir::{Attr, Builder, ForLoop, Mixed, Op, PREFETCH, Type, Value, ops};
use sched_machine::Target;

/// The bytes in a cache line.
const LINE: i64 = 64;
/// This many misses can be under way without holding anything up.
const FEW_PER_STEP: i64 = 8;
/// With more prefetches than this, a step would wait for them.
const MOST_PER_STEP: i64 = 16;

pub(crate) fn insert(kernel: Op, target: &Target) {
    for outer in ForLoop::all_in(kernel) {
        let [wants_reads, wants_writes] = PREFETCH.map(|name| outer.op().attr(name).is_some());
        if !wants_reads && !wants_writes {
            continue;
        }
        let Some(nest) = busiest_nest(outer) else { continue };
        for view in outer.body().ops().into_iter().filter(|op| op.is(ops::MEMREF_SUBVIEW)) {
            let is_wanted = if may_be_written(view.result(0)) { wants_writes } else { wants_reads };
            if !is_wanted || !is_passed_in(view.operand(0)) {
                continue;
            }
            let Some(slice) = Slice::of(view, outer) else { continue };
            if slice.is_worth_fetching(target) {
                let next = next_address(view, outer, slice.distance);
                slice.fetch_in(&nest, next);
            }
        }
    }
}

/// Whether a memref is a part of an argument or of the weights.
fn is_passed_in(memref: Value) -> bool {
    buffer_of(memref).is_some_and(|buffer| buffer.def().is_none_or(|op| op.dialect() == "builtin"))
}

/// A loop with a constant trip count.
#[derive(Clone, Copy)]
struct Counted {
    for_loop: ForLoop,
    trips: i64,
}

/// How often the innermost body of a nest runs.
fn steps_of(nest: &[Counted]) -> i64 {
    nest.iter().map(|level| level.trips).product()
}

/// The loops inside `outer`, outermost first, down to the innermost one that does the most.
fn busiest_nest(outer: ForLoop) -> Option<Vec<Counted>> {
    let mut candidates = Vec::new();
    for inner in outer.op().find_all(ops::SCF_FOR).into_iter().skip(1) {
        let is_innermost = inner.find_all(ops::SCF_FOR).len() == 1;
        if is_innermost
            && let Some(nest) = loops_down_to(inner, outer)
            && steps_of(&nest) > 0
        {
            candidates.push((steps_of(&nest) * inner.walk().len() as i64, nest));
        }
    }
    candidates.into_iter().max_by_key(|(work, _)| *work).map(|(_, nest)| nest)
}

/// The ops from just inside `outer` down to `inner`, if all are loops with constant trip counts.
fn loops_down_to(inner: Op, outer: ForLoop) -> Option<Vec<Counted>> {
    let mut nest = Vec::new();
    for op in [inner].into_iter().chain(inner.ancestors()).take_while(|op| *op != outer.op()) {
        nest.push(Counted { for_loop: ForLoop::of(op)?, trips: op.trip_count()? });
    }
    nest.reverse();
    Some(nest)
}

/// A subview that moves with a loop, as runs of cache lines.
struct Slice {
    /// How many bytes it moves in each iteration.
    distance: i64,
    /// A count and a stride in bytes for each axis, innermost first.
    axes: Vec<(i64, i64)>,
}

impl Slice {
    fn of(view: Op, outer: ForLoop) -> Option<Slice> {
        let source = view.operand(0);
        if source.block() == outer.body() {
            return None;
        }
        let loop_step = outer.step().constant_int()?;
        let bytes = i64::from(source.ty().element().bits()?) / 8;
        let (strides, _) = source.ty().strides()?;
        let (mut axes, mut distance) = (vec![(1, bytes)], 0);
        for ([start, size, skip], stride) in view.slice_ranges().into_iter().zip(strides).rev() {
            let (count, source_stride) = (size.constant()?, stride? * bytes);
            distance += movement(start, outer.variable(), loop_step)? * source_stride;
            // An axis that goes on where the inner one ends is merged with it.
            let own_stride = source_stride * skip.constant()?;
            let (inner_count, inner_stride) = axes.last_mut()?;
            if *inner_count * *inner_stride == own_stride {
                *inner_count *= count;
            } else {
                axes.push((count, own_stride));
            }
        }
        let contiguous_bytes = axes[0].0 * bytes;
        axes[0] = ((contiguous_bytes + LINE - 1) / LINE, LINE);
        Some(Slice { distance, axes })
    }

    fn lines(&self) -> i64 {
        self.axes.iter().map(|(count, _)| count).product()
    }

    fn is_worth_fetching(&self, target: &Target) -> bool {
        let lines = self.lines();
        self.distance >= LINE && lines >= FEW_PER_STEP && lines * LINE <= target.cpu.l2_bytes as i64 / 2
    }

    /// Spreads the prefetches of the slice at the address `next` over the steps of `nest`.
    fn fetch_in(&self, nest: &[Counted], next: Value) {
        // A prefetch in a loop that fills the registers may make LLVM spill them, so go only as deep as need be.
        let lines = self.lines();
        let enough = (1..nest.len()).find(|depth| steps_of(&nest[..*depth]) * FEW_PER_STEP >= lines);
        let nest = &nest[..enough.unwrap_or(nest.len())];
        let builder = Builder::at_start(nest.last().expect("a nest has loops").for_loop.body());
        let (step, steps) = (step_number(builder, nest), steps_of(nest));

        // Either a step takes several lines, or a power of two of steps take the same one.
        let per_step = (lines + steps - 1) / steps;
        let log_steps_per_line = (steps / lines).max(1).ilog2();
        let group = with_constant(builder, ops::ARITH_SHRUI, step, log_steps_per_line.into());
        let first = with_constant(builder, ops::ARITH_MULI, group, per_step);
        let first = with_constant(builder, ops::ARITH_MINUI, first, (lines - per_step).max(0));
        for further in 0..per_step.min(MOST_PER_STEP) {
            let line = with_constant(builder, ops::ARITH_ADDI, first, further);
            let address = llvm::advance(builder, next, Type::int(8), self.offset_of(builder, line));
            // This is a read of data, into the second-level cache.
            let attrs =
                [("rw", 0), ("hint", 2), ("cache", 1)].map(|(name, value)| (name, Attr::int(Type::int(32), value)));
            builder.op(ops::LLVM_INTR_PREFETCH, &[address], &[], &attrs);
        }
    }

    /// The bytes from the slice's start to its line with this number.
    fn offset_of(&self, builder: Builder, line: Value) -> Value {
        let (mut rest, mut offset) = (line, builder.index(0));
        for (axis, (count, stride)) in self.axes.iter().enumerate() {
            let is_outermost = axis + 1 == self.axes.len();
            let index = if is_outermost { rest } else { with_constant(builder, ops::ARITH_REMUI, rest, *count) };
            let bytes = with_constant(builder, ops::ARITH_MULI, index, *stride);
            offset = builder.apply(ops::ARITH_ADDI, &[offset, bytes]);
            rest = with_constant(builder, ops::ARITH_DIVUI, rest, *count);
        }
        offset
    }
}

/// How often the innermost body of `nest` has run before.
fn step_number(builder: Builder, nest: &[Counted]) -> Value {
    let mut number = builder.index(0);
    for Counted { for_loop, trips } in nest {
        let distance = builder.apply(ops::ARITH_SUBI, &[for_loop.variable(), for_loop.lower()]);
        let trip = builder.apply(ops::ARITH_DIVUI, &[distance, for_loop.step()]);
        let earlier = with_constant(builder, ops::ARITH_MULI, number, *trips);
        number = builder.apply(ops::ARITH_ADDI, &[earlier, trip]);
    }
    number
}

/// Computes, at the start of the body of `outer`, the address that lies `distance` bytes past that of `view`.
fn next_address(view: Op, outer: ForLoop, distance: i64) -> Value {
    // The payload may first need the view after the busiest loop.
    let mut pending = vec![view];
    while let Some(op) = pending.pop() {
        let first = outer.body().ops().into_iter().find(|first| *first != op);
        op.move_before(first.expect("the body has a terminator"));
        pending.extend(op.operands().into_iter().filter_map(Value::def).filter(|def| outer.op().contains(*def)));
    }
    let builder = Builder::after(view);
    let metadata = StridedMetadata::of(builder, view.result(0));
    let element = view.operand(0).ty().element();
    let here = llvm::advance(builder, metadata.base_pointer(builder), element, metadata.offset);
    llvm::advance_by(builder, here, Type::int(8), distance)
}

/// How far an index moves when a loop's variable takes a step.
fn movement(index: Mixed, variable: Value, step: i64) -> Option<i64> {
    let Mixed::Dynamic(value) = index else { return Some(0) };
    if value == variable {
        return Some(step);
    }
    if value.block() != variable.block() || value.constant().is_some() {
        return Some(0);
    }
    let Some(op) = value.def() else { return Some(0) };
    let movement_of = |operand: Value| movement(Mixed::Dynamic(operand), variable, step);
    match op.name() {
        ops::ARITH_DIVUI => {
            let (moved, divisor) = (movement_of(op.operand(0))?, op.operand(1).constant_int()?);
            (moved.checked_rem(divisor)? == 0).then(|| moved / divisor)
        }
        ops::AFFINE_APPLY => {
            let sum = op.attr("map")?.as_map()?.linear()?.pop()?;
            let terms = op.operands().into_iter().zip(sum.factors);
            terms.map(|(operand, factor)| Some(factor * movement_of(operand)?)).sum()
        }
        _ => None,
    }
}
