//! The files in a folder of results: their names, finding them and reading them.

use super::forms::{FORMAT, Summary, Trial};
use sched_ir::{Diagnostic, Place};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind};
use std::path::{Path, PathBuf};

pub const BEST: &str = "best.mlir";
pub const SUMMARY: &str = "summary.json";
pub const PAYLOAD: &str = "payload.mlir";
pub const TRIALS: &str = "trials.jsonl";

/// The folders of payloads that hold a file of this name, among `folder` and the folders in it.
pub fn payload_folders(folder: &Path, file: &str) -> Result<BTreeSet<PathBuf>, Diagnostic> {
    let mut folders = BTreeSet::from([folder.to_owned()]);
    for child in children_of(folder).map_err(|error| Diagnostic::io("read", folder, &error))? {
        if child.join(file).exists() {
            folders.insert(child);
        } else {
            // The folder of a file with several functions holds a folder for each.
            folders.extend(children_of(&child).unwrap_or_default());
        }
    }
    folders.retain(|folder| folder.join(file).exists());
    if folders.is_empty() {
        return Err(missing(folder, file).with_help("name a folder that `sched tune` has written to"));
    }
    Ok(folders)
}

fn children_of(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    Ok(folder.read_dir()?.flatten().map(|entry| entry.path()).collect())
}

fn missing(folder: &Path, file: &str) -> Diagnostic {
    Diagnostic::error(Place::start_of(folder.display()), format!("{} holds no {file}", folder.display()))
}

/// The winning schedule and the payload of each payload's folder in `folder`.
pub fn winners(folder: &Path) -> Result<Vec<[PathBuf; 2]>, Diagnostic> {
    let mut folders = payload_folders(folder, BEST)?;
    // The folders inside a winner's are those of its bands or layers.
    if folders.contains(folder) {
        folders.retain(|other| other == folder);
    }
    let mut winners = Vec::new();
    for folder in folders {
        if !folder.join(PAYLOAD).exists() {
            let help = format!("copy the payload that was tuned there as {PAYLOAD}");
            return Err(missing(&folder, PAYLOAD).with_help(help));
        }
        winners.push([folder.join(BEST), folder.join(PAYLOAD)]);
    }
    Ok(winners)
}

/// The summary in a folder, if there is one.
pub fn read_summary(folder: &Path) -> Result<Option<Summary>, Diagnostic> {
    let path = folder.join(SUMMARY);
    match std::fs::read(&path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(Diagnostic::io("read", &path, &error)),
        Ok(bytes) => parse(&bytes, &path, 0).map(Some),
    }
}

/// Hands each trial in a folder to `take`. A line that a killed run left unfinished is no trial.
pub fn read_trials(folder: &Path, mut take: impl FnMut(Trial)) -> Result<(), Diagnostic> {
    let path = folder.join(TRIALS);
    let cannot = |error| Diagnostic::io("read", &path, &error);
    let file = match File::open(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        opened => opened.map_err(cannot)?,
    };
    for (before, line) in BufReader::new(file).split(b'\n').enumerate() {
        let line = line.map_err(cannot)?;
        let is_unfinished =
            || serde_json::from_slice::<serde::de::IgnoredAny>(&line).is_err_and(|error| error.is_eof());
        match parse(&line, &path, before) {
            Ok(trial) => take(trial),
            Err(_) if is_unfinished() => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Reads a record that has `before` lines before it in its file.
fn parse<T: DeserializeOwned>(bytes: &[u8], path: &Path, before: usize) -> Result<T, Diagnostic> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let bytes = bytes.trim_prefix("\u{feff}".as_bytes());
    let at = |line: usize, column: usize| {
        Some(Place { file: path.display().to_string(), line: before + line.max(1), column: column.max(1) })
    };
    let damaged = |error: serde_json::Error| {
        let cause = error.to_string();
        let message = format!("this record is damaged: {}", cause.split(" at line ").next().unwrap_or_default());
        Diagnostic::error(at(error.line(), error.column()), message).with_help("remove it, or choose another `--out`")
    };

    let Versioned { format } = serde_json::from_slice(bytes).map_err(damaged)?;
    if format > FORMAT {
        let message = format!("this record has format {format}, and this sched reads up to {FORMAT}");
        return Err(Diagnostic::error(at(1, 1), message).with_help("use a newer sched, or choose another `--out`"));
    }
    serde_json::from_slice(bytes).map_err(damaged)
}
