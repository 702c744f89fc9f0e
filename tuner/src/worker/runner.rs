//! What a search needs of a worker. Tests put fakes in its place.

use super::protocol::{Build, Built, Failure, Time, Timings};
use crate::records::Digest;
use sched_ir::Diagnostic;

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
