//! From a plan to transform IR.
//!
//! A [`plan::Plan`] says what the loops should be. `prologue` takes composite ops apart, `steps` works out which
//! transform ops make the loops, and `script` prints those. `join` makes one plan of those of several layers.

pub mod join;
pub mod plan;
mod prologue;
mod script;
mod steps;

pub use prologue::prologue;
pub use steps::{print, print_each};
