//! Describes what code is compiled for.
//!
//! - A [`Cpu`] has LLVM's name and features for a processor, and the sizes of its caches. `cpu_features` asks LLVM,
//!   and [`CacheShape`] asks Linux.
//! - [`Numerics`] says how closely arithmetic follows the payload, and a [`Target`] joins the two.
//!
//! This crate knows nothing of payloads or schedules.

mod caches;
mod cpu;
mod cpu_features;
mod numerics;
mod target;

pub use caches::CacheShape;
pub use cpu::{Cpu, allowed_cores};
pub use cpu_features::take_message;
pub use numerics::Numerics;
pub use target::{Lowering, Target};

/// The folder of the libraries of the LLVM that sched was built with.
pub const LLVM_LIBRARIES: &str = env!("SCHED_LLVM_LIBDIR");
