//! Writes linalg on tensors. Its callers have checked all shapes and types, and no tensor here is empty.
//!
//! - `writer` prints the function, its ops and its weights, and `body` the scalar code inside an op.
//! - `views` makes transpositions, broadcasts and axes of size one free, so that a layout carries from op to op.
//! - `indexing` moves elements, `reductions` combines them, and `windows` has the convolutions and pools.

mod body;
mod indexing;
mod reductions;
mod views;
mod windows;
mod writer;

pub use views::{View, long_axes, pick};
pub use windows::{Slide, channels_last};
pub use writer::Writer;
