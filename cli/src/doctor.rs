//! `sched doctor` and `sched completions`.

use crate::arguments::Arguments;
use crate::output::{Reported, print};
use clap::CommandFactory;
use sched_tuner::{Finding, diagnose};

pub fn run() -> Result<(), Reported> {
    let line = |Finding { subject, found, remedy }| match remedy {
        None => format!("{subject:<18} {found}\n"),
        Some(remedy) => format!("{subject:<18} missing: {found}\n{:<18} help: {remedy}\n", ""),
    };
    Ok(print(&diagnose().into_iter().map(line).collect::<String>())?)
}

pub fn completions(shell: clap_complete::Shell) -> Result<(), Reported> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "sched", &mut script);
    Ok(print(&String::from_utf8_lossy(&script))?)
}
