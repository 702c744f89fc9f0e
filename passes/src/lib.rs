//! sched's lowering from a scheduled payload to the LLVM dialect, as ordinary MLIR passes.
//!
//! - `pipeline` lists the passes in their order. [`lower`] runs them for sched's own JIT, and [`register`] offers each
//!   by name, with `sched-lower` for all, to a schedule or to stock `mlir-opt`.
//! - `make`, `compare`, `transfers`, `llvm`, `shapes` and `spelled` build the ops, types and attributes that many
//!   rewrites need.
//! - `canonical` and `winograd` make decisions, and so run only if a schedule calls them.
//! - Each other module is one rewrite, and opens with what it does. `docs/backend.md` has the overview.
//! - `reference` is a second, much plainer lowering, which shares none of those rewrites. Kernels are checked against it.
//!
//! The lowering never moves, merges or splits a loop of the payload: those decisions belong to the schedule. This crate
//! knows nothing of files, processes or the JIT.

mod arith;
mod assertions;
mod bf16;
mod booleans;
mod bufferize;
mod by_element;
mod c_entry;
mod canonical;
mod compare;
mod copies;
mod entry;
mod freedoms;
mod llvm;
mod loops;
mod make;
mod masked_tensors;
mod math;
mod memory;
mod offsets;
mod options;
mod outline;
mod pipeline;
mod prefetch;
mod prepare;
mod proofs;
mod reference;
mod refusals;
mod registry;
mod sample;
mod scalable;
mod shake;
mod shapes;
mod spelled;
mod status;
mod threads;
mod tiles;
mod to_llvm;
mod tosa;
mod transfers;
mod vector;
mod weights;
mod winograd;

pub use c_entry::{Callee, EntryPoints};
pub use entry::KERNEL;
pub use memory::Scratch;
pub use outline::NESTS;
pub use pipeline::{Lowered, after_proofs, load_all_dialects, lower};
pub use prepare::poison_empty_tensors;
pub use proofs::BoundaryCheck;
pub use registry::register;
pub use sample::Sample;
pub use shake::SHAKE;
pub use status::Status;
pub use tosa::lower_tosa;
pub use weights::{DATA, DATA_ALIGNMENT, Evaluate, Weights};
