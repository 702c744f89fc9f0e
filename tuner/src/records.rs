//! What a tuning run leaves in its folder. `docs/tuning.md` describes the formats.

use crate::generate::Choices;
use crate::measure::{Estimate, Measurement};
use sched_backend::{Cpu, Numerics, write_atomically};
use sched_interpreter::ir::Module;
use sched_interpreter::{Diagnostic, Source};
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

/// The version of every JSON form that sched stores or prints.
pub const FORMAT: u32 = 1;
/// The attributes in which `best.mlir` says what it was tuned for.
pub const NUMERICS_ATTRIBUTE: &str = "sched.numerics";
pub const CPU_ATTRIBUTE: &str = "sched.cpu";

/// How a trial ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It gave the right results, and was timed.
    Timed,
    /// MLIR or the backend refused it.
    Rejected,
    /// It gave other results than the unscheduled payload.
    Wrong,
    /// Its process died.
    Crashed,
    /// It was stopped at its deadline.
    TimedOut,
}

/// One line of `trials.jsonl`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    /// The version of this form.
    pub format: u32,
    /// Its position in its run, from 1.
    pub number: usize,
    /// When it ended, counted from the start of its run.
    pub elapsed_seconds: f64,
    /// What it was measured on.
    #[serde(flatten)]
    pub setup: Setup,
    /// The value of every decision.
    pub choices: Choices,
    /// How it ended.
    pub outcome: Outcome,
    /// Why it has no time, if it has none.
    pub reason: Option<String>,
    /// Its samples and counters.
    #[serde(flatten)]
    pub measurement: Measurement,
}

/// What a time depends on, besides the schedule.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    /// LLVM's name for the CPU.
    pub cpu: String,
    pub threads: usize,
    pub numerics: Numerics,
    pub seed: u64,
    /// The versions of sched and LLVM.
    pub compiler: String,
}

/// Why a search ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// Its time was up.
    Budget,
    /// Every candidate had been tried.
    Exhausted,
    /// The user ended it.
    Interrupted,
}

/// The contents of `summary.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    /// The version of this form.
    pub format: u32,
    /// The function that was tuned.
    pub function: String,
    /// What it was measured on.
    #[serde(flatten)]
    pub setup: Setup,
    /// Why the search ended.
    pub stop: Stop,
    /// How many trials it ran.
    pub trials: usize,
    /// How long it took.
    pub elapsed_seconds: f64,
    /// The winner's choices.
    pub choices: Choices,
    /// The winner's time for one call.
    pub seconds: Estimate,
    /// Its speed, if the payload's operations can be counted.
    pub operations_per_second: Option<f64>,
    /// Its samples and counters.
    #[serde(flatten)]
    pub measurement: Measurement,
}

/// The folder of one payload's records.
pub struct Records {
    folder: PathBuf,
    log: File,
}

impl Records {
    pub fn open(folder: PathBuf) -> Result<Records, Diagnostic> {
        std::fs::create_dir_all(&folder).map_err(|error| Diagnostic::io("create", &folder, &error))?;
        let path = folder.join("trials.jsonl");
        let log = open_log(&path).map_err(|error| Diagnostic::io("write", &path, &error))?;
        Ok(Records { folder, log })
    }

    /// The choices of the winner that an earlier run left here.
    pub fn earlier_winner(&self) -> Option<Choices> {
        let summary: Summary = serde_json::from_slice(&std::fs::read(self.folder.join("summary.json")).ok()?).ok()?;
        Some(summary.choices)
    }

    pub fn append(&mut self, trial: &Trial) -> Result<(), Diagnostic> {
        let line = serde_json::to_string(trial).expect("a trial is plain data") + "\n";
        self.log
            .write_all(line.as_bytes())
            .map_err(|error| Diagnostic::io("write", &self.folder.join("trials.jsonl"), &error))
    }

    pub fn best_path(&self) -> PathBuf {
        self.folder.join("best.mlir")
    }

    pub fn write_winner(&self, schedule: &str, summary: &Summary) -> Result<(), Diagnostic> {
        let summary = serde_json::to_string_pretty(summary).expect("a summary is plain data") + "\n";
        write_atomically(&[
            (&self.best_path(), schedule.as_bytes()),
            (&self.folder.join("summary.json"), summary.as_bytes()),
        ])
    }
}

/// Opens the log for appending, on a fresh line even if a run was killed in the middle of one.
fn open_log(path: &Path) -> std::io::Result<File> {
    let mut log = File::options().create(true).read(true).append(true).open(path)?;
    let mut last = [b'\n'];
    if log.seek(SeekFrom::End(-1)).is_ok() {
        log.read_exact(&mut last)?;
    }
    if last != [b'\n'] {
        log.write_all(b"\n")?;
    }
    Ok(log)
}

/// The numerics and the CPU that a schedule says it was tuned for. Call it in a child process.
pub fn tuned_for(schedule: &Source) -> (Option<Numerics>, Option<Cpu>) {
    let module = Module::parse(schedule).ok();
    let [numerics, cpu] = [NUMERICS_ATTRIBUTE, CPU_ATTRIBUTE].map(|name| module.as_ref()?.op().text(name));
    (numerics.and_then(|text| text.parse().ok()), cpu.and_then(|name| name.parse().ok()))
}
