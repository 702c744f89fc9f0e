//! Writes the records of one payload.

use super::earlier;
use super::files::{BEST, PAYLOAD, SUMMARY, TRIALS, read_summary};
use super::forms::{Summary, Trial};
use super::identity::{Digest, Shape, digest};
use sched_ir::{Diagnostic, Place};
use sched_system::{remove_unfinished, write_atomically};
use std::cell::Cell;
use std::fs::{File, TryLockError};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

/// How many winners of other shapes seed a search.
const NEIGHBOURS: usize = 3;

/// A folder that this process alone writes to.
pub struct Records {
    pub folder: PathBuf,
    /// The file of trials. It holds the folder's lock, which ends with the process.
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
            let message = format!("another run is tuning into {}", folder.display());
            let error = Diagnostic::error(Place::start_of(path.display()), message);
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

    /// Writes the winner. If the one that it replaces could not be written again, returns the folder that now keeps it.
    pub fn write_winner(
        &self,
        payload: &str,
        schedule: &str,
        summary: &Summary,
    ) -> Result<Option<PathBuf>, Diagnostic> {
        let [payload_path, best_path, summary_path] = [PAYLOAD, BEST, SUMMARY].map(|name| self.folder.join(name));
        let has_other_payload =
            !self.has_payload.get() && std::fs::read(&payload_path).is_ok_and(|old| old != payload.as_bytes());
        let is_replaceable = |old: &str| old == schedule || Some(digest(&old)) == self.replaceable.get();
        let has_other_schedule =
            std::fs::read(&best_path).is_ok_and(|old| !is_replaceable(&String::from_utf8_lossy(&old)));
        let kept = if has_other_payload || has_other_schedule { Some(earlier::keep(&self.folder)?) } else { None };

        let summary = serde_json::to_string_pretty(summary).expect("a summary is plain data") + "\n";
        let mut files = Vec::new();
        if !self.has_payload.get() {
            files.push((payload_path.as_path(), payload.as_bytes()));
        }
        files.push((best_path.as_path(), schedule.as_bytes()));
        files.push((summary_path.as_path(), summary.as_bytes()));
        write_atomically(&files)?;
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
