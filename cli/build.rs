//! How the binary and the plugin are linked.

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    // Relocating MLIR's tables would take most of a small command's time.
    println!("cargo:rustc-link-arg-bin=sched=-no-pie");
    // See ir/src/mlir/overrides.cpp.
    for symbol in ["_ZN4mlir10DiagnosticlsERNS_9OperationE", "_ZN4mlir9Operation15isBeforeInBlockEPS0_"] {
        println!("cargo:rustc-link-arg-bin=sched=-Wl,--wrap={symbol}");
    }
    // The plugin is a shared library that offers one function.
    let exports = concat!(env!("CARGO_MANIFEST_DIR"), "/src/plugin_entry.map");
    for argument in ["-shared", &format!("-Wl,--version-script={exports}")] {
        println!("cargo:rustc-link-arg-bin=sched-plugin={argument}");
    }
}
