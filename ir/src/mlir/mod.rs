//! Small, copyable, hashable handles to MLIR's IR, and the only place that calls MLIR's C API.
//!
//! Each thread has one context, which lives as long as the process, so handles carry no lifetime.
//! Types, attributes and locations are therefore always valid. A handle to an op, block or value stays
//! harmless after [`Op::erase`], as `erased` explains. MLIR's own passes and transform steps free what they erase, and
//! so does dropping a [`Module`]: do not keep a handle across those.
//!
//! The `SAFETY` comments here say "live" for a handle that meets this rule.
//!
//! Calls go through melior's typed API. A raw call remains only where melior lacks the function, where it costs more
//! (its errors allocate, and often print the IR), or where it panics, as on an empty string.
#![allow(unsafe_code)]

mod affine;
mod attribute;
mod builder;
mod context;
mod erased;
mod extract;
mod ffi;
mod function;
mod handle;
mod loops;
mod module;
mod name;
mod op;
mod passes;
mod queries;
pub mod state;
mod types;
mod value;

pub use affine::{AffineExpr, AffineMap, Linear};
pub use attribute::Attr;
pub use builder::Builder;
pub use context::{capture, load_dialects};
pub use extract::Extract;
pub use loops::Mixed;
pub use module::Module;
pub use name::OpName;
pub use op::{Block, Op};
pub use queries::{Effect, Structure, Trait};
pub use types::{Size, Type};
pub use value::Value;

pub(crate) use context::context;
pub use context::{allow_unregistered_dialects, allows_unregistered_dialects};
pub use module::is_registered_pass;
pub use passes::register_pass;
pub(crate) use queries::has_integer_solution;
pub use queries::op_names_of;

use ffi::{List, interned, listed, string_ref, written};
use handle::handle;
