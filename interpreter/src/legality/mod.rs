//! Whether a rewrite keeps the payload's meaning. MLIR's transform ops mostly do not ask.
//!
//! A check is a function of one [`Case`]: one transform op on one payload op. It looks at the target before the rewrite
//! and, where only the outcome shows the fault, leaves a second look for afterwards. The crate's `table` names the check
//! for each op, and `walk` calls it. The doc comment of a check shows the fault that it prevents.

pub(crate) mod bodies;
pub(crate) mod buffers;
mod case;
mod cut;
pub(crate) mod functions;
pub(crate) mod fusion;
pub(crate) mod loops;
pub(crate) mod masks;
pub(crate) mod op_names;
pub(crate) mod padding;
pub(crate) mod patterns;
pub(crate) mod ranges;
pub(crate) mod reductions;
mod safe;
pub(crate) mod tiling;
pub(crate) mod vectorize;

pub use case::Findings;
pub(crate) use case::{Afterwards, Case, Check, Explain, Verdict};
