//! Writing output files without losing an input, or a file that a user has edited.

use crate::output::note;
use sched_interpreter::Program;
use sched_ir::{Diagnostic, Place};
use sched_system::{has_been_edited, is_same_file, keep_copy, with_checksum, write_atomically};
use std::path::{Path, PathBuf};

/// The files that a program was read from.
pub fn inputs_of(program: &Program) -> Vec<PathBuf> {
    let sources = program.sources().into_iter().map(|source| PathBuf::from(source.name()));
    sources.chain(program.inputs.iter().map(|file| file.path.clone())).collect()
}

/// Refuses an output that is one of the inputs. If it is of another kind, the same name can only be a slip.
pub fn refuse_to_replace(output: &Path, inputs: &[PathBuf]) -> Result<(), Diagnostic> {
    let Some(input) = inputs.iter().find(|input| is_same_file(input, output)) else { return Ok(()) };
    let message = format!("this would replace {}, which is an input", input.display());
    Err(Diagnostic::error(Place::start_of(output.display()), message).with_help("choose another name for the output"))
}

/// Writes files that may be new versions of their inputs. The old ones stay beside them.
pub fn write_updates(files: &[(&Path, &[u8])], inputs: &[PathBuf]) -> Result<(), Diagnostic> {
    for (path, _) in files.iter().filter(|(path, _)| inputs.iter().any(|input| is_same_file(input, path))) {
        note(format!("{} is an input, so it is kept as {}", path.display(), keep_copy(path)?.display()));
    }
    write_atomically(files)
}

/// Generated text as it is to be written to `path`. An edited file there is first kept beside it.
pub fn regenerated(path: &Path, text: &str) -> Result<String, Diagnostic> {
    if has_been_edited(path) {
        note(format!("{} is not as sched wrote it, so it is kept as {}", path.display(), keep_copy(path)?.display()));
    }
    Ok(with_checksum(text, path))
}
