//! Reads the user's files: MLIR's text and bytecode, ONNX models, and folders of them.

use crate::output::{Reported, contained};
use sched_ir::{Diagnostic, InputFile, Place, Source};
use sched_system::watch;
use sched_tuner::TunedFor;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// How long importing a model or decoding bytecode may take.
const PATIENCE: Duration = Duration::from_mins(10);

/// Reads a payload or a model. The sizes that `schedule` was tuned for stand in for missing `symbols`.
pub fn read_payload(path: &Path, symbols: &[(String, i64)], schedule: Option<&Source>) -> Result<Source, Reported> {
    if is_model(path) {
        let mut all = match schedule {
            Some(schedule) => contained(&[schedule], |_| Ok(TunedFor::of(schedule).symbols))?,
            None => Vec::new(),
        };
        all.extend_from_slice(symbols);
        return import(path, &all);
    }
    if let Some((name, size)) = symbols.first() {
        let message = format!("only an ONNX model has sizes with names like {name:?}");
        let error = Diagnostic::error(Place::start_of(path.display()), message);
        return Err(error.with_help(format!("name an argument and an axis, as in `--dim 0.0={size}`")).into());
    }
    read_source(path)
}

/// The payload that an ONNX model becomes, with these values for its symbolic sizes.
pub fn import(path: &Path, symbols: &[(String, i64)]) -> Result<Source, Reported> {
    let text = contained(&[], |_| {
        watch("importing this model", Place::start_of(path.display()), PATIENCE);
        sched_frontend::import(path, symbols)
    })?;
    Ok(Source::new(path.display().to_string(), text))
}

pub fn is_model(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("onnx"))
}

/// Reads a schedule. The folder of a payload's results stands for its winner.
pub fn read_schedule(path: &Path) -> Result<Source, Reported> {
    read_source(&if path.is_dir() { path.join("best.mlir") } else { path.to_owned() })
}

/// Reads a file of MLIR's text or bytecode.
pub fn read_source(path: &Path) -> Result<Source, Reported> {
    let file = InputFile::read(path)?;
    let decode = |_: &dyn Fn(Diagnostic)| {
        watch("reading this bytecode", Place::start_of(file.path.display()), PATIENCE);
        Source::decode(&file)
    };
    let source = if file.is_bytecode() { contained(&[], decode)? } else { Source::decode(&file)? };
    let is_empty = source.text().lines().map(str::trim).all(|line| line.is_empty() || line.starts_with("//"));
    if is_empty {
        return Err(Diagnostic::error(Place::start_of(source.name()), format!("{} is empty", source.name())).into());
    }
    Ok(source)
}

/// Each file, and the `.mlir` and `.onnx` files in each folder.
pub fn files_in_all(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Diagnostic> {
    Ok(paths.iter().map(|path| files_in(path)).collect::<Result<Vec<_>, _>>()?.concat())
}

fn files_in(path: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries =
        path.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, _>>());
    let mut files = entries.map_err(|error| Diagnostic::io("read", path, &error))?;
    files.retain(|file| is_model(file) || file.extension().is_some_and(|extension| extension == "mlir"));
    files.sort();
    if files.is_empty() {
        return Err(Diagnostic::error(
            Place::start_of(path.display()),
            format!("{} holds no .mlir file", path.display()),
        ));
    }
    Ok(files)
}
