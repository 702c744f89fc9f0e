//! Keeps a winner that a run is about to replace, if sched could not write it again.
//!
//! That is one which a user has edited, or which belongs to another payload or to other settings. Its files are copied to
//! a folder `earlier_1` inside the payload's, which can be exported and reported on like any other.

use super::files::{BEST, PAYLOAD, SUMMARY};
use sched_ir::Diagnostic;
use std::path::{Path, PathBuf};

const FILES: [&str; 3] = [BEST, PAYLOAD, SUMMARY];

/// Copies the winner in `folder`, unless an equal copy is there already. Returns where the copy is.
pub(super) fn keep(folder: &Path) -> Result<PathBuf, Diagnostic> {
    let contents = |folder: &Path, name: &str| std::fs::read(folder.join(name)).ok();
    let is_equal = |copy: &Path| [BEST, PAYLOAD].iter().all(|name| contents(copy, name) == contents(folder, name));
    let mut copies = (1..).map(|number| folder.join(format!("earlier_{number}")));
    let copy = copies.find(|copy| copy.symlink_metadata().is_err() || is_equal(copy)).expect("some number is free");
    if copy.exists() {
        return Ok(copy);
    }
    std::fs::create_dir(&copy).map_err(|error| Diagnostic::io("create", &copy, &error))?;
    for name in FILES.into_iter().filter(|name| folder.join(name).exists()) {
        let path = copy.join(name);
        std::fs::copy(folder.join(name), &path).map_err(|error| Diagnostic::io("write", &path, &error))?;
    }
    Ok(copy)
}
