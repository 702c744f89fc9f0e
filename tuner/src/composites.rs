//! What must be taken apart before a payload can be planned.

use sched_backend::Payload;
use sched_ir::{is_tensor_arithmetic, ops, reached_from};
use sched_planner::graph::Composite;

/// The composites in the function of a payload and in those that it calls, in the order in which they are taken apart.
/// Reshapes are left out, since folding them is a choice.
pub fn composites_in(payload: &Payload) -> Vec<Composite> {
    let reached = reached_from(payload.function_in_file());
    let harness = &payload.harness;
    let calls = if harness.has_changed || !harness.outsiders.is_empty() {
        Composite::CallsBesides(harness.outsiders.clone())
    } else {
        Composite::Calls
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
