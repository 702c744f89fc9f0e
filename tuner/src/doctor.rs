//! What this machine offers sched, and what it lacks.

use crate::measure::{Counters, peak_operations};
use crate::units::rounded;
use sched_backend::{Arithmetic, compiler_version, pin_threads};
use sched_ir::Element;
use sched_machine::{Numerics, Target, allowed_cores};
use sched_system::try_isolate;
use std::process::Command;
use std::time::Duration;

/// The features that decide how fast kernels are.
const FEATURES: [&str; 12] =
    ["avx", "avx2", "fma", "f16c", "avxvnni", "avx512f", "avx512vnni", "avx512bf16", "neon", "dotprod", "bf16", "sve"];

/// One line of a diagnosis.
pub struct Finding {
    /// What it is about.
    pub subject: &'static str,
    /// What was found.
    pub found: String,
    /// What to do, if something is missing.
    pub remedy: Option<&'static str>,
}

impl Finding {
    fn fact(subject: &'static str, found: String) -> Finding {
        Finding { subject, found, remedy: None }
    }

    /// A finding that gives `remedy` if `found` is an error.
    fn check(subject: &'static str, found: Result<String, String>, remedy: &'static str) -> Finding {
        match found {
            Ok(found) => Finding::fact(subject, found),
            Err(found) => Finding { subject, found, remedy: Some(remedy) },
        }
    }
}

/// Looks at the machine. The process must have a single thread.
pub fn diagnose() -> Vec<Finding> {
    let target = Target::host(Numerics::Default);
    let cpu = &target.cpu;
    let cores = allowed_cores();
    let features: Vec<_> = FEATURES.into_iter().filter(|feature| cpu.has(feature)).collect();
    let compiler = std::env::var("CC").unwrap_or("cc".to_owned());
    let counters = match Counters::hardware().absent {
        None => Ok("cycles, instructions and cache misses".to_owned()),
        Some(reason) => Err(reason),
    };
    vec![
        Finding::fact("sched", compiler_version().replace("LLVM", "LLVM and MLIR")),
        Finding::fact("CPU", format!("{}, {cores} cores allowed, {}", cpu.name, features.join(" "))),
        Finding::fact("Caches", format!("{} KiB and {} KiB for each core", cpu.l1_bytes >> 10, cpu.l2_bytes >> 10)),
        Finding::check("Peak of one core", peak(&target, 1), "install LLVM's OpenMP library (Debian: libomp-22-dev)"),
        Finding::check(
            "Peak of all cores",
            peak(&target, cores),
            "install LLVM's OpenMP library (Debian: libomp-22-dev), or use `--threads 1`",
        ),
        Finding::check(
            "Counters",
            counters,
            "use `bench --simulate-cache`; if they are forbidden, set kernel.perf_event_paranoid to 2",
        ),
        Finding::check("C compiler", program(&[&compiler]), "`--format shared-lib` needs one (Debian: gcc)"),
        Finding::check("Valgrind", program(&["valgrind"]), "`bench --simulate-cache` needs it (Debian: valgrind)"),
        Finding::check(
            "CMake",
            program(&["cmake"]),
            "building an exported pass needs it (Debian: cmake g++ libmlir-22-dev)",
        ),
        Finding::check(
            "mlir-opt",
            program(&["mlir-opt-22", "mlir-opt"]),
            "running an exported pass needs it (Debian: mlir-22-tools)",
        ),
    ]
}

/// The measured peak of some threads in words, or why there is none.
fn peak(target: &Target, threads: usize) -> Result<String, String> {
    let measured = try_isolate(Duration::from_secs(30), || {
        pin_threads(threads);
        peak_operations(Arithmetic { element: Element::F32, factor: Element::F32 }, target, threads)
    });
    let speed = measured.map_err(|error| error.message)?;
    Ok(format!("{} GFLOP/s in f32, measured", rounded(speed / 1e9)))
}

/// The name and the version of the first of these programs that runs.
fn program(names: &[&str]) -> Result<String, String> {
    for name in names {
        let Ok(output) = Command::new(name).arg("--version").output() else { continue };
        let printed = String::from_utf8_lossy(&output.stdout);
        if let Some(version) = printed.lines().find(|line| line.contains(char::is_numeric)) {
            return Ok(format!("{name}: {}", version.trim()));
        }
    }
    Err(format!("no `{}` on PATH", names[0]))
}
