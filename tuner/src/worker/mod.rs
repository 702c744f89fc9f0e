//! The processes that build, check and time candidates, and the tuner's end of the lines to them.
//!
//! They exchange lines of JSON over a worker's standard input and output, and share no files. A worker is a `relay` with
//! a `server` process for each payload. That holds the parsed payload and the reference results, and forks for each piece
//! of work, so that a candidate can crash or hang. It builds on all cores and times on idle ones, never both at once.

mod client;
mod pool;
mod relay;
mod server;

pub use client::{Worker, Workers};
pub use pool::{Launch, Pool};
pub use relay::relay;
pub use server::serve;

use crate::measure::{Caches, Effort, Measurement};
use crate::records::{Digest, Outcome, Shape};
use crate::space::Blueprint;
use sched_backend::Workload;
use sched_interpreter::Program;
use sched_ir::{Diagnostic, Dim, Source};
use sched_machine::{Cpu, Numerics};
use sched_planner::graph::Composite;
use sched_planner::graph::layers::Layers;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// The first line from a worker.
#[derive(Clone, Serialize, Deserialize)]
pub struct Hello {
    /// Of sched and LLVM.
    pub version: String,
    pub cpu: Cpu,
    /// The processor's own name for itself.
    pub machine: String,
    /// How many candidates it builds at once.
    pub cores: usize,
    pub last_cache_bytes: u64,
}

/// The first message to a session. It answers with a `Result<Loaded, Diagnostic>`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    /// The payload. If there is a schedule, that is the template.
    pub program: Program,
    /// The knobs of the template that are not searched, with their values.
    pub fixed: Vec<(String, String)>,
    pub numerics: Numerics,
    /// `None` is the worker's own.
    pub cpu: Option<Cpu>,
    pub threads: usize,
    pub caches: Caches,
    pub seed: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Loaded {
    pub function: String,
    /// Whether its file defines others.
    pub has_neighbours: bool,
    /// See [`sched_backend::Payload::notes`].
    pub notes: Vec<Diagnostic>,
    pub blueprint: Blueprint,
    /// Its layers, if it is to be tuned by those.
    pub model: Option<Layers>,
    pub workload: Workload,
    pub shape: Shape,
    /// See [`sched_backend::Payload::dims`].
    pub dims: Vec<Dim>,
    /// Of the payload and the template, without their names and comments.
    pub structure: Digest,
    /// What the candidates are timed for: the job's CPU, if the worker can run its code.
    pub cpu: Cpu,
}

/// Every later message.
#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Answered with a `Result<Built, Failure>` for each schedule.
    Build(Build),
    /// Answered with a [`Timings`].
    Time(Time),
    /// Answered with [`crate::measure::Roofs`].
    Roofs,
    /// Times checked code on each of some ranges of sizes. Answered with a [`Sweep`].
    Sweep { codes: Vec<Digest>, rungs: Vec<Rung>, allowed: Duration },
    /// Checks code at many sizes for this long. Answered with a `Result<Evidence, Diagnostic>`.
    Verify(Digest, Duration),
    /// Answered with the result of [`crate::space::origins`].
    Origins(Vec<Composite>, Option<Composite>),
}

/// A narrow range of sizes, and the positions of the codes to time on it.
pub type Rung = (Vec<Dim>, std::ops::Range<usize>);

/// For each rung, the seconds of each code that was timed there.
pub type Sweep = Result<Vec<Vec<Option<f64>>>, Diagnostic>;

#[derive(Serialize, Deserialize)]
pub struct Build {
    pub schedules: Vec<Source>,
    /// The code from earlier requests that may still be timed.
    pub keep: Vec<Digest>,
    /// How long one may take, and all together.
    pub each: Duration,
    pub deadline: Duration,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Built {
    /// Of the machine code.
    pub code: Digest,
    /// The schedule as `best.mlir` would hold it.
    pub schedule: String,
}

/// Code to time side by side. What has not been checked yet is checked first.
#[derive(Serialize, Deserialize)]
pub struct Time {
    pub codes: Vec<Digest>,
    pub effort: Effort,
    /// Makes it a race of the first against the second, which usually takes this long. It ends once the first has lost.
    pub to_beat: Option<Duration>,
    pub deadline: Duration,
}

/// Why a schedule has no time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub outcome: Outcome,
    pub error: Diagnostic,
}

/// A measurement for each code. A race that was lost at a glance has only the first.
pub type Timings = Result<Vec<Measurement>, Failure>;

/// Builds, checks and times schedules. An error means that the runner itself is lost.
pub trait Runner {
    async fn build(&mut self, request: Build) -> Result<Vec<Result<Built, Failure>>, Diagnostic>;
    async fn time(&mut self, request: Time) -> Result<Timings, Diagnostic>;
    /// Whether it has built this code, and kept it.
    fn holds(&self, code: Digest) -> bool;
    /// After an error: whether the runner was at fault, so that another may do its work.
    fn is_replaceable(&self) -> bool;
}

/// Where a search gets its runners.
pub trait Runners {
    type Runner: Runner;

    /// Waits for a further one. Giving up the wait loses none.
    async fn next(&mut self) -> Result<Self::Runner, Diagnostic>;
}
