//! What one search is about, and the folder that it writes to.

use super::range;
use super::settings::Assignment;
use crate::deadline::until;
use crate::measure::Caches;
use sched_interpreter::Program;
use sched_ir::{Diagnostic, Dim, Place};
use std::path::{Path, PathBuf};
use std::time::Instant;

/// A payload, a band of its sizes, or a kind of its layers.
#[derive(Clone)]
pub struct Subject {
    pub program: Program,
    pub folder: PathBuf,
    pub caches: Caches,
    /// For a kind of layer, how many there are.
    pub copies: Option<f64>,
    /// What its gains count for, beside those of the other subjects.
    pub share: f64,
}

impl Subject {
    /// The subject for each whole function, with a folder of its own in `out`.
    pub fn of_each(assignments: &[Assignment], out: &Path, caches: Caches) -> Result<Vec<Subject>, Diagnostic> {
        let mut subjects: Vec<Subject> = Vec::new();
        for assignment in assignments {
            let program = assignment.program.clone();
            let folder = folder_of(assignment, out);
            if let Some(other) = subjects.iter().find(|other| other.folder == folder) {
                let other = other.program.payload.name();
                let message = format!("this payload and {other} would both write to {}", folder.display());
                let error = Diagnostic::error(Place::start_of(program.payload.name()), message);
                return Err(error.with_help("tune them with different `--out` folders"));
            }
            subjects.push(Subject { program, folder, caches, copies: None, share: 1.0 });
        }
        Ok(subjects)
    }

    /// The same function on one band of its sizes.
    pub fn narrowed(&self, band: &[Dim]) -> Subject {
        let mut narrowed = self.clone();
        narrowed.program.dims.extend(band);
        narrowed.folder.push(range::folder_name(band));
        narrowed
    }

    pub fn is_layer(&self) -> bool {
        self.copies.is_some()
    }
}

fn folder_of(Assignment { program, is_alone, .. }: &Assignment, out: &Path) -> PathBuf {
    let stem = Path::new(program.payload.name().trim_matches(['<', '>'])).file_stem().unwrap_or_default();
    let mut folder = out.join(stem);
    if !is_alone && let Some(name) = &program.function {
        folder.push(name.replace(|c: char| !c.is_alphanumeric() && !"_-$".contains(c), "_"));
    }
    folder
}

/// The end of the time that falls to the first `count` of `subjects`, if all must be done by `end`.
pub fn end_of_share(subjects: &[&Subject], count: usize, end: Instant) -> Instant {
    let sum = |subjects: &[&Subject]| subjects.iter().map(|subject| subject.share).sum::<f64>();
    Instant::now() + until(end).mul_f64(sum(&subjects[..count]) / sum(subjects))
}
