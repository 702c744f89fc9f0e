//! Turns an ONNX model into a payload: linalg on tensors, as text.
//!
//! - `load` has tract read the file, infer every shape and fold what is constant. A few kinds of ops are left.
//!   `ops.txt` lists those that it may meet, and `attention` spells out one that tract lacks.
//! - `nodes` translates each, with `movement` and `reductions`. They have `scalars` write the arithmetic, `indexing` the
//!   ops that move elements, and `windows` the convolutions and pools.
//! - `views` makes transpositions, broadcasts and axes of size one free, so that a layout carries from op to op.
//! - `writer` prints the ops and the weights.
//!
//! This crate knows nothing of schedules.

mod attention;
mod harness;
mod indexing;
mod load;
mod movement;
mod nodes;
mod reductions;
mod scalars;
mod views;
mod windows;
mod writer;

pub use harness::{Call, Harness, choose_function, computing_functions, finish, largest_call, stage};

use sched_ir::{Diagnostic, Place};
use std::path::Path;

/// The payload for the model in a file. `sizes` gives the model's symbolic sizes their values, by name.
///
/// A malformed model may make tract panic or exhaust memory. Call this in a child process, whose panics it silences.
pub fn import(path: &Path, sizes: &[(String, i64)]) -> Result<String, Diagnostic> {
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    std::panic::set_hook(Box::new(|_| {}));
    let payload =
        std::panic::catch_unwind(|| load::load(path, sizes).and_then(|model| nodes::translate(&model, &name)));
    let payload = payload.unwrap_or_else(|panic| {
        let why = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Diagnostic::error(None, format!("the model is inconsistent: {}", why.unwrap_or("its shapes do not fit"))))
    });
    payload.map_err(|error| error.or_at(Place::start_of(path.display())))
}
