//! Keeps a crash or a half-written file from costing the user anything.
//!
//! - [`isolate`] runs work in a child process with a deadline and a memory cap. The child says what it is doing with
//!   [`watch`], so that its death becomes an error at that place.
//! - `process` sets what a process prints, how much memory it gets, and that it ends with its parent.
//! - [`write_atomically`] writes files whole or not at all, and [`keep_copy`] keeps one that is about to be replaced.
//!
//! This crate knows nothing of what the work is.

mod files;
mod isolate;
mod process;

pub use files::{has_been_edited, is_same_file, keep_copy, remove_unfinished, with_checksum, write_atomically};
pub use isolate::{Death, isolate, isolate_each, repeat_killed_work, try_isolate, watch};
pub use process::{die_with_parent, memory_cap, silence, stop_with_parent};
