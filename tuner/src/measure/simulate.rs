//! Cache misses from Cachegrind, for machines that cannot count them.

use super::measurement::Caches;
use sched_backend::{Array, Object};
use sched_export::run_c_compiler;
use sched_machine::CacheShape;
use serde::{Deserialize, Serialize};
use std::io::{Error, Result};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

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
    let temporary = tempfile::tempdir()?;
    let folder = temporary.path();
    std::fs::write(folder.join("kernel.o"), object.bytes())?;
    std::fs::write(folder.join("driver.c"), include_str!("driver.c"))?;
    let mut files = Vec::new();
    for (position, array) in arrays.iter().enumerate() {
        let file = format!("array{position}");
        std::fs::write(folder.join(&file), array.bytes())?;
        files.push(file);
    }
    run_c_compiler(|command| {
        command.current_dir(folder).args(["-O", "-Wl,-z,now", "driver.c", "kernel.o", "-lm", "-o", "driver"]);
    })?;

    let warming_calls = u8::from(caches == Caches::Warm);
    let without = Cachegrind::start(folder, &files, shapes, warming_calls)?;
    let with = Cachegrind::start(folder, &files, shapes, warming_calls + 1)?;
    // Both processes are waited for, even if the first has failed.
    let (without, with) = (without.wait(), with.wait());
    let (without, with) = (without?, with?);
    Ok(SimulatedMisses {
        l1d_misses: with.l1d_misses.saturating_sub(without.l1d_misses),
        llc_misses: with.llc_misses.saturating_sub(without.llc_misses),
    })
}

/// A run of the driver under Cachegrind.
struct Cachegrind {
    process: Child,
    output: PathBuf,
}

impl Cachegrind {
    /// Has the driver in `folder` call the kernel `calls` times, on the arrays in `files`.
    fn start(folder: &Path, files: &[String], shapes: SimulatedCaches, calls: u8) -> Result<Cachegrind> {
        let output = format!("misses{calls}");
        let shape = |option, CacheShape { bytes, ways, line_bytes }| format!("--{option}={bytes},{ways},{line_bytes}");
        let mut command = Command::new("valgrind");
        command.current_dir(folder).stdout(Stdio::null()).stderr(Stdio::piped());
        command.args(["-q", "--tool=cachegrind", "--cache-sim=yes", &format!("--cachegrind-out-file={output}")]);
        command.args([shape("D1", shapes.l1d), shape("LL", shapes.llc)]);
        command.args(["./driver", &calls.to_string()]).args(files);
        let process = command.spawn().map_err(|error| Error::other(format!("cannot run valgrind: {error}")))?;
        Ok(Cachegrind { process, output: folder.join(output) })
    }

    /// The misses of the whole process.
    fn wait(self) -> Result<SimulatedMisses> {
        let ran = self.process.wait_with_output()?;
        if !ran.status.success() {
            let printed = String::from_utf8_lossy(&ran.stderr);
            return Err(Error::other(format!("valgrind ended with {}: {}", ran.status, printed.trim())));
        }
        let text = std::fs::read_to_string(&self.output)?;
        parse_misses(&text).ok_or_else(|| Error::other("Cachegrind's output has no miss counts"))
    }
}

fn parse_misses(text: &str) -> Option<SimulatedMisses> {
    let row = |title| text.lines().find_map(|line| line.strip_prefix(title));
    let (events, totals) = (row("events:")?, row("summary:")?);
    let count = |event| {
        let column = events.split_whitespace().position(|name| name == event)?;
        totals.split_whitespace().nth(column)?.parse::<u64>().ok()
    };
    Some(SimulatedMisses { l1d_misses: count("D1mr")? + count("D1mw")?, llc_misses: count("DLmr")? + count("DLmw")? })
}
