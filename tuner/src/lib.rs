//! Finds fast schedules, and measures any schedule.
//!
//! - `space` offers the planner's plans, or the members of the user's template, as candidates.
//! - `search` holds the strategy, which proposes candidates, and the loop that feeds it outcomes.
//! - `worker` builds, checks and times each candidate in a process of its own, here or behind a launcher.
//! - `measure` has the clock, the counters and the statistics, `records` the files, and `report` the page.
//! - `tune` shares a budget among payloads, `bench` compares given schedules, and `stock` two lowerings of one.
//! - `doctor` says what the machine offers.
//!
//! A candidate is timed only after it has given the unscheduled payload's results. This crate knows
//! nothing of argument parsing or the terminal.

mod bench;
mod composites;
mod doctor;
mod measure;
mod panics;
mod records;
mod report;
mod search;
mod space;
mod stock;
mod tune;
mod units;
mod worker;

pub use bench::{BenchOptions, Benchmark, Entry, bench};
pub use doctor::{Finding, diagnose};
pub use measure::{Caches, Estimate, HARDWARE_COUNTERS, Measurement, Roofs, SimulatedCaches, SimulatedMisses};
pub use records::{Digest, LayerTime, Outcome, RunnerUp, Shape, Share, Stop, Summary, Trial, TunedFor, winners};
pub use report::write_reports;
pub use search::Strategy;
pub use stock::{Lowerings, compare_lowerings};
pub use tune::{Assignment, Event, Settings, bands, tune};
pub use units::{duration, rounded};
pub use worker::{Launch, relay, serve};
