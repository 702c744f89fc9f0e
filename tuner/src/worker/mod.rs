//! The process that builds, checks and times candidates, and the tuner's end of the line to it.
//!
//! They exchange lines of JSON over the worker's standard input and output. The worker holds the parsed
//! payload and the reference results, and forks for each request, so that a candidate can crash or hang.

mod client;
mod server;

pub use client::Worker;
pub use server::serve;

use crate::graph::Graph;
use crate::measure::{Effort, Measurement};
use crate::records::Outcome;
use sched_backend::{Cpu, Numerics, Workload};
use sched_interpreter::{Diagnostic, Source};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// The first message to a worker. It answers with a `Result<Loaded, Diagnostic>`.
#[derive(Serialize, Deserialize)]
pub struct Job {
    pub payload: Source,
    pub numerics: Numerics,
    /// `None` is the worker's own.
    pub cpu: Option<Cpu>,
    pub threads: usize,
    pub seed: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Loaded {
    pub graph: Graph,
    pub workload: Workload,
    /// What the candidates are timed for: the job's CPU, if the worker can run its code.
    pub cpu: Cpu,
}

/// Every later message: schedules to measure side by side. The answer is a [`Reply`].
#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    pub schedules: Vec<String>,
    pub effort: Effort,
    /// A kernel that takes longer for a call is of no interest, and gets a single sample.
    pub cutoff: Option<Duration>,
    /// How long all of this may take.
    pub deadline: Option<Duration>,
}

/// Why schedules have no times.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub outcome: Outcome,
    pub error: Diagnostic,
}

pub type Reply = Result<Vec<Measurement>, Failure>;
