//! What a tuning run leaves in its folder. `docs/tuning.md` describes the formats.

mod earlier;
mod files;
mod forms;
mod identity;
mod store;

pub use files::{BEST, PAYLOAD, SUMMARY, payload_folders, read_summary, read_trials, winners};
pub use forms::{FORMAT, LayerTime, Outcome, RunnerUp, Setup, Share, Stop, Summary, Trial};
pub use identity::{Digest, Shape, TunedFor, digest};
pub use store::Records;
