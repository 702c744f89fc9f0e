//! The JSON forms of a trial and of a summary.

use super::identity::{Digest, Shape};
use crate::measure::{Caches, Estimate, Measurement, Roofs};
use sched_backend::Arithmetic;
use sched_ir::Dim;
use sched_machine::Numerics;
use sched_planner::generate::Choices;
use serde::{Deserialize, Serialize};

/// The version of every JSON form that sched stores or prints. Within one, fields are only ever added.
pub const FORMAT: u32 = 1;

/// How a trial ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It gave the right results, and was timed.
    Timed,
    /// It has the machine code of an earlier trial, and was not run.
    Duplicate,
    /// MLIR or the backend refused it.
    Rejected,
    /// It gave other results than the unscheduled payload.
    Wrong,
    /// Its process died.
    Crashed,
    /// It was stopped at its deadline.
    TimedOut,
}

/// One line of `trials.jsonl`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    /// The version of this form.
    pub format: u32,
    /// Its position among the trials of its key, from 1.
    pub number: usize,
    /// When it ended, in the time that all runs of its key have spent.
    pub elapsed_seconds: f64,
    /// What it was measured on.
    #[serde(flatten)]
    pub setup: Setup,
    /// The value of every decision.
    pub choices: Choices,
    /// The digest of its schedule.
    pub schedule: Option<Digest>,
    /// The digest of its machine code.
    pub code: Option<Digest>,
    /// Its time, less the drift that the leader showed when it was timed beside it. The search ranks by this.
    pub adjusted_seconds: Option<f64>,
    /// How it ended.
    pub outcome: Outcome,
    /// Why it has no time, if it has none.
    pub reason: Option<String>,
    /// Its samples and counters.
    #[serde(flatten)]
    pub measurement: Measurement,
}

/// What a time depends on, besides the schedule.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    /// LLVM's name for the CPU.
    pub cpu: String,
    pub threads: usize,
    pub numerics: Numerics,
    pub seed: u64,
    /// The versions of sched and LLVM.
    pub compiler: String,
    #[serde(default)]
    pub caches: Caches,
    /// The digest of this setup without its seed, of the CPU's features, and of the payload and the template.
    /// A record counts only for a run with the same key.
    pub key: Option<Digest>,
}

/// Why a search ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// Its time was up.
    Budget,
    /// Every candidate had been tried.
    Exhausted,
    /// The user ended it.
    Interrupted,
}

/// The contents of `summary.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    /// The version of this form.
    pub format: u32,
    /// The function that was tuned.
    pub function: String,
    /// What it was measured on.
    #[serde(flatten)]
    pub setup: Setup,
    /// Why the search ended.
    pub stop: Stop,
    /// How many trials there have been.
    pub trials: usize,
    /// How many of the trials were made by earlier runs.
    #[serde(default)]
    pub resumed_trials: usize,
    /// How long this run spent on the payload.
    pub elapsed_seconds: f64,
    /// The winner's choices.
    pub choices: Choices,
    /// The digest of `best.mlir` as it was written, by which an edit shows.
    pub best: Option<Digest>,
    /// The winner's time for one call.
    pub seconds: Estimate,
    /// Its speed, if the payload's operations can be counted.
    pub operations_per_second: Option<f64>,
    /// The kind that most of those operations are.
    pub arithmetic: Option<Arithmetic>,
    /// The line of each op that got no schedule, and why.
    #[serde(default)]
    pub unscheduled: Vec<String>,
    /// How far the winner's turns differed, if the machine was noisy.
    pub noise: Option<f64>,
    /// The second in the final comparison, if there was one.
    pub runner_up: Option<RunnerUp>,
    /// The payload's family and sizes.
    pub shape: Option<Shape>,
    /// The ranges that it was tuned for. Its time is then a mean over a few sizes in them.
    #[serde(default)]
    pub dims: Vec<Dim>,
    /// If the winner has several schedules: each, for ever larger sizes.
    #[serde(default)]
    pub schedules: Vec<Share>,
    /// If the function was cut into layers: each kind of them.
    #[serde(default)]
    pub layers: Vec<LayerTime>,
    /// The limits of this machine.
    #[serde(default)]
    pub roofs: Roofs,
    /// Its samples and counters.
    #[serde(flatten)]
    pub measurement: Measurement,
}

/// The layers of a function that differ only in their weights.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LayerTime {
    /// The folder of their search, inside the payload's.
    pub folder: String,
    /// The name or the line of the main op of each.
    pub names: Vec<String>,
    /// The time of one, on its own.
    pub seconds: f64,
    /// The operations in one.
    pub operations: Option<f64>,
}

/// One of several schedules over a range of sizes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Share {
    /// The greatest product of the independent sizes that it serves.
    pub up_to: i64,
    /// The folder of the search that found it, inside the payload's.
    pub folder: String,
    /// Its choices.
    pub choices: Choices,
}

/// How the winner did against the next best, on samples that had no part in choosing the two.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunnerUp {
    /// Its choices.
    pub choices: Choices,
    /// Its time over the winner's.
    pub ratio: Estimate,
    /// The chance that the winner would win as many rounds if it were no faster.
    pub p_value: f64,
}
