//! Turns a payload into machine code, runs it, and compares results.
//!
//! - [`Payload`] is the function of a file that computes. `harness` frees it of its timers and prints, and `sizes` settles its sizes.
//! - [`Signature`] describes a payload's function, and [`Array`] holds one of its arguments.
//! - `lower` takes MLIR to the LLVM dialect. It bufferizes and selects instructions; the loops,
//!   fusion and layout stay as the schedule left them.
//! - `native` makes an [`Object`] of that, and loads it as a [`Kernel`] or links it as a library.
//! - [`StockLowering`] does both with LLVM's own tools, for the users of an exported pass.
//! - [`Reference`] holds the unscheduled payload's results, to check a kernel against.
//! - [`apply`] prints a scheduled payload, after `run_check` has compared it with the original.
//! - [`isolate`] runs any of this in a child process, since MLIR and kernels may crash or hang.
//!
//! This crate knows nothing of search or records.
//!
//! # Example
//!
//! Apply a schedule, compile the result, check it against the unscheduled payload, and call it.
//!
//! ```
//! use sched_backend::{Array, Numerics, Payload, Reference, Target};
//! use sched_interpreter::{Diagnostic, Program, Source};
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
mod export;
mod files;
mod harness;
mod inputs;
mod isolate;
mod layout;
mod lower;
mod native;
mod npy;
mod payload;
mod reference;
mod run_check;
mod sample;
mod samples;
mod signature;
mod sizes;
mod status;
mod stock;
mod target;
mod trace;
mod workload;

pub use apply::{ApplyOptions, apply};
pub use array::Array;
pub use evidence::Evidence;
pub use export::{Exported, HEADER_START, object_file, run_c_compiler, shared_library};
pub use files::{has_been_edited, is_same_file, keep_copy, remove_unfinished, with_checksum, write_atomically};
pub use harness::{ARGUMENTS_OVERLAP, Harness, MadeInput, chosen_function, is_work, reached_from, unneeded_ops};
pub use isolate::{Death, die_with_parent, isolate, isolate_each, repeat_killed_work, stop_with_parent, watch};
pub use layout::Layout;
pub use lower::libm::is_math_call;
pub use lower::tosa::TOSA_PASSES;
pub use lower::{BoundaryCheck, PREFETCH, VECTOR_SIZES, is_lanewise, is_tensor_arithmetic};
pub use native::{Call, Kernel, Object, Part, assembly, compile, compiler_version, pin_threads, set_threads};
pub use npy::npy_shape;
pub use payload::{Payload, apply_watched, function_names, warm_up};
pub use reference::{Mismatch, Reference};
pub use signature::{ArrayType, Element, Parameter, Role, Signature};
pub use stock::StockLowering;
pub use target::{CacheShape, Cpu, Lowering, Numerics, Target, allowed_cores};
pub use trace::{StepRecord, TraceIr};
pub use workload::{Arithmetic, Workload};
