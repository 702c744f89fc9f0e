//! What this machine offers sched, and what it lacks.

use crate::measure::{Counters, peak_operations};
use crate::units::rounded;
use sched_backend::{Arithmetic, compiler_version, pin_threads};
use sched_ir::Element;
use sched_machine::{Numerics, Target, allowed_cores};
use sched_system::isolate;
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

/// Looks at the machine. The process must have a single thread.
pub fn diagnose() -> Vec<Finding> {
    let finding = |subject, found: Result<String, String>, remedy| match found {
        Ok(found) => Finding { subject, found, remedy: None },
        Err(found) => Finding { subject, found, remedy: Some(remedy) },
    };
    let target = Target::host(Numerics::Default);
    let (cpu, cores) = (&target.cpu, allowed_cores());
    let features: Vec<_> = FEATURES.into_iter().filter(|feature| cpu.has(feature)).collect();
    let peak = |threads: usize| {
        let measured = isolate(Duration::from_secs(30), || {
            pin_threads(threads);
            peak_operations(Arithmetic { element: Element::F32, factor: Element::F32 }, &target, threads)
        });
        let speed = measured.unwrap_or_else(|death| Err(death.into())).map_err(|error| error.message)?;
        Ok(format!("{} GFLOP/s in f32, measured", rounded(speed / 1e9)))
    };
    let program = |names: &[&str]| {
        let version = |name: &&str| {
            let printed = Command::new(name).arg("--version").output().ok()?.stdout;
            Some(format!(
                "{name}: {}",
                String::from_utf8_lossy(&printed).lines().find(|line| line.contains(char::is_numeric))?.trim()
            ))
        };
        names.iter().find_map(version).ok_or(format!("no `{}` on PATH", names[0]))
    };
    let compiler = std::env::var("CC").unwrap_or("cc".to_owned());
    let counted = Counters::hardware().absent.map_or(Ok("cycles, instructions and cache misses".to_owned()), Err);
    vec![
        finding("sched", Ok(compiler_version().replace("LLVM", "LLVM and MLIR")), ""),
        finding("CPU", Ok(format!("{}, {cores} cores allowed, {}", cpu.name, features.join(" "))), ""),
        finding("Caches", Ok(format!("{} KiB and {} KiB for each core", cpu.l1_bytes >> 10, cpu.l2_bytes >> 10)), ""),
        finding("Peak of one core", peak(1), "install LLVM's OpenMP library (Debian: libomp-22-dev)"),
        finding(
            "Peak of all cores",
            peak(cores),
            "install LLVM's OpenMP library (Debian: libomp-22-dev), or use `--threads 1`",
        ),
        finding(
            "Counters",
            counted,
            "use `bench --simulate-cache`; if they are forbidden, set kernel.perf_event_paranoid to 2",
        ),
        finding("C compiler", program(&[&compiler]), "`--format shared-lib` needs one (Debian: gcc)"),
        finding("Valgrind", program(&["valgrind"]), "`bench --simulate-cache` needs it (Debian: valgrind)"),
        finding("CMake", program(&["cmake"]), "building an exported pass needs it (Debian: cmake g++ libmlir-22-dev)"),
        finding(
            "mlir-opt",
            program(&["mlir-opt-22", "mlir-opt"]),
            "running an exported pass needs it (Debian: mlir-22-tools)",
        ),
    ]
}
