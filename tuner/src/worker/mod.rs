//! The processes that build, check and time candidates, and the tuner's end of the lines to them.
//!
//! They exchange lines of JSON over a worker's standard input and output, and share no files. A worker is a `relay` with
//! a `server` process for each payload. That holds the parsed payload and the reference results, and forks for each piece
//! of work, so that a candidate can crash or hang. It builds on all cores and times on idle ones, never both at once.
//!
//! `protocol` holds the messages. On the tuner's side, a `line` leads to one worker, the `pool` lends lines out, and
//! `client` makes a `runner` of each, which is all that a search sees.

mod client;
mod line;
mod pool;
mod protocol;
mod relay;
mod runner;
mod server;

pub use client::{Worker, Workers};
pub use pool::{Launch, Pool};
#[cfg(test)]
pub use protocol::Timings;
pub use protocol::{Build, Built, Failure, Job, Request, Rung, Sweep, Time};
pub use relay::relay;
pub use runner::{Runner, Runners};
pub use server::serve;
