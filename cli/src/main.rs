//! The `sched` command: arguments, progress and exit codes.
//!
//! Exit 0 is success, 1 is refused input and 2 is bad usage. Standard output carries only results.
//! All work on MLIR happens in a child process, whose death becomes an error like any other.
//!
//! Each command has a module of its name. `arguments`, `loading` and `compiling` define the options. `reading` and
//! `writing` handle the user's files, `output` the terminal, and `summaries` puts results into words.
//! This crate does not know MLIR's API: it hands texts and programs to the others.

mod apply;
mod arguments;
mod bench;
mod check;
mod compiling;
mod doctor;
mod export;
mod import;
mod loading;
mod output;
mod plugin;
mod reading;
mod report;
mod run;
mod summaries;
mod tune;
mod worker;
mod writing;

use arguments::{Arguments, Command};
use clap::Parser;
use std::process::ExitCode;

fn main() -> ExitCode {
    sched_passes::register();
    let outcome = match Arguments::parse().command {
        Command::Apply(arguments) => apply::run(&arguments),
        Command::Check(arguments) => check::run(&arguments),
        Command::Run(arguments) => run::run(&arguments),
        Command::Bench(arguments) => bench::run(&arguments),
        Command::Tune(arguments) => tune::run(&arguments),
        Command::Export(arguments) => export::run(&arguments),
        Command::Import(arguments) => import::run(&arguments),
        Command::Report(arguments) => report::run(&arguments),
        Command::Plugin => plugin::run(),
        Command::Doctor => doctor::run(),
        Command::Completions { shell } => doctor::completions(shell),
        Command::Worker { session } => worker::run(session),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(output::Reported) => ExitCode::FAILURE,
    }
}
