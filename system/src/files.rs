//! Output files that are either whole or untouched, and that never cost a user's own work.

use sched_ir::Diagnostic;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// How the name of a file begins while it is being written.
const UNFINISHED: &str = ".sched-unfinished-";

/// Removes what a killed process has left half written in a folder. No other process may be writing there.
pub fn remove_unfinished(folder: &Path) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(UNFINISHED) {
            // A file that cannot be removed only takes up room.
            let _ = std::fs::remove_file(entry.path());
        }
    }
}

/// Whether two paths name one regular file that exists, perhaps through links.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity =
        |path: &Path| path.metadata().ok().filter(|file| file.is_file()).map(|file| (file.dev(), file.ino()));
    identity(a).is_some() && identity(a) == identity(b)
}

/// Copies a file that is about to be replaced to `NAME.orig`, or to the first of `NAME.orig2` and so on that is free.
pub fn keep_copy(path: &Path) -> Result<PathBuf, Diagnostic> {
    let numbered =
        |number| path.with_added_extension(if number == 1 { "orig".to_owned() } else { format!("orig{number}") });
    let copy = (1..).map(numbered).find(|copy| copy.symlink_metadata().is_err()).expect("some number is free");
    std::fs::copy(path, &copy).map_err(|error| Diagnostic::io("write", &copy, &error))?;
    Ok(copy)
}

/// Generated text with a last comment that holds its checksum, so that an edit shows. `path` tells the language.
pub fn with_checksum(text: &str, path: &Path) -> String {
    let (open, close) = match path.extension().and_then(|extension| extension.to_str()) {
        Some("h" | "cpp") => ("/*", " */"),
        Some("md" | "html") => ("<!--", " -->"),
        Some("mlir") => ("//", ""),
        _ => ("#", ""),
    };
    let text = text.trim_end();
    let checksum = xxhash_rust::xxh3::xxh3_64(text.as_bytes());
    format!("{text}\n\n{open} Checksum of the text above: {checksum:016x}{close}\n")
}

/// Whether there is a file at `path` that is not just as [`with_checksum`] has left it.
pub fn has_been_edited(path: &Path) -> bool {
    let Ok(bytes) = std::fs::read(path) else { return false };
    let text = String::from_utf8_lossy(&bytes);
    text.rsplit_once("\n\n").is_none_or(|(above, _)| with_checksum(above, path) != text)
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
