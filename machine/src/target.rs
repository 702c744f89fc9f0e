//! What code is compiled for: a CPU, and the freedoms that arithmetic may take.

use crate::cpu::Cpu;
use crate::numerics::Numerics;
use serde::{Deserialize, Serialize};

/// Everything besides the payload that decides the machine code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    /// The processor.
    pub cpu: Cpu,
    /// The arithmetic.
    pub numerics: Numerics,
    /// A number that buffers hold until they are written and after they are freed.
    pub poison: Option<i64>,
    /// Whether an `scf.forall` runs on the calling thread alone.
    pub serial: bool,
    /// What the code is for.
    pub lowering: Lowering,
}

/// A way to lower a payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Lowering {
    /// For speed.
    Fast,
    /// For checking a schedule: like [`Lowering::Fast`], but it computes all that it says, boundary checks included.
    Literal,
    /// For the results that kernels are checked against, with none of the others' rewrites.
    Reference,
    /// Like [`Lowering::Reference`], with roundings that are far too large.
    Shaken,
}

impl Target {
    /// Fast, threaded code for `cpu`, whose buffers are not poisoned.
    pub fn new(cpu: Cpu, numerics: Numerics) -> Target {
        Target { cpu, numerics, poison: None, serial: false, lowering: Lowering::Fast }
    }

    /// This target if the host can run its code, and otherwise the host with the same arithmetic.
    pub fn or_host(&self) -> Target {
        if self.cpu.runs_here() { self.clone() } else { Target::host(self.numerics) }
    }

    /// The target for the processor that this process runs on.
    pub fn host(numerics: Numerics) -> Target {
        Target::new(Cpu::host(), numerics)
    }
}
