//! The search of one payload: asks the strategy, has runners build and time, and keeps the best.
//!
//! The machine's speed drifts. So a candidate that comes close is timed beside the leader, and gets the leader's
//! time scaled by their ratio.
//!
//! - `strategy` proposes candidates, with the help of the learned model in `surrogate`.
//! - `state` holds what a search knows, `trials` advances it, and `finals` picks its winner.

mod finals;
mod state;
mod strategy;
mod surrogate;
#[cfg(test)]
mod tests;
mod trials;

pub use state::{Ended, Leader, Log, RACE, Search, Slot};
pub use strategy::Strategy;
pub use trials::fetch;
