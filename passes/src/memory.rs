//! Finds a place for each temporary buffer, so that a call of the kernel allocates nothing.
//!
//! Small buffers go on the stack. The others share one block of scratch memory, with a part for each
//! thread, in which buffers that are never live together overlap.

use crate::proofs::Ranges;
use crate::{llvm, threads};
use rustc_hash::FxHashMap;
use sched_ir::{Attr, Builder, Diagnostic, Module, Op, Prover, Type, Value, ops};

/// The attribute that holds the most bytes that an allocation can need.
const BYTES: &str = "sched.bytes";
/// A cache line, and the widest vector.
const ALIGNMENT: i64 = 64;
/// Keeps the threads' parts on different pages, out of reach of each other's prefetchers.
const THREAD_ALIGNMENT: i64 = 4096;
/// The largest buffer on the stack, where LLVM can turn it into registers.
const STACK_BUFFER: i64 = 4 << 10;
/// The most that a kernel puts on the stack in all.
const STACK_TOTAL: i64 = 64 << 10;
/// No machine has this much, and sums of such sizes do not overflow.
const LARGEST_BUFFER: i64 = 1 << 46;

const FREE_ON_HEAP: &str = "buffer-deallocation-pipeline,convert-bufferization-to-memref";

/// The size of a kernel's scratch memory.
#[derive(Default)]
pub struct Scratch {
    /// The bytes at the start, which include the runtime's header.
    pub shared: i64,
    /// The bytes that follow for each thread.
    pub per_thread: i64,
}

impl Scratch {
    pub fn is_empty(&self) -> bool {
        self.shared == 0
    }
}

/// Makes every buffer a `memref.alloc` that nothing frees yet.
pub(super) fn take_over_allocations(module: &Module) {
    module.op().find_all(ops::MEMREF_DEALLOC).into_iter().for_each(Op::erase);
    // The payload's own stack buffers are planned like all others, since a caller's stack may be small.
    for alloca in module.op().find_all(ops::MEMREF_ALLOCA) {
        let (operands, ty) = (alloca.operands(), alloca.result(0).ty());
        alloca.replace_with(&[Builder::before(alloca).value(ops::MEMREF_ALLOC, &operands, ty, &alloca.attrs())]);
    }
}

/// Bounds the size of every allocation. If one has no bound or outlives its block, all stay on the heap.
pub(super) fn decide(module: &Module, kernel: Op, ranges: &Ranges) -> Result<(), Diagnostic> {
    take_over_allocations(module);
    let allocations = module.op().find_all(ops::MEMREF_ALLOC);
    let plan =
        |alloc: &Op| bounded_bytes(*alloc, ranges).filter(|_| kernel.contains(*alloc) && last_user(*alloc).is_some());
    match allocations.iter().map(plan).collect::<Option<Vec<_>>>() {
        Some(sizes) => {
            allocations
                .iter()
                .zip(sizes)
                .for_each(|(alloc, bytes)| alloc.set_attr(BYTES, Attr::int(Type::int(64), bytes)));
            Ok(())
        }
        None => module.run_passes(FREE_ON_HEAP),
    }
}

/// For functions that get no scratch memory. Loops allocate as seldom as they can.
pub(crate) fn leave_on_heap(module: &Module) -> Result<(), Diagnostic> {
    take_over_allocations(module);
    module.run_passes(&format!("func.func(buffer-hoisting,buffer-loop-hoisting),{FREE_ON_HEAP}"))
}

fn bounded_bytes(alloc: Op, ranges: &Ranges) -> Option<i64> {
    let ty = alloc.result(0).ty();
    if ty != ty.element().memref(&ty.shape()) || alloc.int("alignment").unwrap_or(0) > ALIGNMENT {
        return None;
    }
    let most = |size: Value| {
        let known = size.upper_bound();
        let proved = (known.is_none_or(|most| most > STACK_TOTAL)).then(|| Prover::at(alloc, ranges).most(size));
        known.into_iter().chain(proved.flatten()).min()
    };
    let mut dynamic = alloc.operands().into_iter();
    let element_bytes = i64::from(ty.element().bits()?.div_ceil(8).next_power_of_two());
    let bytes = ty.shape().into_iter().try_fold(element_bytes, |bytes, size| {
        bytes.checked_mul(size.or_else(|| dynamic.next().and_then(most))?.max(0))
    });
    bytes.filter(|bytes| *bytes <= LARGEST_BUFFER).map(|bytes| round_up(bytes, ALIGNMENT))
}

fn round_up(bytes: i64, multiple: i64) -> i64 {
    (bytes + multiple - 1) / multiple * multiple
}

/// The last op in the allocation's block that may touch it, or `None` if it may leave the block.
pub(super) fn last_user(alloc: Op) -> Option<Op> {
    let block = alloc.block()?;
    let (mut last, mut pending, mut seen) = (alloc, vec![alloc.result(0)], Vec::new());
    while let Some(alias) = pending.pop() {
        for user in alias.users() {
            let holder = user.ancestor_in(block)?;
            if holder.next().is_none() || (user.is(ops::MEMREF_STORE) && user.operand(0) == alias) {
                return None;
            }
            last = if last.is_before(holder) { holder } else { last };
            // What a terminator yields becomes a result or an argument of the op around it.
            let through = if user.next().is_none() { user.parent()? } else { user };
            let derived =
                through.results().into_iter().chain(through.blocks().into_iter().flat_map(|block| block.args()));
            let derived: Vec<Value> = derived.filter(|value| value.ty().is_memref() && !seen.contains(value)).collect();
            if !sched_ir::memory::is_view(user) {
                seen.extend(&derived);
            }
            pending.extend(derived);
        }
    }
    Some(last)
}

/// An allocation in scratch memory.
struct Slot {
    alloc: Op,
    /// The parallel region that it is private to.
    region: Option<Op>,
    /// When it is live, as positions in a walk of the kernel.
    live: std::ops::RangeInclusive<usize>,
    bytes: std::ops::Range<i64>,
}

/// Replaces the allocations that [`decide`] bounded.
pub(super) fn place(kernel: Op) -> Scratch {
    let ops = kernel.walk_inside_out();
    let position: FxHashMap<Op, usize> = ops.iter().copied().zip(0..).collect();
    let (mut slots, mut on_stack, mut stack_bytes) = (Vec::<Slot>::new(), Vec::new(), 0);
    for (alloc, bytes) in ops.iter().filter_map(|op| Some((*op, op.int(BYTES)?))) {
        let region = alloc.ancestors().find(|op| op.is(ops::OMP_PARALLEL));
        if alloc.operands().is_empty() && bytes <= STACK_BUFFER && stack_bytes + bytes <= STACK_TOTAL {
            stack_bytes += bytes;
            on_stack.push((alloc, region.unwrap_or(kernel)));
            continue;
        }
        let live = position[&alloc]..=position[&last_user(alloc).expect("`decide` found its users")];
        let together = |other: &&Slot| other.region == region && other.live.end() >= live.start();
        let mut taken: Vec<_> = slots.iter().filter(together).map(|other| other.bytes.clone()).collect();
        taken.sort_by_key(|range| range.start);
        let first = if region.is_some() { 0 } else { ALIGNMENT };
        let start = taken
            .iter()
            .fold(first, |start, range| if start + bytes <= range.start { start } else { start.max(range.end) });
        slots.push(Slot { alloc, region, live, bytes: start..start + bytes });
    }
    for (alloc, scope) in on_stack {
        let attrs = [("alignment", Attr::int(Type::int(64), ALIGNMENT)), ("operandSegmentSizes", Attr::i32s(&[0, 0]))];
        let builder = Builder::at_start(scope.body().expect("the scope holds the allocation"));
        alloc.replace_with(&[builder.value(ops::MEMREF_ALLOCA, &[], alloc.result(0).ty(), &attrs)]);
    }
    if slots.is_empty() {
        return Scratch::default();
    }
    let extent = |private: bool| {
        let ends = slots.iter().filter(|slot| slot.region.is_some() == private).map(|slot| slot.bytes.end);
        round_up(ends.max().unwrap_or(if private { 0 } else { ALIGNMENT }), THREAD_ALIGNMENT)
    };
    let scratch = Scratch { shared: extent(false), per_thread: extent(true) };
    slots.iter().for_each(|slot| carve(kernel, slot, &scratch));
    scratch
}

fn carve(kernel: Op, slot: &Slot, scratch: &Scratch) {
    let (builder, byte) = (Builder::before(slot.alloc), Type::int(8));
    let mut pointer = *kernel.body().expect("the kernel has a body").args().last().expect("it takes scratch memory");
    if let Some(region) = slot.region {
        let before =
            builder.apply(ops::ARITH_MULI, &[threads::thread_number(region), builder.index(scratch.per_thread)]);
        pointer = llvm::advance_by(builder, llvm::advance(builder, pointer, byte, before), byte, scratch.shared);
    }
    pointer = match slot.region {
        Some(_) => llvm::advance_by(builder, pointer, byte, slot.bytes.start),
        None => llvm::buffer_in(builder, pointer, slot.bytes.start),
    };
    let bytes = llvm::memref_at(builder, pointer, byte.memref(&[Some(slot.bytes.end - slot.bytes.start)]));
    let operands = [vec![bytes, builder.index(0)], slot.alloc.operands()].concat();
    slot.alloc.replace_with(&[builder.value(ops::MEMREF_VIEW, &operands, slot.alloc.result(0).ty(), &[])]);
}
