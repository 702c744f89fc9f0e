//! Schedules as C++ passes and as transform libraries.
//!
//! A [`Case`] is a schedule with its function. `library` writes cases as a transform library, and `pass` as the files of
//! a pass. For a pass, `body` follows a schedule's control flow, `calls` has the C++ for each step, and `writer` holds the
//! names and the options so far. The calls go to the small functions in `cpp/`, of which `support` picks those that a
//! pass needs. What is true of a transform op in any language comes from the interpreter's table.

mod attributes;
mod body;
mod calls;
mod case;
mod library;
mod pass;
mod support;
mod text;
mod writer;

pub use calls::exported_ops;
pub use case::Case;
pub use library::transform_library;
pub use pass::{PassFiles, cpp_pass};
pub use writer::PassOption;
