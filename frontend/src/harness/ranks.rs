//! Gives a rank to arguments and results that are cast from or to an unranked type at the function's edges.
//!
//! ```text
//! func.func @f(%x: tensor<*xf32>) {                                 func.func @f(%x: tensor<8xf32>) {
//!   %a = tensor.cast %x : tensor<*xf32> to tensor<8xf32>     =>       %b = math.exp %x
//!   %b = math.exp %a
//! ```

use sched_ir::{Builder, Op, Value, ops};

fn is_cast(op: Op) -> bool {
    matches!(op.name(), ops::TENSOR_CAST | ops::MEMREF_CAST)
}

/// The value before any casts.
pub(super) fn behind_casts(value: Value) -> Value {
    value.def().filter(|op| is_cast(*op)).map_or(value, |cast| behind_casts(cast.operand(0)))
}

/// Whether an argument or a result has no rank.
pub(super) fn any_missing(function: Op) -> bool {
    let results = function.returns().into_iter().flat_map(Op::operands);
    function.body_args().into_iter().chain(results).any(|value| value.ty().is_unranked())
}

/// Gives each unranked argument the type that it is first cast to.
pub(super) fn rank_arguments(function: Op) {
    let body = function.body().expect("it has a body");
    for argument in body.args().into_iter().filter(|argument| argument.ty().is_unranked()) {
        let Some(cast) = argument.users().into_iter().rfind(|user| is_cast(*user)) else { continue };
        let unranked = argument.ty();
        let ranked = cast.result(0).ty();
        let uses = argument.uses();
        argument.set_type(ranked);
        let as_before = Builder::at_start(body).cast(cast.name(), argument, unranked);
        for (user, position) in uses {
            if is_cast(user) && user.result(0).ty() == ranked {
                user.result(0).replace_uses(argument);
            }
            user.set_operand(position, as_before);
        }
    }
}

/// Returns each unranked result as it was before its cast.
pub(super) fn rank_results(function: Op) {
    let [end] = function.returns()[..] else { return };
    let ranked = |result: Value| if result.ty().is_unranked() { behind_casts(result) } else { result };
    end.set_operands(&Vec::from_iter(end.operands().into_iter().map(ranked)));
}
