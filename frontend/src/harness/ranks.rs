//! Gives a rank to arguments and results that are cast from or to an unranked type at the function's edges.

use sched_ir::{Builder, Op, Value, ops};

pub(super) fn is_cast(op: Op) -> bool {
    matches!(op.name(), ops::TENSOR_CAST | ops::MEMREF_CAST)
}

/// The value before any casts.
pub(super) fn behind_casts(value: Value) -> Value {
    value.def().filter(|op| is_cast(*op)).map_or(value, |cast| behind_casts(cast.operand(0)))
}

/// Whether an argument or a result has no rank.
pub(super) fn any_missing(function: Op) -> bool {
    let results = function.returns().into_iter().flat_map(Op::operands);
    function.body().map_or_default(|body| body.args()).into_iter().chain(results).any(|value| value.ty().is_unranked())
}

/// An unranked argument gets the type that it is first cast to.
pub(super) fn rank_arguments(function: Op) {
    let body = function.body().expect("it has a body");
    for argument in body.args().into_iter().filter(|argument| argument.ty().is_unranked()) {
        let Some(cast) = argument.users().into_iter().rfind(|user| is_cast(*user)) else { continue };
        let (unranked, ranked, uses) = (argument.ty(), cast.result(0).ty(), argument.uses());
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

/// An unranked result is returned before its cast.
pub(super) fn rank_results(function: Op) {
    let [end] = function.returns()[..] else { return };
    let ranked = |result: Value| if result.ty().is_unranked() { behind_casts(result) } else { result };
    end.set_operands(&Vec::from_iter(end.operands().into_iter().map(ranked)));
}
