//! A processor: its features, its vector registers and the sizes of its caches.

use crate::caches::CacheShape;
use crate::cpu_features::{describe_cpu, describe_host};
use sched_ir::Element;
use serde::{Deserialize, Serialize};

/// The prefixes of the features that compiled arithmetic may use. Other features serve the operating system.
const COMPILED_FEATURES: [&str; 19] = [
    "avx", "sse", "ssse", "fma", "f16c", "bmi", "gfni", "lzcnt", "popcnt", "movbe", "xop", "tbm", "egpr", "ndd", "sve",
    "dotprod", "bf16", "i8mm", "fullfp16",
];

/// A processor, as the code generator and the tuner's model see it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Cpu {
    /// LLVM's name for it, as in `znver5`.
    pub name: String,
    /// LLVM's target triple.
    pub triple: String,
    /// LLVM's feature list, as in `+avx2,-avx512f`.
    pub features: String,
    /// The size of one core's first-level data cache.
    pub l1_bytes: u64,
    /// The size of one core's second-level cache.
    pub l2_bytes: u64,
}

impl Cpu {
    /// The processor that this process runs on.
    pub fn host() -> Cpu {
        let (triple, name, features) = describe_host();
        // Where the kernel does not describe the caches, assume the smallest that are common.
        let bytes = |level, usual| CacheShape::of_host(level).map_or(usual, |cache| cache.bytes);
        let (l1_bytes, l2_bytes) = (bytes(1, 32 << 10), bytes(2, 256 << 10));
        Cpu { name, triple, features, l1_bytes, l2_bytes }
    }

    /// Whether the host can run code for this processor.
    pub fn runs_here(&self) -> bool {
        let host = Cpu::host();
        let lacking = host.features.split(',').filter_map(|listed| listed.strip_prefix('-'));
        let mut in_use = lacking.filter(|feature| COMPILED_FEATURES.iter().any(|stem| feature.starts_with(stem)));
        self.triple == host.triple && !in_use.any(|feature| self.has(feature))
    }

    /// Whether the processor has a feature, by LLVM's name.
    pub fn has(&self, feature: &str) -> bool {
        self.features.split(',').any(|listed| listed.strip_prefix('+') == Some(feature))
    }

    /// The width of a vector register.
    pub fn vector_bytes(&self) -> usize {
        if self.has("avx512f") {
            64
        } else if self.has("avx") {
            32
        } else {
            16
        }
    }

    /// How many elements of this size fill a register. Floats of 16 bits are computed in 32.
    pub fn lanes(&self, bytes: usize, is_float: bool) -> usize {
        let lane_bytes = if is_float { bytes.max(4) } else { bytes };
        (self.vector_bytes() / lane_bytes).max(1)
    }

    /// How many products of two such elements one instruction adds to a lane of 32 bits.
    pub fn products_per_lane(&self, factor: Element) -> i64 {
        match factor {
            Element::I8 if self.has("avx512vnni") || self.has("avxvnni") || self.has("dotprod") => 4,
            Element::I8 | Element::I16 if self.has("sse2") => 2,
            Element::Bf16 if self.has("avx512bf16") || self.has("bf16") => 2,
            _ => 1,
        }
    }

    /// How many vector registers there are.
    pub fn vector_registers(&self) -> usize {
        if self.has("avx512f") || self.triple.starts_with("aarch64") { 32 } else { 16 }
    }
}

impl std::str::FromStr for Cpu {
    type Err = String;

    /// An x86-64 or AArch64 processor by LLVM's name for it. The host's caches stand in for its own.
    fn from_str(name: &str) -> Result<Cpu, String> {
        let host = Cpu::host();
        if name == host.name || name == "native" {
            return Ok(host);
        }
        let triples = [&*host.triple, "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"];
        let known = triples.into_iter().find_map(|triple| Some((triple.to_owned(), describe_cpu(triple, name)?)));
        let is_64_bit = |(triple, features): &(String, String)| {
            !triple.starts_with("x86") || features.split(',').any(|feature| feature == "+64bit")
        };
        let unknown = "expected LLVM's name of an x86-64 or AArch64 CPU, as in `x86-64-v3`, `znver4` or `neoverse-v2`";
        let (triple, features) = known.filter(is_64_bit).ok_or(unknown)?;
        Ok(Cpu { name: name.to_owned(), triple, features, ..host })
    }
}

/// How many cores this process may use.
pub fn allowed_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
