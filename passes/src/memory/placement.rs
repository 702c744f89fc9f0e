//! Replaces the allocations whose size has a bound.
//!
//! Small buffers go on the stack. The others share one block of scratch memory, with a part for each
//! thread, in which buffers that are never live together overlap:
//!
//! ```text
//! | header | shared buffers | buffers of thread 0 | buffers of thread 1 | ...
//! ```

use super::bounds::{ALIGNMENT, BYTES, STACK_TOTAL, round_up};
use super::lifetimes::last_user;
use crate::{llvm, threads};
use rustc_hash::FxHashMap;
use sched_ir::{Attr, Builder, Op, Type, ops};
use std::ops::Range;

/// The bytes at the start of the scratch memory that belong to the runtime.
const HEADER: i64 = ALIGNMENT;
/// Keeps the threads' parts on different pages, out of reach of each other's prefetchers.
const THREAD_ALIGNMENT: i64 = 4096;
/// The largest buffer on the stack, where LLVM can turn it into registers.
const STACK_BUFFER: i64 = 4 << 10;

/// The size of a kernel's scratch memory.
#[derive(Default)]
pub struct Scratch {
    /// The bytes at the start, which include the runtime's header.
    pub shared: i64,
    /// The bytes that follow for each thread.
    pub per_thread: i64,
}

impl Scratch {
    /// Whether the kernel needs no scratch memory.
    pub fn is_empty(&self) -> bool {
        self.shared == 0
    }

    fn holding(slots: &[Slot]) -> Scratch {
        if slots.is_empty() {
            return Scratch::default();
        }
        let (mut shared, mut per_thread) = (HEADER, 0);
        for slot in slots {
            let end = if slot.region.is_some() { &mut per_thread } else { &mut shared };
            *end = slot.bytes.end.max(*end);
        }
        Scratch { shared: round_up(shared, THREAD_ALIGNMENT), per_thread: round_up(per_thread, THREAD_ALIGNMENT) }
    }
}

/// An allocation in scratch memory.
struct Slot {
    alloc: Op,
    /// The parallel region that it is private to.
    region: Option<Op>,
    /// The position of its last user in a walk of the kernel.
    last_use: usize,
    bytes: Range<i64>,
}

/// Places the kernel's buffers, and returns how much scratch memory they take.
pub(crate) fn place(kernel: Op) -> Scratch {
    let ops = kernel.walk_inside_out();
    let position: FxHashMap<Op, usize> = ops.iter().copied().zip(0..).collect();
    let mut slots: Vec<Slot> = Vec::new();
    let (mut on_stack, mut stack_bytes) = (Vec::new(), 0);
    for alloc in ops {
        let Some(bytes) = alloc.int(BYTES) else { continue };
        let region = alloc.ancestors().find(|op| op.is(ops::OMP_PARALLEL));
        if alloc.operands().is_empty() && bytes <= STACK_BUFFER && stack_bytes + bytes <= STACK_TOTAL {
            stack_bytes += bytes;
            on_stack.push((alloc, region.unwrap_or(kernel)));
            continue;
        }
        let live = slots.iter().filter(|other| other.region == region && other.last_use >= position[&alloc]);
        let taken = live.map(|other| other.bytes.clone()).collect();
        let start = first_fit(taken, if region.is_some() { 0 } else { HEADER }, bytes);
        let last_use = position[&last_user(alloc).expect("`decide` found its users")];
        slots.push(Slot { alloc, region, last_use, bytes: start..start + bytes });
    }

    for (alloc, scope) in on_stack {
        put_on_stack(alloc, scope);
    }
    let scratch = Scratch::holding(&slots);
    for slot in &slots {
        put_in_scratch(kernel, slot, &scratch);
    }
    scratch
}

/// The lowest offset from `start` on at which so many bytes overlap none of `taken`.
fn first_fit(mut taken: Vec<Range<i64>>, mut start: i64, bytes: i64) -> i64 {
    taken.sort_by_key(|range| range.start);
    for range in taken {
        if start + bytes > range.start {
            start = start.max(range.end);
        }
    }
    start
}

fn put_on_stack(alloc: Op, scope: Op) {
    let attrs = [("alignment", Attr::int(Type::int(64), ALIGNMENT)), ("operandSegmentSizes", Attr::i32s(&[0, 0]))];
    let builder = Builder::at_start(scope.body().expect("the scope holds the allocation"));
    alloc.replace_with(&[builder.value(ops::MEMREF_ALLOCA, &[], alloc.result(0).ty(), &attrs)]);
}

fn put_in_scratch(kernel: Op, slot: &Slot, scratch: &Scratch) {
    let (builder, byte) = (Builder::before(slot.alloc), Type::int(8));
    let base = kernel.body().expect("the kernel has a body").args().pop().expect("it takes scratch memory");
    let pointer = match slot.region {
        None => llvm::buffer_in(builder, base, slot.bytes.start),
        Some(region) => {
            let thread = threads::thread_number(region);
            let of_earlier_threads = builder.apply(ops::ARITH_MULI, &[thread, builder.index(scratch.per_thread)]);
            let moved = llvm::advance(builder, base, byte, of_earlier_threads);
            let own_part = llvm::advance_by(builder, moved, byte, scratch.shared);
            llvm::advance_by(builder, own_part, byte, slot.bytes.start)
        }
    };
    let bytes = llvm::memref_at(builder, pointer, byte.memref(&[Some(slot.bytes.end - slot.bytes.start)]));
    let operands = [vec![bytes, builder.index(0)], slot.alloc.operands()].concat();
    slot.alloc.replace_with(&[builder.value(ops::MEMREF_VIEW, &operands, slot.alloc.result(0).ty(), &[])]);
}
