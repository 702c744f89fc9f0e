//! Which buffer a memref is a view of, and what may write to it.

use sched_interpreter::ir::{Effect, Op, Trait, Value};

const VIEWS: [&str; 10] = [
    "memref.assume_alignment",
    "memref.cast",
    "memref.collapse_shape",
    "memref.expand_shape",
    "memref.extract_strided_metadata",
    "memref.memory_space_cast",
    "memref.reinterpret_cast",
    "memref.subview",
    "memref.transpose",
    "memref.view",
];

pub(crate) fn is_view(op: Op) -> bool {
    VIEWS.contains(&op.name())
}

/// The allocation or kernel parameter that `memref` lies in, if that is certain. Two different ones never overlap.
pub(crate) fn buffer_of(memref: Value) -> Option<Value> {
    let op = memref.def()?;
    match op.name() {
        "memref.alloc" | "memref.alloca" | "builtin.unrealized_conversion_cast" => Some(memref),
        _ if is_view(op) => buffer_of(op.operand(0)),
        _ => None,
    }
}

/// The buffers that `op` or the ops in it may write or free. `None` stands for any.
pub(crate) fn written_buffers(op: Op) -> Vec<Option<Value>> {
    if op.has(Trait::Pure) {
        return Vec::new();
    }
    let of_one = |op: Op| match op.effects() {
        None => vec![None],
        Some(effects) => {
            let writes = effects.into_iter().filter(|(effect, _)| matches!(effect, Effect::Write | Effect::Free));
            writes.map(|(_, memref)| buffer_of(memref?)).collect()
        }
    };
    op.walk().into_iter().flat_map(of_one).collect()
}

/// Whether anything may be written through `memref` or a view of it.
pub(crate) fn may_be_written(memref: Value) -> bool {
    memref.users().into_iter().any(|user| {
        if is_view(user) {
            return may_be_written(user.result(0));
        }
        if user.is("bufferization.to_tensor") {
            return user.attr("writable").is_some();
        }
        let writes =
            |(effect, on): &(Effect, Option<Value>)| *effect != Effect::Read && on.is_none_or(|on| on == memref);
        // A terminator or an op with a memref result hands the buffer on to somewhere unknown.
        let hands_on = user.results().iter().any(|result| result.ty().is_memref())
            || (user.next().is_none() && !user.is("func.return"));
        hands_on || user.effects().is_none_or(|effects| effects.iter().any(writes))
    })
}
