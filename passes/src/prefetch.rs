//! Fetches the slices that the next iteration of an annotated loop will use, a few cache lines in each step of
//! its busiest inner loop. The memory then works while the core computes.

use crate::llvm;
use sched_ir::memory::{buffer_of, may_be_written};
use sched_ir::{Attr, Builder, Mixed, Op, PREFETCH, Type, Value, ops};
use sched_machine::Target;

const LINE: i64 = 64;
/// This many misses can be under way without holding anything up.
const FEW_PER_STEP: i64 = 8;
/// More prefetches in one step would be what it waits for.
const MOST_PER_STEP: i64 = 16;

/// A slice of an argument or of weights, as runs of cache lines.
struct Slice {
    /// Its address in the next iteration.
    next: Value,
    /// A count and a stride in bytes for each axis, innermost first.
    axes: Vec<(i64, i64)>,
}

pub(super) fn insert(kernel: Op, target: &Target) {
    for outer in kernel.find_all(ops::SCF_FOR) {
        let (wanted, body) =
            (PREFETCH.map(|name| outer.attr(name).is_some()), outer.body().expect("a loop has a body"));
        let Some(nest) = wanted.contains(&true).then(|| busiest_nest(outer)).flatten() else { continue };
        for view in body.ops().into_iter().filter(|op| op.is(ops::MEMREF_SUBVIEW)) {
            let is_wanted = wanted[usize::from(may_be_written(view.result(0)))];
            let is_passed_in = |buffer: Value| buffer.def().is_none_or(|op| op.dialect() == "builtin");
            let is_argument = buffer_of(view.operand(0)).is_some_and(is_passed_in);
            if is_wanted && is_argument {
                Slice::of(view, outer, target).into_iter().for_each(|slice| slice.fetch_in(&nest));
            }
        }
    }
}

/// The loops inside `outer`, outermost first, down to the innermost one that does the most.
fn busiest_nest(outer: Op) -> Option<Vec<Op>> {
    let nest = |inner: Op| {
        let mut loops: Vec<_> = [inner].into_iter().chain(inner.ancestors()).take_while(|op| *op != outer).collect();
        loops.reverse();
        let steps: i64 =
            loops.iter().map(|op| op.trip_count().filter(|_| op.is(ops::SCF_FOR))).product::<Option<_>>()?;
        (steps > 0).then(|| (steps * inner.walk().len() as i64, loops))
    };
    let innermost = outer.find_all(ops::SCF_FOR).into_iter().skip(1).filter(|op| op.find_all(ops::SCF_FOR).len() == 1);
    innermost.filter_map(nest).max_by_key(|(work, _)| *work).map(|(_, loops)| loops)
}

impl Slice {
    fn of(view: Op, outer: Op, target: &Target) -> Option<Slice> {
        let (source, counter, step) = (view.operand(0), outer.body()?.args()[0], outer.operand(2).constant_int()?);
        let bytes = i64::from(source.ty().element().bits()?) / 8;
        let (mut axes, mut distance) = (vec![(1, bytes)], 0);
        for ([start, size, skip], stride) in view.slice_ranges().into_iter().zip(source.ty().strides()?.0).rev() {
            let (count, stride) = (size.constant()?, stride? * bytes);
            distance += movement(start, counter, step)? * stride;
            match axes.last_mut()? {
                (length, unit) if *length * *unit == stride * skip.constant()? => *length *= count,
                _ => axes.push((count, stride * skip.constant()?)),
            }
        }
        axes[0] = ((axes[0].0 * bytes + LINE - 1) / LINE, LINE);
        let lines: i64 = axes.iter().map(|(count, _)| count).product();
        if source.block() == outer.body()?
            || distance < LINE
            || lines < FEW_PER_STEP
            || lines * LINE > target.cpu.l2_bytes as i64 / 2
        {
            return None;
        }
        // It may be first needed after the busiest loop.
        let mut pending = vec![view];
        while let Some(op) = pending.pop() {
            op.move_before(outer.body()?.ops().into_iter().find(|first| *first != op)?);
            pending.extend(op.operands().into_iter().filter_map(Value::def).filter(|def| outer.contains(*def)));
        }
        let builder = Builder::after(view);
        let (metadata, element) = (llvm::strided_metadata(builder, view.result(0)), source.ty().element());
        let here = llvm::advance(builder, llvm::pointer_of(builder, metadata[0]), element, metadata[1]);
        Some(Slice { next: llvm::advance_by(builder, here, Type::int(8), distance), axes })
    }

    fn fetch_in(&self, nest: &[Op]) {
        // A prefetch in a loop that fills the registers may make LLVM spill them, so go only as deep as need be.
        let lines: i64 = self.axes.iter().map(|(count, _)| count).product();
        let steps_in = |depth: &usize| nest[..*depth].iter().filter_map(|op| op.trip_count()).product::<i64>();
        let nest = &nest[..(1..nest.len()).find(|depth| steps_in(depth) * FEW_PER_STEP >= lines).unwrap_or(nest.len())];
        let builder = Builder::at_start(nest.last().and_then(|inner| inner.body()).expect("a nest has loops"));
        let with = |name, left: Value, right: i64| builder.apply(name, &[left, builder.index(right)]);
        let (mut step, mut steps) = (builder.index(0), 1);
        for op in nest {
            let (counter, trips) =
                (op.body().expect("it is a loop").args()[0], op.trip_count().expect("it was checked"));
            let trip = builder
                .apply(ops::ARITH_DIVUI, &[builder.apply(ops::ARITH_SUBI, &[counter, op.operand(0)]), op.operand(2)]);
            (step, steps) =
                (builder.apply(ops::ARITH_ADDI, &[with(ops::ARITH_MULI, step, trips), trip]), steps * trips);
        }
        // Either a step takes several lines, or a power of two of steps take the same.
        let (per_step, shared) = ((lines + steps - 1) / steps, (steps / lines).max(1).ilog2());
        let first = with(ops::ARITH_MULI, with(ops::ARITH_SHRUI, step, shared.into()), per_step);
        let first = with(ops::ARITH_MINUI, first, (lines - per_step).max(0));
        for line in 0..per_step.min(MOST_PER_STEP) {
            let (mut rest, mut offset) = (with(ops::ARITH_ADDI, first, line), builder.index(0));
            for (axis, (count, stride)) in self.axes.iter().enumerate() {
                let at = if axis + 1 < self.axes.len() { with(ops::ARITH_REMUI, rest, *count) } else { rest };
                offset = builder.apply(ops::ARITH_ADDI, &[offset, with(ops::ARITH_MULI, at, *stride)]);
                rest = with(ops::ARITH_DIVUI, rest, *count);
            }
            // A read of data, into the second-level cache.
            let attrs =
                [("rw", 0), ("hint", 2), ("cache", 1)].map(|(name, value)| (name, Attr::int(Type::int(32), value)));
            builder.op(
                ops::LLVM_INTR_PREFETCH,
                &[llvm::advance(builder, self.next, Type::int(8), offset)],
                &[],
                &attrs,
            );
        }
    }
}

/// How far an index moves when a loop's counter takes a step.
fn movement(index: Mixed, counter: Value, step: i64) -> Option<i64> {
    let Mixed::Dynamic(value) = index else { return Some(0) };
    let Some(op) = value.def().filter(|_| value.block() == counter.block() && value.constant().is_none()) else {
        return Some(if value == counter { step } else { 0 });
    };
    let of = |operand: Value| movement(Mixed::Dynamic(operand), counter, step);
    if op.is(ops::ARITH_DIVUI) {
        let (moved, divisor) = (of(op.operand(0))?, op.operand(1).constant_int()?);
        return (moved.checked_rem(divisor)? == 0).then(|| moved / divisor);
    }
    let sum = op.attr("map").filter(|_| op.is(ops::AFFINE_APPLY))?.as_map()?.linear()?.pop()?;
    op.operands().into_iter().zip(sum.factors).map(|(operand, factor)| Some(factor * of(operand)?)).sum()
}
