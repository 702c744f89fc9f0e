//! The name of a kind of op.

use std::fmt;
use std::ops::Deref;

/// The full name of an op, as in `linalg.matmul`. One comes from an op, or from the constants of [`crate::ops`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct OpName(&'static str);

impl OpName {
    pub(crate) const fn new(name: &'static str) -> OpName {
        OpName(name)
    }

    /// The name as text.
    pub const fn as_str(self) -> &'static str {
        self.0
    }
}

impl Deref for OpName {
    type Target = str;

    fn deref(&self) -> &str {
        self.0
    }
}

impl fmt::Display for OpName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.0)
    }
}
