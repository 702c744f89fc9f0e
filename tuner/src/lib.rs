//! Finds fast schedules, and measures any schedule.
//!
//! - `blueprint` reads a payload for the planner. `space` offers its plans, or the members of a template, as candidates.
//! - `search` holds the strategy, which proposes candidates, and the loop that feeds it outcomes.
//! - `worker` builds, checks and times each candidate in a process of its own, here or behind a launcher.
//! - `measure` has the clock, the counters and the statistics, `records` the files, and `report` the page.
//! - `tune` shares a budget among payloads, `bench` compares given schedules, and `ablation` takes techniques out of them.
//! - For an export, `exportable` checks a schedule, and `stock` compares two lowerings of it.
//! - `doctor` says what the machine offers.
//!
//! A candidate is timed only after it has given the unscheduled payload's results. This crate knows
//! nothing of argument parsing or the terminal.

mod ablation;
mod bench;
mod blueprint;
mod composites;
mod deadline;
mod doctor;
mod exportable;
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
pub use exportable::check_exportable;
pub use measure::{Caches, HARDWARE_COUNTERS, SimulatedCaches};
pub use records::{Stop, Summary, TunedFor, winners};
pub use report::write_reports;
pub use search::Strategy;
pub use stock::{Lowerings, compare_lowerings};
pub use tune::{Assignment, Event, Settings, bands, tune};
pub use units::{duration, rounded};
pub use worker::{Launch, relay, serve};
