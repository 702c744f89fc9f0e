//! What a kernel's C function returns.

/// Why a call has failed. Success is 0.
#[derive(Clone, Copy)]
pub enum Status {
    /// The scratch memory could not be allocated.
    NoScratch = 1,
    /// The CPU lacks instructions that the kernel uses.
    UnsupportedCpu = 2,
    /// A dynamic size is outside the range that the kernel was compiled for.
    SizeOutOfRange = 3,
    /// An array that the kernel writes overlaps another.
    Overlap = 4,
    /// A `cf.assert` of the payload has failed.
    AssertionFailed = 5,
}

impl Status {
    /// Every status, in the order of their numbers.
    pub const ALL: [Status; 5] =
        [Status::NoScratch, Status::UnsupportedCpu, Status::SizeOutOfRange, Status::Overlap, Status::AssertionFailed];

    /// What has gone wrong, as a message for the user.
    pub fn meaning(self) -> &'static str {
        match self {
            Status::NoScratch => "the kernel cannot allocate its scratch memory",
            Status::UnsupportedCpu => "this CPU lacks instructions that the kernel needs",
            Status::SizeOutOfRange => "a size is outside the kernel's range",
            Status::Overlap => "an array that the kernel writes overlaps another",
            Status::AssertionFailed => "an index is out of range, or another of the payload's assertions has failed",
        }
    }
}
