//! Links the binary at a fixed address. Relocating MLIR's tables would take most of a small command's time.

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    println!("cargo:rustc-link-arg-bins=-no-pie");
}
