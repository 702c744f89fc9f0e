//! Timing kernels that have already been checked.

mod counters;
mod measurement;
mod roofs;
mod simulate;
mod statistics;
mod timer;

pub use counters::{Counters, HARDWARE_COUNTERS};
pub use measurement::{Caches, Measurement};
pub use roofs::{Roofs, peak_operations};
pub use simulate::{SimulatedCaches, SimulatedMisses, simulate};
pub use statistics::{Estimate, chance_of_wins};
pub use timer::{Effort, Timer};
