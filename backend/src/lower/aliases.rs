//! Whether a function may write to a buffer that it is given.

use sched_interpreter::ir::{Effect, Value};
use sched_interpreter::memory::is_view;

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
