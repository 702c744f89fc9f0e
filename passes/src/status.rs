//! What a kernel's C function returns.

/// Why a call has failed. Success is 0.
#[derive(Clone, Copy)]
pub enum Status {
    NoScratch = 1,
    UnsupportedCpu = 2,
    SizeOutOfRange = 3,
    Overlap = 4,
    AssertionFailed = 5,
}

impl Status {
    pub const ALL: [Status; 5] =
        [Status::NoScratch, Status::UnsupportedCpu, Status::SizeOutOfRange, Status::Overlap, Status::AssertionFailed];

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
