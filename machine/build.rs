//! Compiles the bridge to LLVM, and records where its libraries are, since its OpenMP runtime may be nowhere else.

use std::{env, path::PathBuf, process::Command};

const BRIDGE: &str = "src/cpu_features.cpp";

fn main() {
    println!("cargo:rerun-if-env-changed=MLIR_SYS_220_PREFIX");
    println!("cargo:rerun-if-changed={BRIDGE}");
    let folder = env::var_os("MLIR_SYS_220_PREFIX").map(|prefix| PathBuf::from(prefix).join("bin"));
    let output =
        Command::new(folder.unwrap_or_default().join("llvm-config")).args(["--libdir", "--includedir"]).output();
    let output = output.expect("llvm-config of LLVM 22 must be on PATH or under MLIR_SYS_220_PREFIX");
    let folders = String::from_utf8_lossy(&output.stdout);
    let (libraries, headers) = folders.trim().split_once('\n').expect("llvm-config prints a line for each");
    println!("cargo:rustc-env=SCHED_LLVM_LIBDIR={libraries}");
    let mut build = cc::Build::new();
    build
        .cpp(true)
        .std("c++17")
        .file(BRIDGE)
        .flag("-isystem")
        .flag(headers)
        .define("NDEBUG", None)
        .compile("sched_cpu");
}
