//! How the binary is linked.

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    // Relocating MLIR's tables would take most of a small command's time.
    println!("cargo:rustc-link-arg-bins=-no-pie");
    // See interpreter/src/ir/overrides.cpp.
    for symbol in ["_ZN4mlir10DiagnosticlsERNS_9OperationE", "_ZN4mlir9Operation15isBeforeInBlockEPS0_"] {
        println!("cargo:rustc-link-arg-bins=-Wl,--wrap={symbol}");
    }
}
