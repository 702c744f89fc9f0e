//! The kinds of things that schedules do.

use serde::{Deserialize, Serialize};
use std::fmt;

/// One of the things that schedules do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "each is the verb of the same name")]
pub enum Technique {
    Tile,
    Fuse,
    Pack,
    Vectorize,
    Unroll,
    Distribute,
}

impl Technique {
    /// All, in the order of the lessons.
    pub const ALL: [Technique; 6] = {
        use Technique::*;
        [Tile, Fuse, Pack, Vectorize, Unroll, Distribute]
    };
}

impl fmt::Display for Technique {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}
