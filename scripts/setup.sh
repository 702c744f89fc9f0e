# shellcheck shell=bash
# Sourced by the other scripts: finds or installs what the build needs, and exports where it is.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

say() { echo "sched: $*" >&2; }

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Installs those of the given Debian packages that are missing.
apt_install() {
  local package missing=()
  for package in "$@"; do
    dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null | grep -qx installed || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  if ! command -v apt-get >/dev/null; then
    say "error: there is no apt-get here. Install the equivalent of: ${missing[*]}"
    say "For an LLVM 22 with MLIR that is already built, put its llvm-config on PATH."
    exit 1
  fi
  say "installing with apt-get: ${missing[*]}"
  # One unreachable source fails the update, yet the others may hold all that is needed.
  as_root apt-get update -qq </dev/null >&2 || true
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" </dev/null >&2
}

# Prints the prefix of an LLVM 22 that has MLIR.
find_llvm() {
  local config
  for config in "${MLIR_SYS_220_PREFIX:-/usr/lib/llvm-22}/bin/llvm-config" llvm-config-22 llvm-config; do
    [[ $("$config" --version 2>/dev/null) == 22.* ]] || continue
    [ -d "$("$config" --includedir)/mlir-c" ] || continue
    "$config" --prefix
    return
  done
  return 1
}

set_up_llvm() {
  local prefix
  prefix=$(find_llvm) || prefix=/usr/lib/llvm-22
  # Debian splits LLVM into packages, of which only some may be there.
  if [ "$prefix" = /usr/lib/llvm-22 ]; then
    apt_install libmlir-22-dev mlir-22-tools llvm-22-dev libclang-22-dev libpolly-22-dev libomp-22-dev \
      libzstd-dev zlib1g-dev libxml2-dev
  fi
  export MLIR_SYS_220_PREFIX=$prefix TABLEGEN_220_PREFIX=$prefix
  if compgen -G "$prefix/lib/libclang*.so*" >/dev/null; then
    export LIBCLANG_PATH=${LIBCLANG_PATH:-$prefix/lib}
  fi
}

wanted_rust=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$root/Cargo.toml")

# Versions are compared number by number, so 1.100 is newer than 1.99.
rust_is_new_enough() {
  local found
  found=$(cargo --version 2>/dev/null | cut -d' ' -f2) || return 1
  printf '%s\n' "$wanted_rust" "$found" | sort -CV
}

set_up_rust() {
  rust_is_new_enough && return
  PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH
  rust_is_new_enough && return
  if command -v rustup >/dev/null; then
    say "installing the stable Rust toolchain with rustup"
    rustup toolchain install stable >&2
  else
    apt_install ca-certificates curl
    say "installing rustup and the stable Rust toolchain in ${CARGO_HOME:-$HOME/.cargo}"
    curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- -y --no-modify-path >&2
  fi
  export RUSTUP_TOOLCHAIN=stable
  if ! rust_is_new_enough; then
    say "error: building needs Rust $wanted_rust or newer, and the stable toolchain here is $(cargo --version)"
    exit 1
  fi
}

command -v c++ >/dev/null || apt_install g++
set_up_llvm
set_up_rust
