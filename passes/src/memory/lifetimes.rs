//! Finds how long a buffer is in use, whatever the payload has said about that.
//!
//! ```text
//! %b = memref.alloca()        %b = memref.alloc()
//! %c = memref.alloc()    =>   %c = memref.alloc()
//! memref.dealloc %c
//! ```

use sched_ir::memory::is_view;
use sched_ir::{Block, Builder, Module, Op, ops};

/// Makes every buffer a `memref.alloc` that nothing frees yet.
pub(crate) fn take_over_allocations(module: &Module) {
    module.op().find_all(ops::MEMREF_DEALLOC).into_iter().for_each(Op::erase);
    // The payload's own stack buffers are planned like all others, since a caller's stack may be small.
    for alloca in module.op().find_all(ops::MEMREF_ALLOCA) {
        let (operands, ty) = (alloca.operands(), alloca.result(0).ty());
        alloca.replace_with(&[Builder::before(alloca).value(ops::MEMREF_ALLOC, &operands, ty, &alloca.attrs())]);
    }
}

/// The last op in the allocation's block that may touch it, or `None` if it may leave the block.
pub(crate) fn last_user(alloc: Op) -> Option<Op> {
    let block = alloc.block()?;
    let is_terminator = |op: Op| op.next().is_none();
    let mut last = alloc;
    let (mut aliases, mut seen) = (vec![alloc.result(0)], Vec::new());
    while let Some(alias) = aliases.pop() {
        for user in alias.users() {
            let holder = user.ancestor_in(block)?;
            let is_stored = user.is(ops::MEMREF_STORE) && user.operand(0) == alias;
            if is_terminator(holder) || is_stored {
                return None;
            }
            if last.is_before(holder) {
                last = holder;
            }
            // What a terminator yields becomes a result or an argument of the op around it.
            let through = if is_terminator(user) { user.parent()? } else { user };
            let mut derived = through.results();
            derived.extend(through.blocks().into_iter().flat_map(Block::args));
            derived.retain(|value| value.ty().is_memref() && !seen.contains(value));
            // A view has one source, so the search cannot go in a circle through views alone.
            if !is_view(user) {
                seen.extend(&derived);
            }
            aliases.extend(derived);
        }
    }
    Some(last)
}
