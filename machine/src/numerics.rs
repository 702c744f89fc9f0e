//! The freedoms that floating-point arithmetic may take.

use serde::{Deserialize, Serialize};
use std::fmt;

/// How closely floating-point results follow the payload. Integers are always exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Numerics {
    /// Bit-equal to the unscheduled payload.
    Strict,
    /// Multiply-adds may fuse, reductions may be reordered, and `math` functions are approximated.
    #[default]
    Default,
    /// Algorithms that round differently, such as Winograd's, may be used too.
    Fast,
}

impl fmt::Display for Numerics {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Numerics::Strict => "strict",
            Numerics::Default => "default",
            Numerics::Fast => "fast",
        })
    }
}

impl std::str::FromStr for Numerics {
    type Err = String;

    fn from_str(text: &str) -> Result<Numerics, String> {
        let found = [Numerics::Strict, Numerics::Default, Numerics::Fast]
            .into_iter()
            .find(|numerics| numerics.to_string() == text);
        found.ok_or_else(|| "expected `strict`, `default` or `fast`".to_owned())
    }
}
