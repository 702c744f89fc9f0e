//! `sched import`, and reading a model in place of a payload.

use crate::arguments::Import;
use crate::loading::read_source;
use crate::output::{Reported, contained, print};
use crate::writing::refuse_to_replace;
use sched_ir::{Diagnostic, Place, Source};
use sched_system::{watch, write_atomically};
use sched_tuner::TunedFor;
use std::path::Path;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_mins(10);

pub fn run(arguments: &Import) -> Result<(), Reported> {
    let inputs = std::slice::from_ref(&arguments.model);
    arguments.output.iter().try_for_each(|path| refuse_to_replace(path, inputs))?;
    let payload = import(&arguments.model, &arguments.symbols)?;
    Ok(match &arguments.output {
        Some(path) => write_atomically(&[(path, payload.text().as_bytes())]),
        None => print(payload.text()),
    }?)
}

fn import(path: &Path, symbols: &[(String, i64)]) -> Result<Source, Reported> {
    let text = contained(&[], |_| {
        watch("importing this model", Place::start_of(path.display()), PATIENCE);
        sched_frontend::import(path, symbols)
    })?;
    Ok(Source::new(path.display().to_string(), text))
}

pub fn is_model(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("onnx"))
}

/// Reads a payload or a model. The sizes that `schedule` was tuned for stand in for missing `symbols`.
pub fn read_payload(path: &Path, symbols: &[(String, i64)], schedule: Option<&Source>) -> Result<Source, Reported> {
    if is_model(path) {
        let recorded = schedule.map(|schedule| contained(&[schedule], |_| Ok(TunedFor::of(schedule).symbols)));
        return import(path, &[&recorded.transpose()?.unwrap_or_default()[..], symbols].concat());
    } else if let Some((name, size)) = symbols.first() {
        let error = Diagnostic::error(
            Place::start_of(path.display()),
            format!("only an ONNX model has sizes with names like {name:?}"),
        );
        return Err(error.with_help(format!("name an argument and an axis, as in `--dim 0.0={size}`")).into());
    }
    read_source(path)
}
