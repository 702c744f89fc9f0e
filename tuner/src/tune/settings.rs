//! What a caller gives to a tuning run, and what it hears back.

use crate::measure::Caches;
use crate::records::{Summary, Trial};
use crate::search::Strategy;
use crate::worker::Launch;
use sched_interpreter::Program;
use sched_ir::{Diagnostic, Dim, Source};
use sched_machine::{Cpu, Numerics};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// How to tune.
pub struct Settings {
    /// The wall time for all payloads together. Each gets at least one checked schedule, however long that takes.
    pub budget: Duration,
    /// How many threads kernels may use, if not all cores of a worker.
    pub threads: Option<usize>,
    /// What the kernels' arithmetic may do.
    pub numerics: Numerics,
    /// The CPU to schedule for, if not that of the workers. Candidates are timed on the workers all the same.
    pub cpu: Option<Cpu>,
    /// Where kernels find their arguments when they are timed.
    pub caches: Caches,
    /// How candidates are chosen.
    pub strategy: Strategy,
    /// The knobs of the template that are not searched, with their values.
    pub fixed: Vec<(String, String)>,
    /// The values that the symbolic sizes of imported models were given, for the schedules to record.
    pub symbols: Vec<(String, i64)>,
    /// Seeds the search and the inputs.
    pub seed: u64,
    /// Where the folder of each payload goes.
    pub out: PathBuf,
    /// How the processes that build and time candidates are started.
    pub workers: Launch,
}

/// What a tuning run tells of its progress.
pub enum Event<'a> {
    /// The run turns to this payload.
    Working(&'a Source),
    /// Something that the user should know of a payload.
    Note(Diagnostic),
    /// A trial has ended.
    Trial(&'a Trial),
    /// A trial was the fastest so far, and is now in `best.mlir`.
    Improved(&'a Summary),
    /// Work on a payload has ended with this winner, in this file.
    Finished(&'a Summary, &'a Path),
    /// A payload could not be tuned. The run goes on with the next.
    Failed(Diagnostic),
}

/// One function to tune.
pub struct Assignment {
    /// Its file, and its name if that must be said. The program's schedule is its template.
    pub program: Program,
    /// Whether it is the only one that its file offers. Each of several has a folder of its own inside the file's.
    pub is_alone: bool,
    /// Its [`bands`](crate::bands).
    pub bands: Vec<Vec<Dim>>,
}
