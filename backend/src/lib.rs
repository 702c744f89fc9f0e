//! Turns a payload into machine code, runs it, and compares results.
//!
//! - [`Signature`] describes a payload's function, and [`Array`] holds one of its arguments.
//! - `lower` takes MLIR to the LLVM dialect. It bufferizes and selects instructions; the loops,
//!   fusion and layout stay as the schedule left them.
//! - `native` makes an [`Object`] of that, and loads it as a [`Kernel`] or links it as a library.
//! - [`Reference`] holds the unscheduled payload's results, to check a kernel against.
//! - [`apply`] prints a scheduled payload, after `run_check` has compared it with the original.
//! - [`isolate`] runs any of this in a child process, since MLIR and kernels may crash or hang.
//!
//! This crate knows nothing of search or records.

mod apply;
mod array;
mod export;
mod files;
mod inputs;
mod isolate;
mod lower;
mod native;
mod npy;
mod payload;
mod reference;
mod run_check;
mod signature;
mod target;
mod trace;
mod workload;

pub use apply::{ApplyOptions, apply};
pub use array::Array;
pub use export::{Exported, object_file, run_c_compiler, shared_library};
pub use files::write_atomically;
pub use isolate::{Death, isolate, isolate_each, watch};
pub use lower::{PREFETCH, VECTOR_SIZES, is_lanewise, is_tensor_arithmetic};
pub use native::{Call, Kernel, Object, assembly, compile, compiler_version, pin_threads, set_threads};
pub use npy::{read_npy, to_npy};
pub use payload::{Payload, warm_up};
pub use reference::{Mismatch, Reference};
pub use signature::{ArrayType, Element, Parameter, Role, Signature};
pub use target::{CacheShape, Cpu, Numerics, Target, allowed_cores};
pub use trace::{StepRecord, TraceIr};
pub use workload::Workload;
