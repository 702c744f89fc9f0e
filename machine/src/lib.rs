//! Describes what code is compiled for.
//!
//! - A [`Cpu`] has LLVM's name and features for a processor, and the sizes of its caches. `cpu_features` asks LLVM.
//! - [`Numerics`] says how closely arithmetic follows the payload, and a [`Target`] joins the two.
//!
//! This crate knows nothing of payloads or schedules.

mod cpu_features;
mod target;

pub use cpu_features::take_message;
pub use target::{CacheShape, Cpu, Lowering, Numerics, Target, allowed_cores};

/// The folder of the libraries of the LLVM that sched was built with.
pub const LLVM_LIBRARIES: &str = env!("SCHED_LLVM_LIBDIR");
