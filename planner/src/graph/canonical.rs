//! When and how a schedule asks for the canonical form, which the pass `sched-canonicalize` makes.

use super::{Graph, Node, inner_reshapes};
use sched_ir::{Constants, Mixed, Op, Value, ops};
use serde::{Deserialize, Serialize};

/// The name of the choice between the forms.
pub const FORM: &str = "function.form";
/// The option that takes the function's ops as they are.
pub const AS_WRITTEN: &str = "as written";

/// The options of the pass.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Canonical {
    /// Whether the results must keep every bit.
    pub is_strict: bool,
    /// The most bytes that ops should hand to each other in one part, if there is to be a loop over parts.
    pub part_bytes: Option<u64>,
    /// How many threads share the parts.
    pub threads: usize,
}

impl Canonical {
    /// The options, as a schedule spells them.
    pub(crate) fn options(&self) -> Vec<(&'static str, String)> {
        let mut options = Vec::new();
        if self.is_strict {
            options.push(("numerics", r#""strict""#.to_owned()));
        }
        if let Some(bytes) = self.part_bytes {
            options.extend([("part-bytes", bytes.to_string()), ("threads", self.threads.to_string())]);
        }
        options
    }
}

/// Whether `function`, which `graph` describes, holds something that stands in the way of a good schedule, and that
/// the canonical form may remove. Otherwise a schedule does without the pass, and so needs no plugin.
pub fn may_help(function: Op, graph: &Graph) -> bool {
    let is_static_tensor = |value: Value| !value.ty().is_buffer() && value.ty().static_shape().is_some();
    if !function.walk().into_iter().flat_map(Op::operands).all(is_static_tensor) {
        return false;
    }
    let constants = Constants::of(function);
    let is_obstacle = |op: Op| {
        if op.structure().is_none() {
            return leaves_gaps(op);
        }
        let is_variable = op.results().iter().any(|result| constants.origin(*result).is_none());
        let looks_up = !op.find_all(ops::TENSOR_EXTRACT).is_empty();
        let has_unused_result = op.results().iter().any(|result| result.is_unused());
        let is_unscheduled = graph.unscheduled.iter().any(|(place, _)| op.place().as_ref() == Some(place));
        is_variable && (looks_up || has_unused_result || is_unscheduled)
    };
    graph.nodes.iter().any(has_constant_index)
        || inner_reshapes(function) > 0
        || function.body_ops().into_iter().any(is_obstacle)
}

/// Whether `op` inserts a tensor into another with gaps between its elements.
fn leaves_gaps(op: Op) -> bool {
    op.is(ops::TENSOR_INSERT_SLICE) && op.slice_ranges().iter().any(|[_, _, step]| *step != Mixed::Static(1))
}

/// An index that is always 0 keeps MLIR from vectorizing an op.
fn has_constant_index(node: &Node) -> bool {
    let mut indices = node.inputs.iter().flat_map(|input| &input.indices);
    indices.any(|index| index.factors.iter().all(|factor| *factor == 0))
}
