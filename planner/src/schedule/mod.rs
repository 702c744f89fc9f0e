//! From a plan to transform IR.
//!
//! A [`plan::Plan`] says what the loops should be. `steps` works out which transform ops get there, and
//! `script` prints those. `join` makes one plan of those of several layers.

pub mod join;
pub mod plan;
mod script;
mod steps;

pub use steps::{print, print_each, prologue};
