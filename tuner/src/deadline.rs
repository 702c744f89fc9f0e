//! The time that is left before a deadline.

use std::time::{Duration, Instant};

/// The time from now until `end`, or zero if that has passed.
pub fn until(end: Instant) -> Duration {
    end.saturating_duration_since(Instant::now())
}
