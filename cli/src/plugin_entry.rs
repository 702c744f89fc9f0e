//! The plugin through which stock `mlir-opt` runs sched's passes.
#![no_main]
#![allow(unsafe_code)]

use std::ffi::c_char;

// These come before MLIR's static libraries, so the plugin uses the very MLIR that has loaded it.
#[link(name = "MLIR")]
#[link(name = "LLVM")]
unsafe extern "C" {}

/// `mlir::PassPluginLibraryInfo`.
#[repr(C)]
struct PluginInfo {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    register_passes: extern "C" fn(),
}

extern "C" fn register_passes() {
    sched_passes::register();
}

#[unsafe(no_mangle)]
extern "C" fn mlirGetPassPluginInfo() -> PluginInfo {
    let version = concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast();
    PluginInfo { api_version: 1, name: c"sched".as_ptr(), version, register_passes }
}
