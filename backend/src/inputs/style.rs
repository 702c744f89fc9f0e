//! The kinds of random values that a check tries in turn.

/// What values are like, where the payload leaves a choice. The most telling comes first.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Style {
    /// Values have both signs.
    Signed,
    /// Small and positive, so that roots and logarithms are finite.
    Positive,
    /// Floats are signed, and integers 0 or 1, as in a mask that is scaled by a huge number.
    Masks,
}

impl Style {
    pub fn describe(self) -> &'static str {
        match self {
            Style::Signed => "floats of both signs",
            Style::Positive => "floats above zero",
            Style::Masks => "integers of 0 and 1",
        }
    }
}
