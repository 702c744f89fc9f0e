//! The tuner's side.

use super::{Build, Built, Failure, Job, Loaded, Request, Runner, Time, Timings};
use crate::measure::Roofs;
use sched_interpreter::{Diagnostic, Place};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::ffi::OsString;
use std::io;
use std::process::Stdio;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

/// A running worker, which is killed on drop. Its own children die with it.
pub struct Worker {
    _process: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    payload: String,
}

impl Worker {
    /// Starts `command`, which must call [`super::serve`], and gives it the job.
    pub async fn start(command: &[OsString], job: &Job) -> Result<(Worker, Loaded), Diagnostic> {
        let mut launch = Command::new(&command[0]);
        // In a group of its own, so that Ctrl-C reaches only the tuner.
        launch.args(&command[1..]).stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0).kill_on_drop(true);
        let payload = job.program.payload.name().to_owned();
        let mut process = launch.spawn().map_err(|error| lost(&payload, &error))?;
        let (input, output) = process.stdin.take().zip(process.stdout.take()).expect("both are piped");
        let mut worker = Worker { _process: process, input, output: BufReader::new(output), payload };
        let loaded = worker.ask::<Result<Loaded, Diagnostic>>(job).await??;
        Ok((worker, loaded))
    }

    pub async fn roofs(&mut self) -> Result<Roofs, Diagnostic> {
        self.ask(&Request::Roofs).await
    }

    pub async fn ask<T: DeserializeOwned>(&mut self, message: &impl Serialize) -> Result<T, Diagnostic> {
        let exchange = async {
            self.input.write_all((serde_json::to_string(message)? + "\n").as_bytes()).await?;
            let mut line = String::new();
            match self.output.read_line(&mut line).await? {
                0 => Err(io::Error::other("it ended without an answer")),
                _ => Ok(serde_json::from_str(&line)?),
            }
        };
        exchange.await.map_err(|error| lost(&self.payload, &error))
    }
}

fn lost(payload: &str, error: &io::Error) -> Diagnostic {
    Diagnostic::error(Place::start_of(payload), format!("the worker process failed: {error}"))
}

impl Runner for Worker {
    async fn build(&mut self, request: Build) -> Result<Vec<Result<Built, Failure>>, Diagnostic> {
        self.ask(&Request::Build(request)).await
    }

    async fn time(&mut self, request: Time) -> Result<Timings, Diagnostic> {
        self.ask(&Request::Time(request)).await
    }
}
