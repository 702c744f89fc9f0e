//! The settings of a process: its output, its memory, and what happens to it when its parent ends.
#![allow(unsafe_code)]

use nix::sys::resource::{Resource, getrlimit};
use nix::sys::signal::Signal;
use std::os::unix::process::CommandExt;

/// Drops all that this child prints from now on, such as the message of a failed assertion in a payload.
pub fn silence() {
    if let Ok(null) = std::fs::File::options().write(true).open("/dev/null") {
        let _ = (nix::unistd::dup2_stdout(&null), nix::unistd::dup2_stderr(&null));
    }
}

/// Has the system kill this process when the one that started it ends.
pub fn die_with_parent() {
    let _ = nix::sys::prctl::set_pdeathsig(Signal::SIGKILL);
}

/// Has the system send SIGTERM to the process that `command` starts, when this one ends.
pub fn stop_with_parent(command: &mut std::process::Command) {
    // SAFETY: between the fork and the new program, this makes one system call and allocates nothing.
    unsafe { command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGTERM)?)) };
}

/// The bytes that a child may use: most of the machine's, within any limit that this process has inherited.
pub fn memory_cap() -> u64 {
    let limits = [Resource::RLIMIT_DATA, Resource::RLIMIT_AS].map(|resource| getrlimit(resource).map(|(soft, _)| soft));
    let machine = nix::sys::sysinfo::sysinfo().map(|system| system.ram_total() / 4 * 3);
    limits.into_iter().chain([machine]).flatten().min().unwrap_or(u64::MAX)
}
