//! The folder of one payload's records.

use super::{Digest, FORMAT, Shape, Summary, Trial, digest, earlier};
use sched_ir::{Diagnostic, Place};
use sched_system::{remove_unfinished, write_atomically};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::cell::Cell;
use std::collections::BTreeSet;
use std::fs::{File, TryLockError};
use std::io::{BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

pub const BEST: &str = "best.mlir";
pub const SUMMARY: &str = "summary.json";
pub const PAYLOAD: &str = "payload.mlir";
const TRIALS: &str = "trials.jsonl";
/// How many winners of other shapes seed a search.
const NEIGHBOURS: usize = 3;

/// A folder that this process alone writes to.
pub struct Records {
    pub folder: PathBuf,
    /// It holds the lock, which ends with the process.
    log: File,
    /// Whether this run has written the payload, which may be large.
    has_payload: Cell<bool>,
    /// The digest of the schedule in `best.mlir`, if that can be written again and so may be replaced.
    replaceable: Cell<Option<Digest>>,
}

impl Records {
    pub fn open(folder: PathBuf) -> Result<Records, Diagnostic> {
        std::fs::create_dir_all(&folder).map_err(|error| Diagnostic::io("create", &folder, &error))?;
        let path = folder.join(TRIALS);
        let cannot = |error| Diagnostic::io("write", &path, &error);
        let mut log = File::options().create(true).read(true).append(true).open(&path).map_err(cannot)?;
        if let Err(TryLockError::WouldBlock) = log.try_lock() {
            let error = Diagnostic::error(
                Place::start_of(path.display()),
                format!("another run is tuning into {}", folder.display()),
            );
            return Err(error.with_help("wait until it ends, or choose another `--out`"));
        }
        remove_unfinished(&folder);
        end_line(&mut log).map_err(cannot)?;
        Ok(Records { folder, log, has_payload: Cell::new(false), replaceable: Cell::new(None) })
    }

    pub fn append(&mut self, trial: &Trial) -> Result<(), Diagnostic> {
        let line = serde_json::to_string(trial).expect("a trial is plain data") + "\n";
        self.log.write_all(line.as_bytes()).map_err(|error| Diagnostic::io("write", &self.folder.join(TRIALS), &error))
    }

    /// Lets the schedule with this digest be replaced, as the trials that this run resumes lead to it again.
    pub fn allow_replacing(&self, schedule: Option<Digest>) {
        self.replaceable.set(schedule);
    }

    /// Returns the folder in which it has kept the winner that was there, if that could not be written again.
    pub fn write_winner(
        &self,
        payload: &str,
        schedule: &str,
        summary: &Summary,
    ) -> Result<Option<PathBuf>, Diagnostic> {
        let paths = [PAYLOAD, BEST, SUMMARY].map(|name| self.folder.join(name));
        let has_other_payload =
            !self.has_payload.get() && std::fs::read(&paths[0]).is_ok_and(|old| old != payload.as_bytes());
        let is_replaceable = |old: &str| old == schedule || Some(digest(&old)) == self.replaceable.get();
        let has_other_schedule =
            std::fs::read(&paths[1]).is_ok_and(|old| !is_replaceable(&String::from_utf8_lossy(&old)));
        let kept = (has_other_payload || has_other_schedule).then(|| earlier::keep(&self.folder)).transpose()?;

        let summary = serde_json::to_string_pretty(summary).expect("a summary is plain data") + "\n";
        let files: Vec<_> =
            paths.iter().map(PathBuf::as_path).zip([payload, schedule, &summary].map(str::as_bytes)).collect();
        write_atomically(&files[usize::from(self.has_payload.get())..])?;
        self.has_payload.set(true);
        self.replaceable.set(Some(digest(&schedule)));
        Ok(kept)
    }

    /// The winners in this folder and those beside it whose payloads differ from `shape` only in size, nearest first.
    pub fn neighbours(&self, shape: &Shape) -> Vec<Summary> {
        let folders = self.folder.parent().and_then(|out| out.read_dir().ok()).into_iter().flatten().flatten();
        // They are only hints, so one that cannot be read is no reason to stop.
        let summaries = folders.filter_map(|entry| read_summary(&entry.path()).ok()?);
        let mut near: Vec<_> =
            summaries.filter_map(|summary| Some((shape.distance(summary.shape.as_ref()?)?, summary))).collect();
        near.sort_by(|a, b| a.0.total_cmp(&b.0));
        near.into_iter().take(NEIGHBOURS).map(|(_, summary)| summary).collect()
    }
}

/// Starts a fresh line, if a run was killed in the middle of one.
fn end_line(log: &mut File) -> std::io::Result<()> {
    let mut last = *b"\n";
    if log.seek(SeekFrom::End(-1)).is_ok() {
        log.read_exact(&mut last)?;
    }
    if last == *b"\n" { Ok(()) } else { log.write_all(b"\n") }
}

/// `folder` if it holds this file of a payload's, and the folders in it that do.
pub fn payload_folders(folder: &Path, file: &str) -> Result<BTreeSet<PathBuf>, Diagnostic> {
    let inside =
        |folder: &Path| folder.read_dir().map(|entries| Vec::from_iter(entries.flatten().map(|entry| entry.path())));
    let holds_file = |folder: &PathBuf| folder.join(file).exists();
    let children = inside(folder).map_err(|error| Diagnostic::io("read", folder, &error))?;
    // The folder of a file with several functions holds one for each.
    let of_functions =
        children.iter().filter(|child| !holds_file(child)).flat_map(|child| inside(child).unwrap_or_default());
    let folders: BTreeSet<_> =
        of_functions.chain(children.clone()).chain([folder.to_owned()]).filter(holds_file).collect();
    let error =
        || Diagnostic::error(Place::start_of(folder.display()), format!("{} holds no {file}", folder.display()));
    if folders.is_empty() {
        Err(error().with_help("name a folder that `sched tune` has written to"))
    } else {
        Ok(folders)
    }
}

/// The winning schedule and the payload of each payload's folder in `folder`.
pub fn winners(folder: &Path) -> Result<Vec<[PathBuf; 2]>, Diagnostic> {
    let files = |folder: PathBuf| match folder.join(PAYLOAD).exists() {
        true => Ok([BEST, PAYLOAD].map(|file| folder.join(file))),
        false => Err(Diagnostic::error(
            Place::start_of(folder.display()),
            format!("{} holds no {PAYLOAD}", folder.display()),
        )
        .with_help(format!("copy the payload that was tuned there as {PAYLOAD}"))),
    };
    // The folders inside a winner's are those of its bands or layers.
    let found = payload_folders(folder, BEST)?;
    found.iter().filter(|one| *one == folder || !found.contains(folder)).cloned().map(files).collect()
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
    match serde_json::from_slice::<Versioned>(bytes).map_err(damaged)?.format {
        ..=FORMAT => serde_json::from_slice(bytes).map_err(damaged),
        newer => Err(Diagnostic::error(
            at(1, 1),
            format!("this record has format {newer}, and this sched reads up to {FORMAT}"),
        )
        .with_help("use a newer sched, or choose another `--out`")),
    }
}
