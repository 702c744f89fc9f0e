//! Output files that are either whole or untouched.

use sched_interpreter::Diagnostic;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// How the name of a file begins while it is being written.
const UNFINISHED: &str = ".sched-unfinished-";

/// Removes what a killed process has left half written in a folder. No other may be writing there.
pub fn remove_unfinished(folder: &Path) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        // One that stays only takes up room.
        if entry.file_name().to_string_lossy().starts_with(UNFINISHED) {
            let _ = std::fs::remove_file(entry.path());
        }
    }
}

/// Writes several files. None is replaced until all have been written in full beside their places.
pub fn write_atomically(files: &[(&Path, &[u8])]) -> Result<(), Diagnostic> {
    let mut staged = Vec::new();
    for (path, bytes) in files {
        let failed = |error: std::io::Error| Diagnostic::io("write", path, &error);
        // A link keeps pointing at the file.
        let target = path.canonicalize().unwrap_or_else(|_| path.to_path_buf());
        let existing = target.metadata().ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            // A device or a pipe cannot be replaced.
            std::fs::write(path, bytes).map_err(failed)?;
            continue;
        }
        let folder = target.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        folder.metadata().map_err(failed)?;
        let permissions = existing.map_or(std::fs::Permissions::from_mode(0o666), |existing| existing.permissions());
        let mut file =
            tempfile::Builder::new().prefix(UNFINISHED).permissions(permissions).tempfile_in(folder).map_err(failed)?;
        file.write_all(bytes).map_err(failed)?;
        staged.push((file, target, path));
    }
    for (file, target, path) in staged {
        file.persist(target).map_err(|error| Diagnostic::io("write", path, &error.error))?;
    }
    Ok(())
}
