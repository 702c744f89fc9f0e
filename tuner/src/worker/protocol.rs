//! The messages between the tuner and a worker.

use crate::blueprint::Blueprint;
use crate::measure::{Caches, Effort, Measurement};
use crate::records::{Digest, Outcome, Shape};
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
    /// The versions of sched and LLVM.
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

/// What a worker has made of a [`Job`].
#[derive(Serialize, Deserialize)]
pub struct Loaded {
    pub function: String,
    /// Whether its file defines other functions.
    pub has_neighbours: bool,
    /// See [`sched_backend::Payload::notes`].
    pub notes: Vec<Diagnostic>,
    pub blueprint: Blueprint,
    /// The layers of a function that is tuned layer by layer.
    pub model: Option<Layers>,
    pub workload: Workload,
    pub shape: Shape,
    /// See [`sched_backend::Payload::dims`].
    pub dims: Vec<Dim>,
    /// The digest of the payload and the template, without their names and comments.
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
    /// Answered with the result of [`crate::blueprint::origins`].
    Origins(Vec<Composite>, Option<Composite>),
}

/// A narrow range of sizes, and the positions of the codes to time on it.
pub type Rung = (Vec<Dim>, std::ops::Range<usize>);

/// For each rung, the seconds of each code that was timed there.
pub type Sweep = Result<Vec<Vec<Option<f64>>>, Diagnostic>;

/// Schedules to compile.
#[derive(Serialize, Deserialize)]
pub struct Build {
    pub schedules: Vec<Source>,
    /// The code from earlier requests that may still be timed.
    pub keep: Vec<Digest>,
    /// How long one build may take.
    pub each: Duration,
    /// How long all builds may take together.
    pub deadline: Duration,
}

/// A schedule that has compiled. The worker keeps its code.
#[derive(Clone, Serialize, Deserialize)]
pub struct Built {
    /// The digest of the machine code.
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
