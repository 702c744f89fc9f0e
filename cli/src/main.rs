//! The `sched` command: arguments, progress and exit codes.
//!
//! Exit 0 is success, 1 is refused input and 2 is bad usage. Standard output carries only results.
//! All work on MLIR happens in a child process, whose death becomes an error like any other.

mod apply;
mod arguments;
mod bench;
mod check;
mod doctor;
mod export;
mod import;
mod loading;
mod output;
mod plugin;
mod report;
mod run;
mod tune;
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
        Command::Worker { session } => tune::serve(session),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(output::Reported) => ExitCode::FAILURE,
    }
}
