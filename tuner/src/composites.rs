//! What must be taken apart before a payload can be planned.

use sched_backend::Payload;
use sched_ir::{is_tensor_arithmetic, ops, reached_from};
use sched_planner::graph::Composite;

/// The kinds that the function of a payload and those that it calls hold, but for reshapes, in the order of their steps.
pub fn composites_in(payload: &Payload) -> Vec<Composite> {
    let (reached, harness) = (reached_from(payload.function_in_file()), &payload.harness);
    let calls = match harness.has_changed || !harness.outsiders.is_empty() {
        true => Composite::CallsBesides(harness.outsiders.clone()),
        false => Composite::Calls,
    };
    let ops: Vec<_> = reached.iter().flat_map(|function| function.walk()).collect();
    let holds = |name| ops.iter().any(|op| op.is(name));
    let all = [
        (reached.len() > 1, calls),
        (!harness.made_inputs.is_empty(), Composite::Inputs(harness.made_inputs.clone())),
        (ops.iter().any(|op| op.dialect() == "tosa"), Composite::Tosa),
        (holds(ops::LINALG_SOFTMAX), Composite::Softmax),
        (holds(ops::LINALG_PACK), Composite::Pack),
        (holds(ops::LINALG_UNPACK), Composite::Unpack),
        (ops.iter().copied().any(is_tensor_arithmetic), Composite::Arithmetic),
    ];
    all.into_iter().filter_map(|(is_held, composite)| is_held.then_some(composite)).collect()
}
