//! Records where LLVM's libraries are, since its OpenMP runtime may be nowhere else.

use std::{env, path::PathBuf, process::Command};

fn main() {
    println!("cargo:rerun-if-env-changed=MLIR_SYS_220_PREFIX");
    let folder = env::var_os("MLIR_SYS_220_PREFIX").map(|prefix| PathBuf::from(prefix).join("bin"));
    let output = Command::new(folder.unwrap_or_default().join("llvm-config")).arg("--libdir").output();
    let output = output.expect("llvm-config of LLVM 22 must be on PATH or under MLIR_SYS_220_PREFIX");
    println!("cargo:rustc-env=SCHED_LLVM_LIBDIR={}", String::from_utf8_lossy(&output.stdout).trim());
}
