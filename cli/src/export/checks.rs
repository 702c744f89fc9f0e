//! What every kind of export checks before it writes.

use crate::arguments::Export;
use crate::output::{Reported, contained};
use sched_backend::set_threads;
use sched_export::Case;
use sched_interpreter::Program;
use sched_ir::{Diagnostic, Place};
use sched_machine::allowed_cores;
use sched_tuner::check_exportable;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::path::Path;
use std::time::Duration;

/// How long further sizes are checked, beyond those that must be.
pub const PATIENCE: Duration = Duration::from_secs(2);

/// The refusal to replace a file that the user did not name, and that sched did not write.
pub fn foreign_file(path: &Path) -> Diagnostic {
    let message = format!("this would replace {}, which is not from an earlier export", path.display());
    Diagnostic::error(Place::start_of(path.display()), message)
}

/// Runs `write` in a child process, on schedules that have passed their checks.
pub fn with_cases<T: Serialize + DeserializeOwned>(
    arguments: &Export,
    programs: &[Program],
    write: impl FnOnce(&[Case]) -> Result<T, Diagnostic>,
) -> Result<T, Reported> {
    let mut functions = Vec::new();
    for program in programs {
        functions.push(contained(&program.sources(), |on_remark| {
            set_threads(allowed_cores());
            let target = arguments.compiling.target_for(std::slice::from_ref(program)).or_host();
            check_exportable(program, &target, PATIENCE, on_remark)
        })?);
    }
    let cases: Vec<_> = programs.iter().zip(&functions).map(|(program, function)| Case { program, function }).collect();
    let sources: Vec<_> = programs.iter().flat_map(Program::sources).collect();
    contained(&sources, |_| write(&cases))
}
