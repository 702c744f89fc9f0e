//! `sched apply`.

use crate::arguments::Apply;
use crate::output::{Reported, contained, print};
use sched_backend::write_atomically;
use std::path::Path;

pub fn run(arguments: &Apply) -> Result<(), Reported> {
    let program = arguments.loading.read_schedule_first(&arguments.schedule, arguments.payload.as_deref())?;
    let text =
        contained(&program.sources(), |on_remark| sched_backend::apply(&program, arguments.keep_schedule, on_remark))?;
    match arguments.output.as_deref().filter(|path| *path != Path::new("-")) {
        Some(path) => write_atomically(&[(path, text.as_bytes())])?,
        None => print(&text)?,
    }
    Ok(())
}
