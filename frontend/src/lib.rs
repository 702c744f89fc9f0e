//! Gets from a user's file to the function to tune. It has two jobs, which share no code.
//!
//! # MLIR files
//!
//! `harness` finds the functions of a module that compute ([`computing_functions`], [`choose_function`]), and makes a
//! kernel of one. [`stage`] gives it the kernel's arguments and results before a schedule runs, and [`finish`] drops the
//! rest afterwards. [`largest_call`] reads the sizes with which the file calls it.
//!
//! # ONNX models
//!
//! [`import`] turns a model into a payload: linalg on tensors, as text. Each module uses only those below it.
//!
//! - `translate` walks the graph, and collects what it cannot import into one error.
//! - `ops` says what each ONNX op means, in the operations of `tensor`. A new op is a function and a row of its table.
//! - `onnx` reads the file.
//! - `tensor` has those operations. Each works out its result's shape, and computes the result at once if its operands
//!   are constants. So an op is defined once, for weights, shape arithmetic and inputs alike.
//! - `linalg` writes the operations that are left as MLIR.
//! - `scalar` has the types of elements, and formulas on single elements.
//!
//! This crate knows nothing of schedules.

mod harness;
mod linalg;
mod onnx;
mod ops;
mod scalar;
mod tensor;
mod translate;

pub use harness::{Call, Harness, choose_function, computing_functions, finish, largest_call, stage};

use sched_ir::{Diagnostic, Place};
use std::path::Path;

/// An error says what is wrong with a node, in words that follow the name of its op: "whose shape is not constant".
type Outcome<T> = Result<T, String>;

/// The payload for the model in a file. `sizes` gives the model's symbolic sizes their values, by name.
///
/// A model may ask for more memory than there is, so call this in a child process.
pub fn import(path: &Path, sizes: &[(String, i64)]) -> Result<String, Diagnostic> {
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    let payload = onnx::Model::read(path, sizes).and_then(|model| translate::translate(&model, &name));
    payload.map_err(|error| error.or_at(Place::start_of(path.display())))
}
