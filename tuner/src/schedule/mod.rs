//! From a plan to transform IR.
//!
//! A [`plan::Plan`] says what the loops should be. `steps` works out which transform ops get there, and
//! `script` prints those.

pub mod plan;
mod script;
mod steps;

pub use steps::{print, print_each, prologue};
