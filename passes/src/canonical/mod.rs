//! The canonical form: a function on tensors of static shapes, as few and plain structured ops as possible.
//!
//! Front ends print one computation in many ways. This is a row's sum of squares, as PyTorch gives it:
//!
//! ```text
//! %e = tensor.expand_shape %x into 8x1x30x30           %e = tensor.collapse_shape %x into 8x900
//! %w = linalg.generic { extf }                   =>    %s = linalg.generic (i, r) -> (i, r), (i) { extf, mulf, addf }
//! %q = linalg.generic { mulf %w, %w }
//! %s = linalg.generic (i, r, s, t) -> (i, 0, 0, 0) { addf }
//! ```
//!
//! `read` turns the function into a `graph` of loop nests, in which reshapes do not exist. The rules below rewrite the
//! graph, and `write` turns it back into ops. What `read` does not understand stays as it is, and in its order.
//!
//! | Rule | What it does |
//! |---|---|
//! | `gathers` | A lookup whose indices are known, and regular, becomes a plain read. |
//! | `zeros` | A convolution over inserted zeros becomes several dense ones. |
//! | `fuse` | An elementwise op moves into its users, and so does a slice. Results that nothing uses go. |
//! | `parts` | One outer loop takes the whole graph through a part of its tensors at a time. |
//! | `collapse` | Loops that run over neighbouring axes become one. |
//!
//! No rule changes the order in which the terms of a reduction are combined.

mod body;
mod collapse;
mod fuse;
mod gathers;
mod graph;
mod nest;
mod parts;
mod read;
mod write;
mod zeros;

pub(crate) use parts::PartLimits;

use sched_ir::Op;
use sched_machine::Numerics;

/// Rewrites `function`, unless it has branches or memrefs. With `limits`, it may get a loop over parts.
pub(crate) fn canonicalize(function: Op, numerics: Numerics, limits: Option<PartLimits>) {
    let Some(mut graph) = read::read(function) else { return };
    gathers::make_regular(&mut graph);
    // A term that is skipped may have been `0 * infinity`.
    if numerics != Numerics::Strict {
        zeros::split_convolutions(&mut graph);
    }
    fuse::fuse(&mut graph);
    let parts = limits.and_then(|limits| parts::cut(&mut graph, limits));
    collapse::collapse(&mut graph);
    write::write(function, &graph, parts.as_ref());
}
