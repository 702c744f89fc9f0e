//! What can be known of a payload without running it. The legality checks are built on this.
//!
//! Most of it rests on [`facts::Facts`], a system of linear conditions whose terms are the sums of `form`. Three modules
//! translate IR into such conditions: `indices` for integers, `wrapping` for integers that may overflow, and `shapes`
//! for sizes. `prover`, `numbers`, `dimensions`, `sizes` and `memory` each ask one kind of question of them.

pub mod body;
pub mod constants;
pub mod dimensions;
pub mod facts;
mod form;
mod indices;
pub mod libm;
pub mod liveness;
pub mod memory;
pub mod numbers;
pub mod prover;
pub mod ranges;
mod shapes;
pub mod sizes;
pub mod tiling;
pub mod transfers;
pub mod work;
mod wrapping;
