//! Safe, typed views of MLIR, and what can be known of a payload without running it.
//!
//! - [`Op`], [`Value`], [`Type`] and [`Attr`] are handles to MLIR's IR, a [`Module`] owns some, and a [`Builder`] makes more.
//!   They live in `mlir`, with all of this crate's unsafe code and its C++ bridge.
//! - [`ops`] names the ops, and `views` reads the common ones by the meaning of their parts: [`Function`], [`ForLoop`], [`Pad`].
//! - `analysis` answers questions: [`body`] what a structured op computes, [`memory`] what an op reads and writes,
//!   [`facts`] and [`Prover`] what indices can be, and [`Dimensions`] how dynamic sizes follow from each other.
//! - [`Signature`] describes the arrays that a function takes and gives.
//! - `annotations` has the attributes through which a schedule steers the lowering.
//! - A [`Diagnostic`] is a message at a [`Place`] in a [`Source`]. Every crate reports its errors so.
//!   `input` reads the files, and `render` shows a message with its line.
//!
//! This crate knows nothing of how schedules are run, or of machines.

mod analysis;
mod annotations;
mod diagnostic;
mod element;
mod embedded;
mod input;
mod layout;
mod mlir;
mod names;
pub mod ops;
mod renamed;
mod render;
mod samples;
mod signature;
mod source;
mod technique;
mod views;

pub use analysis::constants::{Constants, Counter, Dependencies};
pub use analysis::dimensions::{Dimensions, dynamic_axes};
pub use analysis::numbers::{Numbers, bounding_values};
pub use analysis::prover::Prover;
pub use analysis::ranges::{Dim, SizeRule};
pub use analysis::sizes::{Assumption, Sizes};
pub use analysis::tiling::{axis_of_loop, tile_may_misread, tileable_indices};
pub use analysis::transfers::VectorAccess;
pub use analysis::work::{callees, is_work, reached_from, unneeded_ops};
pub use analysis::{body, facts, libm, memory};
pub use annotations::{
    ARGUMENTS_OVERLAP, CANONICAL_PASS, MadeInput, PARTS, PREFETCH, TOSA_PASSES, UP_TO, VECTOR_SIZES, WINOGRAD_PASS,
    is_lanewise, is_tensor_arithmetic,
};
pub use diagnostic::{Diagnostic, Place, Severity};
pub use element::{ArrayType, Element, memref_type};
pub use embedded::{HOLDS_SEQUENCES, strip_schedules};
pub use input::InputFile;
pub use layout::Layout;
pub use mlir::{
    AffineExpr, AffineMap, Attr, Block, Builder, Effect, Extract, Linear, Mixed, Module, Op, OpName, Size, Structure,
    Trait, Type, Value, allow_unregistered_dialects, allows_unregistered_dialects, capture, is_registered_pass,
    load_dialects, op_names_of, register_pass, state,
};
pub use names::{Quoted, RESERVED, unused_name};
pub use renamed::successor;
pub use signature::{Parameter, Role, Signature, result_types};
pub use source::{Source, leading_name, locate};
pub use technique::Technique;
pub use views::{ForLoop, Function, MultiReduction, Packing, Pad};
