//! `sched check`.

use crate::arguments::Check;
use crate::output::{Reported, contained, show};
use sched_ir::{Place, Severity};
use sched_system::watch;
use std::time::Duration;

pub fn run(arguments: &Check) -> Result<(), Reported> {
    let program = arguments.loading.read(&arguments.schedule, None, &[])?;
    let sources = program.sources();
    let found = contained(&sources, |_| {
        watch("checking this file", Place::start_of(program.payload.name()), Duration::from_mins(10));
        program.check()
    })?;
    found.iter().for_each(|diagnostic| show(diagnostic, &sources));
    let has_error = found.iter().any(|diagnostic| diagnostic.severity == Severity::Error);
    if has_error { Err(Reported) } else { Ok(()) }
}
