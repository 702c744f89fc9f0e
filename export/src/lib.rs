//! Writes a winner in a form that needs no sched.
//!
//! - `schedule` writes schedules as a C++ pass, with [`cpp_pass`], or as one [`transform_library`].
//! - `c_library` links a compiled kernel as a [`shared_library`] or an [`object_file`], and writes its C header.
//!
//! This crate knows nothing of search. It holds only the C++ of a transform op, and asks the interpreter for the rest.

mod c_library;
mod schedule;

pub use c_library::{Exported, HEADER_START, object_file, run_c_compiler, shared_library};
pub use schedule::{Case, PassFiles, PassOption, cpp_pass, exported_ops, transform_library};
