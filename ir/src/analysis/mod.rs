//! What can be known of a payload without running it. The legality checks are built on this.

pub mod body;
pub mod constants;
pub mod dimensions;
pub mod facts;
pub mod libm;
pub mod liveness;
pub mod memory;
pub mod numbers;
pub mod prover;
pub mod ranges;
pub mod sizes;
pub mod tiling;
pub mod transfers;
pub mod work;
