//! Compiles the C++ bridge against the LLVM that `mlir-sys` links.

use std::{env, path::PathBuf, process::Command};

const SOURCES: [&str; 4] =
    ["src/mlir/passes.cpp", "src/mlir/overrides.cpp", "src/mlir/queries.cpp", "src/mlir/state.cpp"];

fn main() {
    println!("cargo:rerun-if-env-changed=MLIR_SYS_220_PREFIX");
    for file in SOURCES.iter().chain(&["src/mlir/bridge.h"]) {
        println!("cargo:rerun-if-changed={file}");
    }
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .files(SOURCES)
        .flag("-isystem")
        .flag(llvm_config("--includedir"))
        .flag("-fno-exceptions")
        // See the head of state.cpp.
        .flag("-fno-access-control")
        .define("NDEBUG", None)
        .opt_level(1)
        .debug(false)
        .compile("sched_bridge");
}

fn llvm_config(argument: &str) -> String {
    let folder = env::var_os("MLIR_SYS_220_PREFIX").map(|prefix| PathBuf::from(prefix).join("bin"));
    let output = Command::new(folder.unwrap_or_default().join("llvm-config")).arg(argument).output();
    let output = output.expect("llvm-config of LLVM 22 must be on PATH or under MLIR_SYS_220_PREFIX");
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}
