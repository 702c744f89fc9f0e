//! Finds fast schedules, and measures any schedule.
//!
//! - `graph` reduces a payload to its loops and indexing maps.
//! - `generate` is the space: from a graph and a set of choices it builds a typed plan.
//! - `schedule` turns a plan into transform IR. Nothing else writes any.
//! - `search` holds the strategy, which proposes choices, and the loop that feeds it outcomes.
//! - `worker` builds, checks and times each candidate in a process of its own.
//! - `measure` has the clock, the counters and the statistics, and `records` the files.
//!
//! A candidate is timed only after it has given the unscheduled payload's results. This crate knows
//! nothing of argument parsing or the terminal.

mod bench;
mod generate;
mod graph;
mod measure;
mod records;
mod schedule;
mod search;
mod tune;
mod worker;

pub use bench::{Benchmark, Entry, bench};
pub use measure::{Estimate, HARDWARE_COUNTERS, Measurement};
pub use records::{Outcome, Stop, Summary, Trial, tuned_for};
pub use tune::{Event, Settings, tune};
pub use worker::serve;
