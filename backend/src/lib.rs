//! Turns a payload into machine code, runs it, and compares results.
//!
//! - `payload` loads the function of a file that computes, as a [`Payload`]. `sizes` settles its dynamic sizes, and
//!   `workload` counts its arithmetic.
//! - `native` runs the lowering of `sched_passes` and then LLVM, which gives an [`Object`], and loads that as a [`Kernel`].
//! - `stock` compiles with LLVM's own tools instead, for the users of an exported pass: see [`StockLowering`].
//! - `array` holds a kernel's arguments, `npy` reads and writes them as files, and `inputs` makes random ones.
//! - `reference` keeps the unscheduled payload's results in a [`Reference`], to check a kernel against. `evidence`
//!   records what such a check has shown.
//! - [`apply()`] prints a scheduled payload, after `run_check` has compared it with the original. `trace` reports its steps.
//! - `watched` parses a payload and applies a schedule, and tells the parent process what is running.
//!
//! This crate knows nothing of search or records, and defines no pass of the lowering.
//!
//! # Example
//!
//! Apply a schedule, compile the result, check it against the unscheduled payload, and call it.
//!
//! ```
//! use sched_backend::{Array, Payload, Reference};
//! use sched_interpreter::Program;
//! use sched_ir::{Diagnostic, Source};
//! use sched_machine::{Numerics, Target};
//!
//! let payload = "!t = tensor<64xf32>
//!     func.func @double(%x: !t) -> !t {
//!       %y = linalg.add ins(%x, %x : !t, !t) outs(%x : !t) -> !t
//!       return %y : !t
//!     }";
//! let schedule = r#"!op = !transform.any_op
//!     module attributes {transform.with_named_sequence} {
//!       transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
//!         %add = transform.structured.match ops{["linalg.add"]} in %root : (!op) -> !op
//!         %tile, %loop = transform.structured.tile_using_for %add tile_sizes [16] : (!op) -> (!op, !op)
//!         transform.structured.vectorize %tile : !op
//!         transform.yield
//!       }
//!     }"#;
//! let program = Program::new(Source::new("double.mlir", payload), Some(Source::new("tile.mlir", schedule)));
//!
//! let payload = Payload::load(&program)?;
//! let object = payload.compile(&program, &Target::host(Numerics::Default), &|remark| eprintln!("{remark:?}"))?;
//! let kernel = Reference::compute(&payload, Numerics::Default, 0)?.admit(&payload, &program, &object)?;
//!
//! let ty = &payload.signature.parameters[0].ty;
//! let mut arrays = [Array::zeros(ty)?, Array::zeros(ty)?];
//! arrays[0].bytes_mut()[..4].copy_from_slice(&1.5_f32.to_ne_bytes());
//! kernel.bind(&mut arrays).run()?;
//! assert_eq!(arrays[1].bytes()[..4], 3.0_f32.to_ne_bytes());
//! # Ok::<(), Diagnostic>(())
//! ```

mod apply;
mod array;
mod evidence;
mod inputs;
mod native;
mod npy;
mod payload;
mod reference;
mod run_check;
mod sizes;
mod stock;
mod trace;
mod watched;
mod workload;

pub use apply::{ApplyOptions, apply};
pub use array::Array;
pub use evidence::Evidence;
pub use native::{
    Call, Kernel, Object, Output, Part, assembly, compile_with_entries, compiler_version, openmp_library, pin_threads,
    set_threads,
};
pub use npy::{check_file_count, npy_file, npy_shape, read_arguments};
pub use payload::{Payload, chosen_function, function_names, warm_up};
pub use reference::{Mismatch, Reference};
pub use stock::StockLowering;
pub use trace::{StepRecord, TraceIr};
pub use watched::apply_watched;
pub use workload::{Arithmetic, Workload};
