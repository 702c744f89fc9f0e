//! Cache misses from Cachegrind, for machines that cannot count them.

use super::Caches;
use sched_backend::{Array, Object};
use sched_export::run_c_compiler;
use sched_machine::CacheShape;
use serde::{Deserialize, Serialize};
use std::io::{Error, Result};
use std::path::Path;
use std::process::{Command, Stdio};

/// The two levels that Cachegrind models.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SimulatedCaches {
    /// The first-level data cache.
    pub l1d: CacheShape,
    /// The last level.
    pub llc: CacheShape,
}

impl SimulatedCaches {
    /// This machine's, with another size for the last level if one is given. Cachegrind needs a power of two of
    /// sets, so the associativity may differ.
    pub fn of_host(llc_bytes: Option<u64>) -> SimulatedCaches {
        let usual = |bytes| CacheShape { bytes, ways: 8, line_bytes: 64 };
        let last = (2..=4).rev().find_map(CacheShape::of_host).unwrap_or(usual(8 << 20));
        let fitted = |CacheShape { bytes, ways, line_bytes }| {
            let sets = 1 << (bytes / line_bytes / ways).max(1).ilog2();
            let ways = (bytes / line_bytes / sets).max(1);
            CacheShape { bytes: sets * ways * line_bytes, ways, line_bytes }
        };
        let llc = CacheShape { bytes: llc_bytes.unwrap_or(last.bytes), ..last };
        SimulatedCaches { l1d: fitted(CacheShape::of_host(1).unwrap_or(usual(32 << 10))), llc: fitted(llc) }
    }
}

/// The data misses of one call, reads and writes together. They are simulated, not measured.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SimulatedMisses {
    /// In the first level.
    pub l1d_misses: u64,
    /// In the last level.
    pub llc_misses: u64,
}

/// Runs `object`, which must have one thread and no instruction that Valgrind lacks. The misses of a call are
/// those of a process that makes it, less those of one that does not.
pub fn simulate(object: &Object, arrays: &[Array], shapes: SimulatedCaches, caches: Caches) -> Result<SimulatedMisses> {
    let folder = tempfile::tempdir()?;
    let (folder, files) =
        (folder.path(), (0..arrays.len()).map(|position| format!("array{position}")).collect::<Vec<_>>());
    std::fs::write(folder.join("kernel.o"), object.bytes())?;
    std::fs::write(folder.join("driver.c"), include_str!("driver.c"))?;
    files.iter().zip(arrays).try_for_each(|(file, array)| std::fs::write(folder.join(file), array.bytes()))?;
    run_c_compiler(|command| {
        command.current_dir(folder).args(["-O", "-Wl,-z,now", "driver.c", "kernel.o", "-lm", "-o", "driver"]);
    })?;
    let start = |calls: u8| {
        let shape = |option, CacheShape { bytes, ways, line_bytes }| format!("--{option}={bytes},{ways},{line_bytes}");
        let mut command = Command::new("valgrind");
        command.current_dir(folder).stdout(Stdio::null()).stderr(Stdio::piped());
        command.args(["-q", "--tool=cachegrind", "--cache-sim=yes", &format!("--cachegrind-out-file=misses{calls}")]);
        command
            .args([shape("D1", shapes.l1d), shape("LL", shapes.llc)])
            .args(["./driver", &calls.to_string()])
            .args(&files);
        let child = command.spawn().map_err(|error| Error::other(format!("cannot run valgrind: {error}")))?;
        Ok::<_, Error>(move || match child.wait_with_output()? {
            ran if ran.status.success() => read_misses(&folder.join(format!("misses{calls}"))),
            ran => Err(Error::other(format!(
                "valgrind ended with {}: {}",
                ran.status,
                String::from_utf8_lossy(&ran.stderr).trim()
            ))),
        })
    };
    let earlier = u8::from(caches == Caches::Warm);
    let (without, with) = (start(earlier)?, start(earlier + 1)?);
    let (without, with) = (without(), with());
    let ([l1d_before, llc_before], [l1d, llc]) = (without?, with?);
    Ok(SimulatedMisses { l1d_misses: l1d.saturating_sub(l1d_before), llc_misses: llc.saturating_sub(llc_before) })
}

fn read_misses(path: &Path) -> Result<[u64; 2]> {
    let text = std::fs::read_to_string(path)?;
    let row = |title| text.lines().find_map(|line| line.strip_prefix(title)).unwrap_or_default().split_whitespace();
    let count = |event| row("events:").zip(row("summary:")).find(|(name, _)| *name == event)?.1.parse::<u64>().ok();
    let misses = || Some([count("D1mr")? + count("D1mw")?, count("DLmr")? + count("DLmw")?]);
    misses().ok_or_else(|| Error::other("Cachegrind's output has no miss counts"))
}
