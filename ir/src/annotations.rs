//! What a schedule and the passes tell each other through the IR. `docs/backend.md` describes the attributes.

use crate::analysis::libm::op_for;
use crate::mlir::{Attr, Block, Op};
use crate::ops;
use serde::{Deserialize, Serialize};

/// The attribute that lists the most iterations of each loop of a register tile.
pub const VECTOR_SIZES: &str = "sched.vector_sizes";

/// The two attributes that ask a loop to prefetch: the slices that it only reads, and the slices that it writes.
pub const PREFETCH: [&str; 2] = ["sched.prefetch_reads", "sched.prefetch_writes"];

/// Marks a staged function to which a call passes one buffer twice, once to be written.
pub const ARGUMENTS_OVERLAP: &str = "sched.arguments_overlap";

/// Marks an argument or a result whose integers have no sign, for `.npy` files and C headers.
pub(crate) const UNSIGNED: &str = "sched.unsigned";

/// The passes that convert TOSA to linalg, each with the flag that it is given. They run on a function.
pub const TOSA_PASSES: [(&str, Option<&str>); 7] = [
    ("tosa-to-scf", None),
    ("tosa-optional-decompositions", None),
    ("tosa-make-broadcastable", None),
    ("tosa-to-linalg-named", None),
    ("tosa-to-linalg", None),
    ("tosa-to-arith", Some("include-apply-rescale")),
    ("tosa-to-tensor", None),
];

/// An op that makes a constant input. A schedule keeps it from being folded into its users, as an argument would not be.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct MadeInput {
    /// The op's name.
    pub name: String,
    /// Its position among the ops of that name, in the order in which `transform.structured.match` finds them.
    pub position: usize,
    /// How many ops of that name the function has.
    pub count: usize,
}

/// Whether each op of a body has a form that works lane by lane.
pub fn is_lanewise(op: Op) -> bool {
    op.body().map_or_default(Block::ops_before_terminator).into_iter().all(has_vector_form)
}

fn has_vector_form(op: Op) -> bool {
    let is_arithmetic = op.dialect() == "arith" || (op.dialect() == "math" && op.results().len() == 1);
    if is_arithmetic {
        return op.result(0).ty().bits().is_some();
    }
    if op.is(ops::AFFINE_APPLY) {
        return op.attr("map").and_then(Attr::as_map).is_some_and(|map| map.linear().is_some());
    }
    op.is(ops::LINALG_INDEX) || op_for(op).is_some()
}

/// Whether this is an op of `arith` or `math` on whole tensors.
pub fn is_tensor_arithmetic(op: Op) -> bool {
    matches!(op.dialect(), "arith" | "math") && op.operands().iter().any(|value| value.ty().is_tensor())
}

/// The attribute of a named sequence that takes the entry point's place while the product of the dynamic sizes is at
/// most its value.
pub const UP_TO: &str = "sched.up_to";

/// The pass that a schedule calls to get vector code for the transforms of `structured.winograd_conv2d`.
pub const WINOGRAD_PASS: &str = "sched-winograd";

/// The pass that a schedule calls to bring a function into the canonical form.
pub const CANONICAL_PASS: &str = "sched-canonicalize";

/// Marks the loop over parts that [`CANONICAL_PASS`] makes. The ops in it are scheduled as those of a function are.
pub const PARTS: &str = "sched.parts";
